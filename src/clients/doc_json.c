#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/text.h"
#include "clients/doc.h"
#include "policy/jsonc.h"

/* Servers, a server, Zed's nested command, its arguments, and one of them. */
enum {
    KEPT_DEPTH = 5
};

typedef struct {
    Doc *doc;
    const char *base; /* of the text without comments, whose offsets are the same */
    const char *const *keys;
} JsonReader;

static DocNode *add_node(const JsonReader *reader, DocNode *parent, Span key, Span value)
{
    AUTO_BUF Buf name = {0};
    jspan_decode(key, &name);
    DocNode *node = doc_add(reader->doc, parent, key.data ? buf_span(&name) : (Span){0});
    if (!node)
        return NULL;
    JspanKind kind = jspan_kind(value);
    node->kind = kind == JSPAN_STRING   ? DOC_STRING
                 : kind == JSPAN_ARRAY  ? DOC_ARRAY
                 : kind == JSPAN_OBJECT ? DOC_TABLE
                                        : DOC_OTHER;
    node->value = value.data - reader->base;
    node->end = node->value + value.size;
    node->start = node->key_start = key.data ? (size_t)(key.data - reader->base) : node->value;
    node->key_end = node->start + key.size;
    return node;
}

static bool add_tree(const JsonReader *reader, DocNode *parent, Span key, Span value, int depth)
{
    DocNode *node = add_node(reader, parent, key, value);
    if (!node)
        return false;
    if (node->kind == DOC_STRING)
        jspan_decode(value, &node->text);
    if (node->kind == DOC_OTHER)
        buf_add_span(&node->text, value);
    Span inner;
    for (size_t at = 0; depth < KEPT_DEPTH && jspan_next_member(value, &at, &key, &inner);)
        if (!add_tree(reader, node, key, inner, depth + 1))
            return false;
    for (size_t at = 0; depth < KEPT_DEPTH && jspan_next_item(value, &at, &inner);)
        if (!add_tree(reader, node, (Span){0}, inner, depth + 1))
            return false;
    return true;
}

static bool is_wanted(const JsonReader *reader, Span key)
{
    for (const char *const *wanted = reader->keys; *wanted; wanted++)
        if (jspan_is_string(key, *wanted))
            return true;
    return false;
}

/* `level` is 0 for the top, 1 for "projects" and 2 for one of them. */
static bool add_wanted(const JsonReader *reader, DocNode *parent, Span object, int level)
{
    Span key;
    Span value;
    for (size_t at = 0; jspan_next_member(object, &at, &key, &value);) {
        if (level == 1 || (level == 0 && jspan_is_string(key, "projects"))) {
            DocNode *node = add_node(reader, parent, key, value);
            if (!node || !add_wanted(reader, node, value, level + 1))
                return false;
        } else if (is_wanted(reader, key) && !add_tree(reader, parent, key, value, 1)) {
            return false;
        }
    }
    return true;
}

int doc_read_json(Doc *doc, const char *const *keys, Error *err)
{
    doc->root = NEW(DocNode);
    doc->root->kind = DOC_TABLE;
    AUTO_BUF Buf json = {0};
    buf_add_span(&json, doc->text);
    if (text_starts_with(json.data, "\xef\xbb\xbf"))
        memset(json.data, ' ', 3);
    jsonc_blank(json.data);
    if (strspn(json.data, " \t\r\n") == json.size)
        return 0;

    /* Clients save lone surrogates and accept repeated keys, which jsonc_read() refuses. */
    Span value;
    int r = jspan_check(buf_span(&json), &value, err);
    if (r < 0 && r != -ENOTUNIQ) {
        AUTO_BUF Buf again = {0};
        int worded = jsonc_read(doc->text, &again, &value, err);
        return worded < 0 ? worded : r;
    }
    if (jspan_kind(value) != JSPAN_OBJECT) {
        error_record(err, -EBADMSG, "line 1: the file does not hold an object");
        return error_fix(err, -EBADMSG, "A client's config begins with {.");
    }
    if (!add_wanted(&(JsonReader){doc, json.data, keys}, doc->root, value, 0))
        return error_set(err, -E2BIG, "line 1: its servers have more than %d values",
                         DOC_MAX_NODES);
    return 0;
}
