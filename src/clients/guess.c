#include "clients/guess.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "clients/stencil.h"
#include "policy/arguments.h"
#include "policy/file.h"
#include "policy/homes.h"
#include "policy/named.h"

typedef struct {
    const ClientEntry *entry;
    StrList *tokens;
    StrList command;
    StrList env;
    StrList secrets; /* NAME=its name in the store; empty if it comes from elsewhere */
    StrList placed;  /* those that have stood in a word or value */
    bool lacks_policy;
} Known;

static void known_free(Known *known)
{
    strlist_free(&known->command);
    strlist_free(&known->env);
    strlist_free(&known->secrets);
    strlist_free(&known->placed);
}

static void set_secret(Known *known, const char *name, const char *stored)
{
    AUTO_FREE char *pair = xasprintf("%s=%s", name, stored);
    strlist_set_variable(&known->secrets, pair);
}

static void learn_setting(Known *known, const Setting *setting)
{
    const char *option = setting->option->name;
    const char *name = setting->entry ?: setting->value;
    AUTO_FREE char *secret = xstrndup(name, strcspn(name, "@"));
    bool is_known = strlist_get_variable(&known->secrets, secret);
    if (strcmp(option, "secret") == 0 && !is_known)
        set_secret(known, secret, secret);
    else if (!setting->entry && strcmp(option, "env") == 0 && strchr(setting->value, '='))
        strlist_set_variable(&known->env, setting->value);
    else if (setting->entry && is_known && strcmp(option, "store") == 0)
        set_secret(known, secret, *setting->value ? setting->value : secret);
    else if (setting->entry && is_known &&
             (!strcmp(option, "env") || !strcmp(option, "file") || !strcmp(option, "command")))
        set_secret(known, secret, "");
}

static void learn_settings(Known *known, const Settings *settings)
{
    for (size_t i = 0; i < settings->count; i++)
        learn_setting(known, &settings->items[i]);
    if (settings->command.count > 0) {
        strlist_free(&known->command);
        strlist_add_all(&known->command, settings->command.items);
    }
}

/* It is only parsed: its grants need not exist any more. */
static bool learn_policy(Known *known, const char *value)
{
    Error ignored;
    bool is_shipped = false;
    AUTO_FREE char *path = NULL;
    if (named_is_name(value) && named_path(value, &path, &is_shipped, &ignored) < 0)
        return false;
    path = path ?: xstrdup(value);
    struct stat st;
    AUTO_BUF Buf text = {0};
    AUTO(settings_free) Settings settings = {0};
    if (path[0] != '/' || stat(path, &st) < 0 || !S_ISREG(st.st_mode) ||
        file_read(path, POLICY_MAX_FILE_BYTES, &text, &ignored) < 0 ||
        policy_file_parse(buf_span(&text), &settings, &ignored) < 0)
        return false;
    learn_settings(known, &settings);
    return true;
}

static int learn(Known *known, Error *err)
{
    static const Syntax RUN = {.name = "run", .takes_policy = true, .flags = {HOMES_FLAGS}};
    const StrList *words = &known->entry->command;
    AUTO(arguments_free) Arguments arguments = {0};
    if (words->count < 2 || strcmp(words->items[1], "run") != 0 ||
        arguments_parse(&RUN, words->items + 2, &arguments, err) < 0) {
        error_record(err, -EINVAL, "its command is not a valid fourwalls run");
        return error_fix(err, -EINVAL, "Edit the entry by hand.");
    }
    for (size_t i = 0; i < arguments.settings.count; i++) {
        const Setting *setting = &arguments.settings.items[i];
        if (strcmp(setting->option->name, "image") == 0 ||
            strcmp(setting->option->name, "url") == 0) {
            error_record(err, -EINVAL, "it uses --%s, so it has no bare command",
                         setting->option->name);
            return error_fix(err, -EINVAL, "Edit the entry by hand.");
        }
        if (setting->option->kind == OPTION_POLICY && !learn_policy(known, setting->value))
            known->lacks_policy = true;
    }
    learn_settings(known, &arguments.settings);
    return 0;
}

