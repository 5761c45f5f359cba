#include "python/command.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/endpoint.h"
#include "base/path.h"
#include "base/sha256.h"
#include "base/text.h"
#include "package/name.h"

enum {
    MAX_REQUIREMENTS = 256
};

typedef enum {
    FLAG_IDLE, /* it changes nothing here, or asks for an update, which never happens */
    FLAG_NO_BUILD,
    FLAG_PRE,
    /* These take a value. */
    FLAG_IDLE_VALUE,
    FLAG_FROM,
    FLAG_WITH,
    FLAG_PYTHON,
    FLAG_DEFAULT_INDEX,
    FLAG_FIRST_INDEX,
    FLAG_PRERELEASE,
    FLAG_STRATEGY,
} FlagKind;

typedef struct {
    const char *pattern;
    FlagKind kind;
} Flag;

static const Flag UV_FLAGS[] = {
    {"--from", FLAG_FROM},
    {"@(--with|-w)", FLAG_WITH},
    {"@(--python|-p)", FLAG_PYTHON},
    {"@(--default-index|--index-url|-i)", FLAG_DEFAULT_INDEX},
    {"--@(index|extra-index-url)", FLAG_FIRST_INDEX},
    {"--index-strategy", FLAG_STRATEGY},
    {"--prerelease", FLAG_PRERELEASE},
    {"--pre", FLAG_PRE},
    {"--no-build", FLAG_NO_BUILD},
    {"-+([qvnU])", FLAG_IDLE},
    {"--@(quiet|verbose|isolated|refresh|upgrade|reinstall|native-tls|compile-bytecode)",
     FLAG_IDLE},
    {"--no-@(cache|progress|config|env-file|python-downloads)", FLAG_IDLE},
    {"--@(color|link-mode|cache-dir|@(refresh|upgrade|reinstall)-package)", FLAG_IDLE_VALUE},
    {0},
};

static const Flag PIPX_FLAGS[] = {
    {"--spec", FLAG_FROM},
    {"--with", FLAG_WITH},
    {"--python", FLAG_PYTHON},
    {"@(--index-url|-i)", FLAG_DEFAULT_INDEX},
    {"@(-+([qv])|--quiet|--verbose|--no-cache)", FLAG_IDLE},
    {0},
};

/* The number of words that name the tool, or 0. */
static size_t count_tool_words(const StrList *words)
{
    char *const *word = words->items;
    const char *tool = words->count > 0 ? path_name(word[0]) : "";
    if (strcmp(tool, "uvx") == 0)
        return 1;
    if (strcmp(tool, "pipx") == 0 && words->count >= 2 && strcmp(word[1], "run") == 0)
        return 2;
    bool is_uv = strcmp(tool, "uv") == 0 && words->count >= 3;
    return is_uv && strcmp(word[1], "tool") == 0 && strcmp(word[2], "run") == 0 ? 3 : 0;
}

bool python_command_matches(const StrList *words)
{
    return count_tool_words(words) > 0;
}

static int refuse_flag(const char *name, const char *value, Error *err)
{
    (void)error_usage(err, -EINVAL, "fourwalls cannot honour the option %s%s%s", name,
                      value ? " " : "", value ?: "");
    return error_fix(err, -EINVAL,
                     "Leave it out. It knows --from, --spec, --with, --python, --index, "
                     "--index-url, --prerelease and --no-build.");
}

/* The length of the first requirement in a list such as "a>1,<3,b[x,y]". */
static size_t first_in_list(const char *list)
{
    bool in_extras = false;
    size_t size = 0;
    for (; list[size] && list[size] != ':' && list[size] != ';'; size++) {
        in_extras = list[size] == '[' || (in_extras && list[size] != ']');
        const char *next = list + size + 1;
        if (list[size] == ',' && !in_extras && isalnum((unsigned char)next[strspn(next, " ")]))
            return size;
    }
    return strlen(list);
}

