/* The grants for the scripts, folders and files that an entry names. */
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/places.h"
#include "base/text.h"
#include "files/rules.h"
#include "package/locate.h"
#include "package/managers.h"
#include "package/script.h"
#include "policy/docker_mount.h"
#include "policy/options.h"
#include "policy/trail.h"
#include "wrap/draft.h"
#include "wrap/token_scan.h"

/* Servers whose purpose is to change what their arguments name. */
static const char WRITERS[] =
    "@modelcontextprotocol/server-filesystem @modelcontextprotocol/server-memory mcp-server-git "
    "mcp-server-sqlite mcp-server-filesystem mcp-server-memory";
static const char WRITTEN_WORDS[] = "OUTPUT OUT CACHE LOG LOGS STORAGE DOWNLOAD DOWNLOADS";
static const char PATH_WORDS[] = "DIR DIRS DIRECTORY FOLDER PATH FILE ROOT REPO REPOSITORY VAULT";
static const char *const PROJECT_FILES[] = {
    "package.json", "pyproject.toml", "setup.py", "requirements.txt", "deno.json", "Gemfile",
};

/* A string of the entry, read as a path. */
typedef struct {
    char *spelled; /* absolute, with the client's variables; NULL if it has none */
    char *path;    /* absolute and normal; NULL if only the client knows it */
    char *real;
    bool exists;
    bool is_folder;
} NamedPath;

static void named_path_free(NamedPath *named)
{
    free(named->spelled);
    free(named->path);
    free(named->real);
}

static Bars bars_beneath(const char *folder, const char *path)
{
    AUTO_FREE char *folded = rules_fold(path);
    return rules_judge(folded, rules_depth(path) - rules_depth(folder));
}

bool wrap_path_is_obeyed(const char *folder, const char *path)
{
    return bars_beneath(folder, path) & BAR_OBEYED;
}

bool wrap_leaves_project(const WrapDraft *draft, const char *real)
{
    AUTO_FREE char *project = draft->is_foreign ? realpath(draft->scope.project, NULL) : NULL;
    return draft->is_foreign && !(project && real && path_beneath(project, real));
}

int wrap_check_path(const WrapDraft *draft, const char *real, Error *err)
{
    if (place_holds_home(real) || strcmp(real, "/") == 0) {
        error_record(err, -EPERM, "it names %.500s, which would open your whole home folder", real);
        return error_fix(err, -EPERM, "Name the folders that it needs, and wrap again.");
    }
    /* Such as another client's config, with its tokens. */
    if (wrap_leaves_project(draft, real) && strstr(real, "/.")) {
        error_record(err, -EPERM, "it names %.500s, a hidden path outside its project", real);
        return error_fix(err, -EPERM, "If you trust it, move the entry to your own config.");
    }
    if (!(bars_beneath("/", real) & BAR_SECRET))
        return 0;
    error_record(err, -EPERM, "it names %.500s, which holds credentials", real);
    return error_fix(err, -EPERM,
                     "Give it a token in \"env\" instead. To let it read that path, put fourwalls "
                     "run before its command by hand, with --read.");
}

/* One that holds much besides any one server's files. */
static bool is_general(const char *folder)
{
    AUTO_FREE char *parent = path_parent(folder);
    AUTO_FREE char *above = path_parent(parent);
    const char *name = path_name(folder);
    return place_holds_home(folder) || rules_depth(folder) <= 1 ||
           strcmp(folder, "/var/tmp") == 0 ||
           (place_holds_home(parent) &&
            (name[0] == '.' || docker_word_is_among(name, "Desktop Documents Downloads bin"))) ||
           (place_holds_home(above) && strcmp(path_name(parent), ".local") == 0);
}

static bool is_system(const char *path)
{
    return path_beneath("/usr", path) || path_beneath("/bin", path) || path_beneath("/sbin", path);
}

