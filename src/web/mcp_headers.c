#include "web/mcp_headers.h"

#include <inttypes.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/jspan.h"

#define OPENING "=?base64?"
#define CLOSING "?="
#define MARK "x-mcp-header"
#define MAX_SAFE_INTEGER 9007199254740991.0

/* Returns what is between OPENING and CLOSING, or an absent span. */
static Span encoded_part(Span value)
{
    const size_t start = strlen(OPENING), end = strlen(CLOSING);
    if (value.size < start + end || memcmp(value.data, OPENING, start) != 0 ||
        memcmp(value.data + value.size - end, CLOSING, end) != 0)
        return (Span){0};
    return (Span){value.data + start, value.size - start - end};
}

static bool is_printable(Span bytes, bool with_tabs)
{
    for (size_t i = 0; i < bytes.size; i++) {
        const unsigned char byte = bytes.data[i];
        if ((byte < ' ' || byte > '~') && !(with_tabs && byte == '\t'))
            return false;
    }
    return true;
}

void mcp_header_encode(Span bytes, Buf *out)
{
    const bool is_padded =
        bytes.size && (bytes.data[0] == ' ' || bytes.data[bytes.size - 1] == ' ');
    /* The two markers may share a question mark, and some readers take that as both. */
    const bool looks_encoded = encoded_part(bytes).data || span_equal(bytes, span_of(OPENING "="));
    if (is_printable(bytes, false) && !is_padded && !looks_encoded) {
        buf_add_span(out, bytes);
        return;
    }
    buf_add_text(out, OPENING);
    base64_encode(out, bytes);
    buf_add_text(out, CLOSING);
}

bool mcp_header_decode(const char *value, Buf *out)
{
    const Span text = span_of(value), encoded = encoded_part(text);
    if (encoded.data)
        return base64_decode(out, encoded);
    if (!is_printable(text, true))
        return false;
    buf_add_span(out, text);
    return true;
}

static Span string_member(Span object, const char *name)
{
    const Span value = jspan_member(object, name);
    return jspan_kind(value) == JSPAN_STRING ? value : (Span){0};
}

Span mcp_header_name(Span method, Span params)
{
    static const char *const NAMED[][2] = {
        {"tools/call", "name"},  {"prompts/get", "name"},    {"resources/read", "uri"},
        {"tasks/get", "taskId"}, {"tasks/update", "taskId"}, {"tasks/cancel", "taskId"},
    };
    for (size_t i = 0; i < COUNT_OF(NAMED); i++)
        if (jspan_is_string(method, NAMED[i][0]))
            return string_member(params, NAMED[i][1]);
    return (Span){0};
}

Span mcp_header_version(Span params)
{
    return string_member(jspan_member(params, "_meta"), "io.modelcontextprotocol/protocolVersion");
}

/* Starts as {0}. */
typedef struct {
    StrList names;
    StrList pairs;
    StrList unused;
} Marks;

static void marks_free(Marks *marks)
{
    strlist_free(&marks->names);
    strlist_free(&marks->pairs);
    strlist_free(&marks->unused);
}