static int add_requirements(PythonCommand *command, const char *list, Error *err)
{
    for (;;) {
        if (command->requirement_count > MAX_REQUIREMENTS)
            return error_usage(err, -E2BIG, "--with names more than %d packages", MAX_REQUIREMENTS);
        size_t size = first_in_list(list);
        AUTO_FREE char *text = xstrndup(list, size);
        int r = requirement_parse(
            text, ARRAY_PUSH(command->requirements, command->requirement_count), err);
        if (r < 0 || !list[size])
            return r;
        list += size + 1;
    }
}

static int add_index(PythonCommand *command, FlagKind kind, const char *value, Error *err)
{
    /* uv takes NAME=ADDRESS. */
    size_t name_size = strcspn(value, "=:");
    const char *address = value[name_size] == '=' ? value + name_size + 1 : value;
    HttpUrl url;
    if (!http_url_parse(span_of(address), &url))
        return error_usage(err, -EINVAL, "an index is not an http:// or https:// address");
    if (url.userinfo.data) {
        (void)error_usage(err, -EINVAL,
                          "an index in the command has a login, which would be on record");
        return error_fix(err, -EINVAL, "Move that address to pip.conf or UV_INDEX_URL.");
    }
    if (kind == FLAG_DEFAULT_INDEX)
        command->default_index = value;
    else
        strlist_add(&command->first_indexes, value);
    return 0;
}

static int apply(PythonCommand *command, FlagKind kind, const char *name, const char *value,
                 Error *err)
{
    switch (kind) {
    case FLAG_FROM:
        requirement_free(command->requirements);
        return requirement_parse(value, command->requirements, err);
    case FLAG_WITH:
        return add_requirements(command, value, err);
    case FLAG_DEFAULT_INDEX:
    case FLAG_FIRST_INDEX:
        return add_index(command, kind, value, err);
    case FLAG_STRATEGY:
        return strcmp(value, "first-index") == 0 ? 0 : refuse_flag(name, value, err);
    case FLAG_PRERELEASE:
        command->prerelease = strcmp(value, "if-necessary-or-explicit") == 0 ? NULL : value;
        return !command->prerelease || fnmatch("?(dis)allow", value, FNM_EXTMATCH) == 0
                   ? 0
                   : refuse_flag(name, value, err);
    case FLAG_PRE:
        command->prerelease = "allow";
        return 0;
    case FLAG_PYTHON:
        command->python = value;
        return 0;
    case FLAG_NO_BUILD:
        command->wheels_only = true;
        return 0;
    default:
        return 0;
    }
}

/* Reads the option at `*at`, and moves past it. */
static int take_flag(const StrList *words, size_t *at, PythonCommand *command, Error *err)
{
    const char *word = words->items[(*at)++];
    size_t size = strcspn(word, "=");
    if (fnmatch("-[wpi][!=]*", word, 0) == 0)
        size = 2;
    AUTO_FREE char *name = xstrndup(word, size);
    const Flag *flag = command->is_pipx ? PIPX_FLAGS : UV_FLAGS;
    while (flag->pattern && fnmatch(flag->pattern, name, FNM_EXTMATCH) != 0)
        flag++;
    if (!flag->pattern)
        return refuse_flag(name, NULL, err);

    const char *value = word + size + (word[size] == '=');
    if (flag->kind < FLAG_IDLE_VALUE && word[size])
        return error_usage(err, -EINVAL, "the option %s takes no value", name);
    if (flag->kind >= FLAG_IDLE_VALUE && !word[size]) {
        if (*at == words->count)
            return error_usage(err, -EINVAL, "the option %s needs a value", name);
        value = words->items[(*at)++];
    }
    return apply(command, flag->kind, name, value, err);
}