static int add_secret(const Known *known, const char *name, Buf *out, Error *err)
{
    const char *own = strlist_get_variable(&known->entry->env, name);
    const char *stored = strlist_get_variable(&known->secrets, name);
    if (own) {
        buf_add_text(out, own);
        return 0;
    }
    if (stored && *stored)
        return stencil_token(stored, known->tokens, out, err);
    error_record(err, -ENOENT, "the value of its secret %s is not in the secret store", name);
    return error_fix(err, -ENOENT, "Write it in place of {{%s}}, then unwrap again.", name);
}

static int fill_word(Known *known, char **word, Error *err)
{
    AUTO_BUF Buf out = {0};
    for (const char *at = *word; *at;) {
        size_t size = text_starts_with(at, "{{") ? strcspn(at + 2, "{}") : 0;
        AUTO_FREE char *name =
            size > 0 && text_starts_with(at + 2 + size, "}}") ? xstrndup(at + 2, size) : NULL;
        if (!name || !(known->lacks_policy || strlist_get_variable(&known->secrets, name))) {
            buf_add_byte(&out, *at++);
            continue;
        }
        int r = add_secret(known, name, &out, err);
        if (r < 0)
            return r;
        strlist_add(&known->placed, name);
        at += size + 4;
    }
    free(*word);
    *word = buf_take(&out);
    return 0;
}

static int fill_words(Known *known, StrList *words, Error *err)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < words->count; i++)
        r = fill_word(known, &words->items[i], err);
    return r;
}

int guess_placeholders(const ClientEntry *entry, StrList *tokens, StrList *words, Error *err)
{
    AUTO(known_free) Known known = {entry, tokens};
    int r = learn(&known, err);
    return r < 0 ? r : fill_words(&known, words, err);
}

static int add_secret_variables(Known *known, Bare *bare, Error *err)
{
    STRLIST_FOREACH (pair, &known->secrets) {
        AUTO_FREE char *name = xstrndup(pair, strcspn(pair, "="));
        if (strlist_has(&known->placed, name) || strlist_has(&known->entry->passed, name))
            continue;
        AUTO_BUF Buf assignment = {0};
        buf_printf(&assignment, "%s=", name);
        int r = add_secret(known, name, &assignment, err);
        if (r == 0)
            strlist_set_variable(&known->env, assignment.data);
        else if (r == -ENOENT)
            strlist_take(&bare->remarks, xasprintf("The secret store has no value for %s. If the "
                                                   "server needs it, add it to the entry's env.",
                                                   name));
        else
            return r;
    }
    return 0;
}

int guess_bare(const ClientEntry *entry, StrList *tokens, Bare *bare, Error *err)
{
    AUTO(known_free) Known known = {entry, tokens};
    int r = learn(&known, err);
    if (r == 0 && known.command.count == 0) {
        error_record(err, -EINVAL, "neither it nor a readable policy has the server's command");
        return error_fix(err, -EINVAL, "Edit the entry by hand.");
    }
    strlist_add(&bare->remarks,
                "There is no note of what it was, so this follows its options and policy.");
    if (known.lacks_policy)
        strlist_add(&bare->remarks, "Its policy cannot be read. Add any variables and tokens that "
                                    "it gave to the entry's env.");
    r = r ?: fill_words(&known, &known.command, err);
    r = r ?: fill_words(&known, &known.env, err);
    r = r ?: add_secret_variables(&known, bare, err);
    strlist_add_all(&bare->command, known.command.items);
    STRLIST_FOREACH (assignment, &known.env) {
        AUTO_FREE char *name = xstrndup(assignment, strcspn(assignment, "="));
        if (!strlist_get_variable(&entry->env, name))
            strlist_add(&bare->env, assignment);
    }
    return r;
}

void bare_free(Bare *bare)
{
    strlist_free(&bare->command);
    strlist_free(&bare->env);
    strlist_free(&bare->remarks);
}