static bool is_token(const Buf *name)
{
    static const char ALLOWED[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789!#$%&'*+-.^_`|~";
    return name->size > 0 && strspn(name->data, ALLOWED) == name->size;
}

/* One primitive type, which a list of types may join with null. */
static bool is_primitive(Span type)
{
    static const char *const TYPES[] = {"string", "integer", "boolean", NULL};
    if (jspan_kind(type) != JSPAN_ARRAY)
        return jspan_is_one_of(type, TYPES);
    size_t count = 0;
    Span item;
    for (size_t at = 0; jspan_next_item(type, &at, &item);) {
        if (jspan_is_one_of(item, TYPES))
            count++;
        else if (!jspan_is_string(item, "null"))
            return false;
    }
    return count == 1;
}

static bool add_mark(Marks *marks, Span schema, Span mark, Span value)
{
    if (jspan_kind(mark) != JSPAN_STRING || !is_primitive(jspan_member(schema, "type")))
        return false;
    AUTO_BUF Buf name = {0};
    jspan_decode(mark, &name);
    if (!is_token(&name) || name.size > MCP_MAX_MARK_BYTES || marks->names.count == MCP_MAX_MARKS)
        return false;
    STRLIST_FOREACH (other, &marks->names)
        if (strcasecmp(other, name.data) == 0)
            return false;
    strlist_add(&marks->names, name.data);
    bool is_given = jspan_is_given(value);
    strlist_take(is_given ? &marks->pairs : &marks->unused, xasprintf("Mcp-Param-%s", name.data));
    if (is_given)
        strlist_take(&marks->pairs, xstrndup(value.data, value.size));
    return true;
}

bool mcp_marks_are_mentioned(Span value)
{
    Span string;
    for (size_t at = 0; jspan_next_string(value, &at, &string);)
        if (jspan_is_string(string, MARK))
            return true;
    return false;
}

static Span member_by_key(Span object, Span wanted)
{
    Span key, value;
    for (size_t at = 0; jspan_next_member(object, &at, &key, &value);)
        if (jspan_compare_strings(key, wanted) == 0)
            return value;
    return (Span){0};
}

/* Looked up only for a mark: a schema can mention one any number of times without having it. */
typedef struct Argument {
    struct Argument *holder; /* NULL once `value` is known */
    Span key;
    Span value;
} Argument;

static Span value_of(Argument *argument)
{
    if (argument->holder)
        argument->value = member_by_key(value_of(MOVE_PTR(argument->holder)), argument->key);
    return argument->value;
}

static bool walk(Marks *marks, Span schema, Argument *argument, unsigned depth);

static bool walk_map(Marks *marks, Span map, Argument *holder, unsigned depth)
{
    Span key, schema;
    for (size_t at = 0; jspan_next_member(map, &at, &key, &schema);)
        if (mcp_marks_are_mentioned(schema) &&
            !walk(marks, schema, holder ? &(Argument){holder, key} : NULL, depth))
            return false;
    return true;
}

/* `argument` is what `schema` describes, or NULL unless only `properties` lead there. */
static bool walk(Marks *marks, Span schema, Argument *argument, unsigned depth)
{
    static const char *const MAPS[] = {
        "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions", NULL};
    static const char *const DATA[] = {"const", "default", "enum", "examples", NULL};
    if (depth > MCP_MAX_MARK_DEPTH)
        return !mcp_marks_are_mentioned(schema);

    bool ok = true;
    Span key, inner;
    for (size_t at = 0; ok && jspan_next_item(schema, &at, &inner);)
        ok = walk(marks, inner, NULL, depth + 1);
    for (size_t at = 0; ok && jspan_next_member(schema, &at, &key, &inner);) {
        if (jspan_is_string(key, MARK))
            ok = argument && depth > 0 && add_mark(marks, schema, inner, value_of(argument));
        else if (jspan_is_string(key, "properties"))
            ok = walk_map(marks, inner, argument, depth + 1);
        else if (jspan_is_one_of(key, MAPS))
            ok = walk_map(marks, inner, NULL, depth + 1);
        else if (!jspan_is_one_of(key, DATA))
            ok = walk(marks, inner, NULL, depth + 1);
    }
    return ok;
}

bool mcp_marks_are_valid(Span schema)
{
    AUTO(marks_free) Marks marks = {0};
    return walk(&marks, schema, &(Argument){0}, 0);
}

void mcp_marks_find(Span schema, Span arguments, StrList *pairs)
{
    AUTO(marks_free) Marks marks = {0};
    if (walk(&marks, schema, &(Argument){.value = arguments}, 0))
        strlist_add_all(pairs, marks.pairs.items);
}

void mcp_marks_find_unused(Span schema, Span arguments, StrList *names)
{
    AUTO(marks_free) Marks marks = {0};
    if (walk(&marks, schema, &(Argument){.value = arguments}, 0))
        strlist_add_all(names, marks.unused.items);
}

/* 42.0 and 4.2e1 are integers too. */
static bool spell_integer(Span value, Buf *out)
{
    AUTO_FREE char *text = xstrndup(value.data, value.size);
    const double number = strtod(text, NULL);
    if (number > MAX_SAFE_INTEGER || number < -MAX_SAFE_INTEGER ||
        (double)(int64_t)number != number)
        return false;
    buf_printf(out, "%" PRId64, (int64_t)number);
    return true;
}

bool mcp_marks_spell(Span value, Buf *out)
{
    switch (jspan_kind(value)) {
    case JSPAN_STRING:
        jspan_decode(value, out);
        return true;
    case JSPAN_BOOLEAN:
        buf_add_span(out, value);
        return true;
    case JSPAN_NUMBER:
        return spell_integer(value, out);
    default:
        return false;
    }
}