/* False if it is relative to a folder that only the client knows. */
static bool read_path(WrapDraft *draft, const char *text, NamedPath *named)
{
    bool unknown = false;
    AUTO_FREE char *value = variables_fill(&draft->scope, text, &unknown);
    AUTO_FREE char *home = NULL;
    Error no_home;
    bool in_home = (strcmp(value, "~") == 0 || text_starts_with(value, "~/")) &&
                   place_home(&home, &no_home) == 0;
    bool is_relative = !in_home && value[0] != '/' && !(unknown && text[0] == '$');
    if (is_relative && !draft->base)
        return false;
    if (variables_in(draft->scope.syntax, text))
        named->spelled = is_relative ? path_join(draft->base, text) : xstrdup(text);
    if (unknown)
        return true;
    AUTO_FREE char *whole = xasprintf("%s%s", in_home ? home : "", value + in_home);
    named->path = path_absolute(draft->base ?: "/", whole);
    AUTO_TRAIL Trail trail = trail_follow(named->path);
    struct stat st;
    named->real = MOVE_PTR(trail.real);
    named->exists = stat(named->real, &st) == 0;
    named->is_folder = named->exists && S_ISDIR(st.st_mode);
    draft->needs_base |= is_relative && named->exists;
    return true;
}

static void add_grant(WrapDraft *draft, EntryGrant grant)
{
    for (size_t i = 0; i < draft->grant_count; i++) {
        EntryGrant *other = &draft->grants[i];
        if (!span_equal(span_of(other->path ?: other->option), span_of(grant.path ?: grant.option)))
            continue;
        if (grant.kind < other->kind) {
            other->kind = grant.kind;
            other->why = grant.why;
        }
        free(grant.path);
        free(grant.option);
        return;
    }
    *ARRAY_PUSH(draft->grants, draft->grant_count) = grant;
}

void wrap_grant_read(WrapDraft *draft, const char *path, const char *why)
{
    add_grant(draft, (EntryGrant){GRANT_READ, xstrdup(path), NULL, why});
}

/* Grants `path`, which is the named one or a folder above, with the same variables if it can. */
static int grant(WrapDraft *draft, GrantKind kind, const NamedPath *named, const char *path,
                 const char *why, Error *err)
{
    AUTO_TRAIL Trail trail = trail_follow(path);
    int r = wrap_check_path(draft, trail.real, err);
    if (r < 0)
        return r;
    if (draft->grant_count > POLICY_MAX_PATHS) {
        error_record(err, -E2BIG, "it names more than %d paths", POLICY_MAX_PATHS);
        return error_fix(err, -E2BIG, "Name a folder that holds several of them.");
    }
    const char *below = named->spelled ? path_beneath(path, named->path) : NULL;
    char *option = NULL;
    if (below && text_ends_with(named->spelled, below)) {
        size_t size = strlen(named->spelled) - strlen(below);
        option = xstrndup(named->spelled, size - (below[0] && named->spelled[size - 1] == '/'));
    }
    add_grant(draft, (EntryGrant){kind, xstrdup(path), option, why});
    return 0;
}

static bool is_project(const char *folder)
{
    for (size_t i = 0; i < COUNT_OF(PROJECT_FILES); i++)
        if (folder_has(folder, PROJECT_FILES[i]))
            return true;
    return false;
}

/* What a script needs in order to load: its package tree, its project, its folder, or itself. */
static char *code_around(const char *script)
{
    const char *modules = strstr(script, "/node_modules/");
    if (modules)
        return xstrndup(script, (size_t)(modules - script) + strlen("/node_modules"));
    AUTO_FREE char *own = path_parent(script);
    for (AUTO_FREE char *folder = xstrdup(own); !is_general(folder);) {
        if (is_project(folder))
            return MOVE_PTR(folder);
        free(MOVE_VALUE(folder, path_parent(folder)));
    }
    return is_general(own) ? xstrdup(script) : MOVE_PTR(own);
}

