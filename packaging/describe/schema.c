/* Each kind of option has here the shapes that policy/file.c reads for it. */
#include <jansson.h>

#include "base/alloc.h"
#include "describe.h"
#include "policy/file.h"
#include "policy/tool_options.h"

static json_t *object_of(const Option *keys);

static json_t *any_of(json_t *first, json_t *second)
{
    return json_pack("{s:[oo]}", "anyOf", first, second);
}

static json_t *list_of(json_t *item)
{
    return json_pack("{s:s,s:o}", "type", "array", "items", item);
}

static json_t *names_of(json_t *value)
{
    return json_pack("{s:s,s:o}", "type", "object", "additionalProperties", value);
}

static json_t *string(void)
{
    return json_pack("{s:s}", "type", "string");
}

/* Takes `otherwise`, which is for an option without fixed values. */
static json_t *value_of(const Option *option, json_t *otherwise)
{
    AUTO_STRLIST StrList words = {0};
    choices_add(option->name, option->value_name, &words);
    if (words.count == 0)
        return otherwise;
    json_decref(otherwise);
    json_t *values = json_array();
    STRLIST_FOREACH (word, &words)
        json_array_append_new(values, json_string(word));
    json_t *fixed = json_pack("{s:o}", "enum", values);
    /* A permit may also be any method. */
    if (strcmp(option->name, "permit") == 0)
        return any_of(fixed, json_pack("{s:s,s:s}", "type", "string", "pattern", "/"));
    return fixed;
}

/* As policy/allowed.h has it. */
static json_t *allowed_values(void)
{
    json_t *scalar = json_pack("{s:[ssss]}", "type", "string", "number", "boolean", "null");
    json_t *pattern =
        json_pack("{s:s,s:[s],s:b,s:{s:{s:s,s:s}}}", "type", "object", "required", "pattern",
                  "additionalProperties", false, "properties", "pattern", "type", "string",
                  "description", "A Perl-compatible expression that the whole value must match.");
    json_t *one = any_of(scalar, pattern);
    return any_of(one, list_of(json_incref(one)));
}

/* A file or a command cannot stand as a bare word, since it needs its value. */
static json_t *choice_of(const Option *option)
{
    json_t *object = object_of(option->keys);
    json_object_set_new(object, "minProperties", json_integer(1));
    json_object_set_new(object, "maxProperties", json_integer(1));
    json_t *words = json_pack("{s:[ss]}", "enum", secret_source_name(SOURCE_ENV),
                              secret_source_name(SOURCE_STORE));
    return any_of(words, object);
}

static json_t *shape_of(const Option *option)
{
    switch (option->kind) {
    case OPTION_LIST:
        return list_of(value_of(option, string()));
    case OPTION_VARIABLES:
        return any_of(list_of(string()),
                      names_of(json_pack("{s:[sss]}", "type", "string", "number", "boolean")));
    case OPTION_ENTRIES:
        return any_of(list_of(string()), names_of(object_of(option->keys)));
    case OPTION_TABLE:
        return names_of(object_of(option->keys));
    case OPTION_CHOICE:
        return choice_of(option);
    case OPTION_MEMBERS:
        return names_of(allowed_values());
    case OPTION_SWITCH:
        return json_pack("{s:s}", "type", "boolean");
    case OPTION_SINGLE:
    case OPTION_POLICY:
        break;
    }
    return value_of(option, json_pack("{s:[ss]}", "type", "string", "number"));
}

static void add_property(json_t *object, const char *key, json_t *shape, const char *help)
{
    if (help)
        json_object_set_new(shape, "description", json_sprintf("%s.", help));
    json_object_set_new(json_object_get(object, "properties"), key, shape);
    if (!strchr(key, '-'))
        return;
    /* A pattern takes underscores for the dashes, and an editor still offers one spelling. */
    AUTO_BUF Buf pattern = {0};
    buf_printf(&pattern, "^(?!%s$)", key);
    for (const char *at = key; *at; at++)
        buf_add_text(&pattern, *at == '-' ? "[-_]" : (char[]){*at, '\0'});
    buf_add_byte(&pattern, '$');
    if (!json_object_get(object, "patternProperties"))
        json_object_set_new(object, "patternProperties", json_object());
    json_object_set(json_object_get(object, "patternProperties"), pattern.data, shape);
}

static json_t *object_of(const Option *keys)
{
    json_t *object =
        json_pack("{s:s,s:b,s:{}}", "type", "object", "additionalProperties", false, "properties");
    for (const Option *option = keys; option->name; option++)
        if (option->kind != OPTION_POLICY)
            add_property(object, option_key(option), shape_of(option), option->help);
    return object;
}

void schema_write(Buf *out)
{
    /* The last two are VS Code's own keywords, which other validators pass over. */
    json_auto_t *schema =
        json_pack("{s:s,s:s,s:s,s:b,s:b}", "$schema", "http://json-schema.org/draft-07/schema#",
                  "title", "fourwalls policy", "description",
                  "What one sandboxed MCP server may reach. See fourwalls-policy(5).",
                  "allowComments", true, "allowTrailingCommas", true);
    json_auto_t *root = object_of(OPTIONS);
    json_t *command = list_of(string());
    json_object_set_new(command, "minItems", json_integer(1));
    add_property(root, "command", command, "The server's program, and then its arguments");
    add_property(root, TOOLS_KEY.name, shape_of(&TOOLS_KEY), TOOLS_KEY.help);
    add_property(
        root, "version",
        json_pack("{s:s,s:i,s:i}", "type", "integer", "minimum", 1, "maximum", POLICY_VERSION),
        "The version of this format");
    add_property(root, "$schema", string(), "Where an editor finds this schema");
    json_object_update(schema, root);
    AUTO_FREE char *text = json_dumps(schema, JSON_INDENT(2));
    buf_printf(out, "%s\n", text);
}
