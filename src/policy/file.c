#include "policy/file.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "policy/jsonc.h"
#include "policy/nearest.h"

/* The values are walked in place, because jansson's tree does not say where each one stood. */
typedef struct {
    Settings *settings;
    const char *at; /* what is being read */
    unsigned line;  /* of `at` */
} Walk;

static void walk_to(Walk *walk, Span token)
{
    for (; walk->at < token.data; walk->at++)
        walk->line += *walk->at == '\n';
    while (walk->at > token.data)
        walk->line -= *--walk->at == '\n';
}

static int refuse_type(const char *key, const char *type, const char *example, Error *err)
{
    error_record(err, -EINVAL, "\"%s\" must be %s", key, type);
    return error_fix(err, -EINVAL, "Write it in this form: \"%s\": %s", key, example);
}

static int add(Walk *walk, const Option *option, Span value, Error *err)
{
    AUTO_FREE char *text = jsonc_text(value);
    return settings_add(walk->settings, option, text, walk->line, err);
}

static int read_command(Walk *walk, Span value, Error *err)
{
    Span word = {0};
    size_t position = 0;
    bool more = jspan_next_item(value, &position, &word);
    do {
        if (!more || jspan_kind(word) != JSPAN_STRING)
            return refuse_type("command", "a list of strings, with the program first",
                               "[\"npx\", \"-y\", \"PACKAGE\"]", err);
        AUTO_FREE char *text = jsonc_text(word);
        int r = settings_add_word(walk->settings, text, err);
        if (r < 0)
            return r;
        more = jspan_next_item(value, &position, &word);
    } while (more);
    return 0;
}

static int read_list(Walk *walk, const Option *option, Span value, Error *err)
{
    AUTO_FREE char *example = xasprintf("[\"%s\"]", option->value_name);
    if (jspan_kind(value) != JSPAN_ARRAY)
        return refuse_type(option->name, "a list of strings", example, err);
    Span item;
    int r = 0;
    for (size_t position = 0; r == 0 && jspan_next_item(value, &position, &item);) {
        walk_to(walk, item);
        if (jspan_kind(item) != JSPAN_STRING)
            return refuse_type(option->name, "a list of strings", example, err);
        r = add(walk, option, item, err);
    }
    return r;
}

static int read_variables(Walk *walk, const Option *option, Span object, Error *err)
{
    Span key;
    Span value;
    int r = 0;
    for (size_t position = 0; r == 0 && jspan_next_member(object, &position, &key, &value);) {
        walk_to(walk, key);
        AUTO_FREE char *name = jsonc_text(key);
        JspanKind kind = jspan_kind(value);
        if (strchr(name, '=') || kind == JSPAN_NULL || kind == JSPAN_ARRAY || kind == JSPAN_OBJECT)
            return refuse_type(option->name, "names with their values", "{\"NAME\": \"VALUE\"}",
                               err);
        AUTO_FREE char *content = jsonc_text(value);
        AUTO_FREE char *assignment = xasprintf("%s=%s", name, content);
        r = settings_add(walk->settings, option, assignment, walk->line, err);
    }
    return r;
}

static int read_option(Walk *walk, const Option *option, Span value, Error *err)
{
    JspanKind kind = jspan_kind(value);
    if (option->kind == OPTION_VARIABLES && kind == JSPAN_OBJECT)
        return read_variables(walk, option, value, err);
    if (option->kind == OPTION_VARIABLES || option->kind == OPTION_LIST)
        return read_list(walk, option, value, err);
    if (option->kind == OPTION_SWITCH && kind != JSPAN_BOOLEAN)
        return refuse_type(option->name, "true or false", "true", err);
    if (option->kind == OPTION_SINGLE && kind != JSPAN_STRING && kind != JSPAN_NUMBER) {
        AUTO_FREE char *example = xasprintf("\"%s\"", option->value_name);
        return refuse_type(option->name, "one string or number", example, err);
    }
    return add(walk, option, value, err);
}

static int refuse_key(const char *key, Error *err)
{
    Nearest nearest = {.typed = key};
    for (const Option *option = OPTIONS; option->name; option++)
        if (option->kind != OPTION_POLICY)
            nearest_offer(&nearest, option->name);
    nearest_offer(&nearest, "command");
    nearest_offer(&nearest, "version");
    error_record(err, -EINVAL, "unknown key \"%.200s\"", key);
    return error_fix(err, -EINVAL, "The nearest known key is \"%s\".", nearest.name);
}

static int read_member(Walk *walk, Span root, Span key, Span value, Error *err)
{
    AUTO_FREE char *name = jsonc_text(key);
    if (strcmp(name, "version") == 0)
        return 0;
    if (strcmp(name, "command") == 0)
        return read_command(walk, value, err);

    /* A key may have underscores for the option's dashes. */
    AUTO_FREE char *dashed = xstrdup(name);
    for (char *at = dashed; (at = strchr(at, '_'));)
        *at = '-';
    const Option *option = option_find(dashed);
    if (!option || option->kind == OPTION_POLICY)
        return refuse_key(name, err);
    if (strcmp(name, dashed) != 0 && jspan_member(root, dashed).data) {
        error_record(err, -EINVAL, "\"%s\" and \"%s\" are the same key", name, dashed);
        return error_fix(err, -EINVAL, "Remove one of them.");
    }
    return read_option(walk, option, value, err);
}

static int read_root(Walk *walk, Span root, Error *err)
{
    walk_to(walk, root);
    if (jspan_kind(root) != JSPAN_OBJECT) {
        error_record(err, -EINVAL, "a policy must be a JSON object");
        return error_fix(err, -EINVAL, "Write it in this form: {\"read\": [\"PATH\"]}");
    }
    /* First, since a newer version explains any key that we do not know. */
    Span version = jspan_member(root, "version");
    if (version.data)
        walk_to(walk, version);
    int r = jsonc_check_version(version, POLICY_VERSION, err);
    Span key;
    Span value;
    for (size_t position = 0; r == 0 && jspan_next_member(root, &position, &key, &value);) {
        walk_to(walk, key);
        r = read_member(walk, root, key, value, err);
    }
    return r;
}

int policy_file_parse(Span text, Settings *settings, Error *err)
{
    AUTO_BUF Buf json = {0};
    Span root;
    int r = jsonc_read(text, &json, &root, err);
    if (r < 0)
        return r;
    Walk walk = {settings, json.data, 1};
    r = read_root(&walk, root, err);
    return r < 0 ? error_wrap(err, r, "line %u", walk.line) : 0;
}