static int grant_script(WrapDraft *draft, const NamedPath *named, Error *err)
{
    static const char WHY[] = "its code";
    AUTO_FREE char *code = named->is_folder ? xstrdup(named->real) : code_around(named->real);
    int r = wrap_check_path(draft, named->real, err);
    if (r == 0 && !is_system(code))
        r = grant(draft, GRANT_READ, named, code, WHY, err);
    /* The guest must find it by the name that the command uses, too. */
    if (r == 0 && !path_beneath(code, named->path) && !is_system(named->path)) {
        const char *below = path_beneath(code, named->real);
        size_t size = strlen(named->path) - strlen(below);
        bool same_tail = below[0] && text_ends_with(named->path, below) && size > 1 &&
                         named->path[size - 1] == '/';
        AUTO_FREE char *alias = same_tail ? xstrndup(named->path, size - 1) : NULL;
        AUTO_FREE char *target = alias ? realpath(alias, NULL) : NULL;
        bool is_alias = target && strcmp(target, code) == 0;
        r = grant(draft, GRANT_READ, named, is_alias ? alias : named->path, WHY, err);
    }
    /* In a workspace, Node finds packages in the folders above. */
    for (AUTO_FREE char *folder = path_parent(code); r == 0 && !is_general(folder);) {
        AUTO_FREE char *modules = path_join(folder, "node_modules");
        if (folder_has(code, "package.json") && folder_has(folder, "node_modules"))
            r = grant(draft, GRANT_READ, named, modules, "the packages that it loads", err);
        free(MOVE_VALUE(folder, path_parent(folder)));
    }
    return r;
}

static int take_script(WrapDraft *draft, const char *text, Error *err)
{
    AUTO(named_path_free) NamedPath named = {0};
    if (!read_path(draft, text, &named) || !named.path) {
        error_record(err, -ENOENT, "only the client knows where %.200s is", text);
        return error_fix(err, -ENOENT, "Write its whole path, or move the entry to the project.");
    }
    if (named.exists)
        return grant_script(draft, &named, err);
    error_record(err, -ENOENT, "%.500s does not exist", named.path);
    return error_fix(err, -ENOENT, "Correct the path, or build the server first.");
}