static int take_program(PythonCommand *command, const char *word, Error *err)
{
    Requirement *package = command->requirements;
    if (!package->name) {
        int r = requirement_parse(word, package, err);
        command->program_is_guess = command->is_pipx || package->url;
        if (r < 0 || !package->name[0])
            return r;
        word = package->name;
        /* To uvx and pipx these are no packages, and anyone may have published one by that name. */
        if (fnmatch(command->is_pipx ? "*.py" : "@(python*([0-9.])|*.py)", word, FNM_EXTMATCH) ==
            0) {
            (void)error_usage(err, -EINVAL, "%s is not taken for a package", word);
            return error_fix(err, -EINVAL,
                             "Name the package with --from or --spec, or run python3 itself.");
        }
    }
    if (strlen(word) > 128 || fnmatch("[[:alnum:]_]*([[:alnum:]_.+-])", word, FNM_EXTMATCH) != 0)
        return error_usage(err, -EINVAL,
                           "after --from or --spec, the command must be a plain name");
    command->program = xstrdup(word);
    return 0;
}

int python_command_parse(const StrList *words, PythonCommand *command, Error *err)
{
    size_t at = count_tool_words(words);
    command->is_pipx = strcmp(path_name(words->items[0]), "pipx") == 0;
    (void)ARRAY_PUSH(command->requirements, command->requirement_count);
    while (at < words->count && words->items[at][0] == '-') {
        if (strcmp(words->items[at], "--") == 0) {
            at++;
            break;
        }
        int r = take_flag(words, &at, command, err);
        if (r < 0)
            return r;
    }
    if (at == words->count)
        return error_usage(err, -EINVAL, "%s needs the name of a package's command",
                           words->items[0]);
    command->arguments = at + 1;
    return take_program(command, words->items[at], err);
}

void python_command_free(PythonCommand *command)
{
    for (size_t i = 0; i < command->requirement_count; i++)
        requirement_free(&command->requirements[i]);
    free(command->requirements);
    free(command->program);
    strlist_free(&command->first_indexes);
    *command = (PythonCommand){0};
}

bool python_command_names(const PythonCommand *command, const char *url)
{
    for (size_t i = 0; i < command->requirement_count; i++)
        if (command->requirements[i].url && strcmp(command->requirements[i].url, url) == 0)
            return true;
    return false;
}

static void describe_indexes(const PythonCommand *command, Buf *out)
{
    if (!command->default_index && command->first_indexes.count == 0)
        return;
    Sha256 *hash = sha256_new();
    STRLIST_FOREACH (index, &command->first_indexes)
        sha256_add_field(hash, span_of(index));
    sha256_add_field(hash, span_of(command->default_index ?: ""));
    char hex[SHA256_HEX_SIZE];
    sha256_finish(hash, hex);
    buf_printf(out, " --index %.32s", hex);
}

char *python_command_spec(const PythonCommand *command)
{
    Buf spec = {0};
    for (size_t i = 0; i < command->requirement_count; i++) {
        const Requirement *one = &command->requirements[i];
        AUTO_FREE char *name = requirement_normal_name(one->name);
        buf_printf(&spec, "%s%s%s%s%s", i ? " --with " : "", name, one->rest,
                   one->url && name[0] ? " @ " : "", one->url ?: "");
    }
    if (command->python)
        buf_printf(&spec, " --python %s", command->python);
    if (command->prerelease)
        buf_printf(&spec, " --prerelease %s", command->prerelease);
    if (command->wheels_only)
        buf_add_text(&spec, " --no-build");
    describe_indexes(command, &spec);
    return buf_take(&spec);
}

/* Not by version or revision, so that kept folders outlast an upgrade. */
char *python_command_name(const PythonCommand *command)
{
    const Requirement *package = command->requirements;
    AUTO_FREE char *name = requirement_normal_name(package->name);
    AUTO_FREE char *program = requirement_normal_name(command->program ?: name);
    const char *url = package->url ?: "";
    AUTO_FREE char *place = xstrndup(url, strcspn(url, text_starts_with(url, "git+") ? "@#" : "#"));
    AUTO_BUF Buf identity = {0};
    buf_printf(&identity, "pypi:%s %s %s%s", name, program, place, strchrnul(url, '#'));
    describe_indexes(command, &identity);
    return name_make(name[0] ? name : program[0] ? program : path_name(place), identity.data);
}