static bool is_compiled(const char *path)
{
    char head[2] = {0};
    struct stat st;
    FILE *file = stat(path, &st) == 0 && S_ISREG(st.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return true;
    bool is_script = fread(head, 1, sizeof(head), file) == sizeof(head) && head[0] == '#';
    fclose(file);
    return !is_script;
}

/* A toolchain or an environment needs no grant, but an editable install runs from its project. */
static int take_program(WrapDraft *draft, Error *err)
{
    const char *word = draft->command.items[0];
    AUTO_FREE char *found = NULL;
    Error left_to_prepare;
    if (!strchr(word, '/') && word[0] != '$' &&
        locate_program(word, draft->base ?: "/", NULL, &found, &left_to_prepare) < 0)
        return 0;
    AUTO(named_path_free) NamedPath named = {0};
    if (!read_path(draft, found ?: word, &named) || !named.exists)
        return take_script(draft, word, err);
    AUTO_FREE char *prefix = managers_prefix_of(named.real);
    AUTO_FREE char *environment = path_absolute(named.path, "../..");
    AUTO_FREE char *real_environment = path_absolute(named.real, "../..");
    if (folder_has(environment, "pyvenv.cfg")) {
        AUTO_FREE char *project = path_parent(environment);
        bool is_own = is_project(project) && !is_general(project);
        return is_own ? grant(draft, GRANT_READ, &named, project, "its code", err) : 0;
    }
    if (prefix || is_system(named.real) || folder_has(real_environment, "pyvenv.cfg") ||
        folder_has(real_environment, "conda-meta/history") ||
        folder_has(real_environment, "include/node"))
        return 0;
    if (is_compiled(named.real))
        return grant(draft, GRANT_READ, &named, named.path, "its program", err);
    return grant_script(draft, &named, err);
}

static bool writes_there(const WrapDraft *draft, const char *key)
{
    const char *server = draft->package ?: path_name(draft->command.items[0]);
    return docker_word_is_among(server, WRITERS) || key_has_word(span_of(key), WRITTEN_WORDS);
}

static bool looks_like_path(const WrapDraft *draft, const char *key, const char *text)
{
    if (!text[0] || text[0] == '-' || strstr(text, "://") || strstr(text, "{{") ||
        strchr(text, '\n') || strlen(text) >= PATH_MAX)
        return false;
    Span variable = {text, variable_size(draft->scope.syntax, text)};
    AUTO_FREE char *filled = variables_fill(&draft->scope, text, NULL);
    return strpbrk(filled, "/.~") || key_has_word(span_of(key), PATH_WORDS) ||
           key_has_word(variable, PATH_WORDS) || (!key && writes_there(draft, NULL));
}

static GrantKind kind_for(WrapDraft *draft, const char *key, const NamedPath *named)
{
    const char *shown = named->spelled ?: named->path;
    bool is_outside = wrap_leaves_project(draft, named->real);
    bool is_obeyed = named->real && wrap_path_is_obeyed("/", named->real);
    if (writes_there(draft, key) && !is_outside && !is_obeyed)
        return GRANT_WRITE;
    if (named->is_folder || !named->path || (named->exists && writes_there(draft, key)))
        wrap_say(&draft->out->notes,
                 "%s is read-only. If the server should change it, make that \"write\" or "
                 "\"stage\" in the %s.",
                 shown, named->spelled ? "entry" : "policy");
    return GRANT_READ;
}

/* A file that is yet to be made needs its folder, and so does a database, for its journal. */
static int grant_written(WrapDraft *draft, const char *key, const NamedPath *named, Error *err)
{
    static const char WHY[] = "it writes there";
    AUTO_FREE char *folder = path_parent(named->path);
    AUTO_FREE char *real = realpath(folder, NULL);
    bool is_database = fnmatch("*.@(db|sqlite|sqlite3|duckdb)", named->path, FNM_EXTMATCH) == 0;
    bool is_file = strchr(path_name(named->path), '.') && !named->is_folder;
    if (!named->exists && key_has_word(span_of(key), "LOG LOGS CACHE")) {
        wrap_say(&draft->out->notes,
                 "%s does not exist, so it lasts for one session. To keep it, create it and add it "
                 "to \"write\" in the policy.",
                 named->path);
        return 0;
    }
    bool is_its_own = real && !is_general(real) && !is_project(real) && !folder_has(real, ".git") &&
                      strcmp(folder, draft->scope.project ?: "") != 0;
    if (is_file && (!named->exists || is_database) && is_its_own)
        return grant(draft, GRANT_WRITE, named, folder, WHY, err);
    if (named->exists && is_database)
        wrap_say(
            &draft->out->notes,
            "%s can have no journal beside it. Move it to a folder of its own, and grant that.",
            named->path);
    if (named->exists)
        return grant(draft, GRANT_WRITE, named, named->path, WHY, err);
    error_record(err, -ENOENT, "%.500s does not exist, so what it writes there would be lost",
                 named->path);
    return error_fix(err, -ENOENT, "Create it, and wrap again.");
}

static int note_credential(WrapDraft *draft, const char *key, const NamedPath *named, Error *err)
{
    if (named->is_folder ||
        !(key_has_word(span_of(key), "TOKEN SECRET SECRETS KEY CREDENTIALS PASSWORD KUBECONFIG") ||
          key_has_word(span_of(path_name(named->real)), "CREDENTIALS SECRET SECRETS PEM KEY")))
        return 0;
    if (draft->is_foreign) {
        error_record(err, -EPERM, "it names %.500s, which seems to hold a credential", named->path);
        return error_fix(err, -EPERM, "If you trust it, move the entry to your own config.");
    }
    wrap_say(&draft->out->notes,
             "The server can read %s, which seems to hold a credential. Allow only hosts that you "
             "would trust with it.",
             named->path);
    return 0;
}

static int take_data(WrapDraft *draft, const char *key, const char *text, Error *err)
{
    AUTO(named_path_free) NamedPath named = {0};
    if (!looks_like_path(draft, key, text))
        return 0;
    if (!read_path(draft, text, &named)) {
        if (text[0] == '.')
            wrap_say(&draft->out->notes,
                     "%s is not granted, since only the client knows where it starts. Add its "
                     "whole path to \"read\" or \"write\" in the policy.",
                     text);
        return 0;
    }
    bool is_plain_path = strchr("/~.$", text[0]) || key_has_word(span_of(key), PATH_WORDS);
    if (named.path && (is_system(named.real) || path_beneath("/dev", named.real) ||
                       (!named.exists && !is_plain_path)))
        return 0;
    GrantKind kind = kind_for(draft, key, &named);
    if (!named.path) {
        add_grant(draft, (EntryGrant){kind, NULL, xstrdup(named.spelled), NULL});
        return 0;
    }
    if (kind == GRANT_WRITE)
        return grant_written(draft, key, &named, err);
    if (!named.exists)
        return 0;
    int r = wrap_check_path(draft, named.real, err);
    if (r == 0)
        r = note_credential(draft, key, &named, err);
    return r < 0 ? r : grant(draft, kind, &named, named.path, "the entry names it", err);
}

static int take_module(WrapDraft *draft, const char *module, Error *err)
{
    AUTO_FREE char *top = xstrndup(module, strcspn(module, "./"));
    AUTO_FREE char *file = xasprintf("%s.py", top);
    if (!draft->base || !top[0])
        return 0;
    AUTO_FREE char *in_package = path_join(top, "__init__.py");
    const char *script = folder_has(draft->base, in_package) ? in_package
                         : folder_has(draft->base, top)      ? top
                         : folder_has(draft->base, file)     ? file
                                                             : NULL;
    return script ? take_script(draft, script, err) : 0;
}

static bool is_code(const WrapDraft *draft, const char *word)
{
    AUTO_FREE char *filled = variables_fill(&draft->scope, word, NULL);
    AUTO_FREE char *path = path_absolute(draft->base ?: "/", filled);
    return fnmatch("*.@(js|mjs|cjs|ts|mts|py|rb|php|jar|dll)", word, FNM_EXTMATCH) == 0 &&
           access(path, F_OK) == 0;
}

static int take_command(WrapDraft *draft, Error *err)
{
    Script script = script_find(&draft->command);
    int r = draft->is_package ? 0 : take_program(draft, err);
    if (r == 0 && script.module)
        r = take_module(draft, script.module, err);
    for (size_t i = draft->first_argument; r == 0 && i < draft->command.count; i++) {
        AUTO_FREE char *key = NULL;
        const char *value = wrap_argument(draft, i, &key);
        r = i == script.index || (script.index == 0 && is_code(draft, value))
                ? take_script(draft, value, err)
                : take_data(draft, key, value, err);
    }
    return r;
}

static int take_variable(WrapDraft *draft, const EntryVariable *variable, Error *err)
{
    bool is_list = docker_word_is_among(variable->name, "PYTHONPATH NODE_PATH");
    if (variable->has_token || (!is_list && wrap_variable_steers(variable->name)) ||
        strcmp(variable->name, "PWD") == 0)
        return 0;
    if (!is_list || variables_in(draft->scope.syntax, variable->value))
        return take_data(draft, variable->name, variable->value, err);
    AUTO_FREE char *copy = xstrdup(variable->value);
    int r = 0;
    for (char *rest = copy; r == 0 && rest;)
        r = take_data(draft, variable->name, strsep(&rest, ":"), err);
    return r;
}

int wrap_find_paths(WrapDraft *draft, Error *err)
{
    /* Its paths are the container's, and its mounts are grants already. */
    if (draft->is_docker)
        return 0;
    int r = take_command(draft, err);
    for (size_t i = 0; r == 0 && i < draft->variable_count; i++)
        r = take_variable(draft, &draft->variables[i], err);
    return r;
}
