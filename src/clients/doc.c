#include "clients/doc.h"

#include <search.h>

#include "base/alloc.h"
#include "base/text.h"

static const char LETTERS[] = "btnfre\"\\/";
static const char MEANINGS[] = "\b\t\n\f\r\x1b\"\\/";

static int compare_keys(const void *left, const void *right)
{
    Span a = buf_span(&((const DocNode *)left)->key);
    Span b = buf_span(&((const DocNode *)right)->key);
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return memcmp(a.data, b.data, a.size);
}

DocNode *doc_add(Doc *doc, DocNode *parent, Span key)
{
    if (++doc->nodes > DOC_MAX_NODES)
        return NULL;
    DocNode *node = NEW(DocNode);
    if ((parent->count & (parent->count - 1)) == 0)
        parent->items = xreallocarray(parent->items, 2 * parent->count + 1, sizeof(DocNode *));
    parent->items[parent->count++] = node;
    if (!key.data)
        return node;
    buf_add_span(&node->key, key);
    DocNode **first = tsearch(node, &parent->by_key, compare_keys);
    if (!first)
        return NULL;
    if (*first != node)
        (*first)->repeated = node->repeated = true;
    return node;
}

DocNode *doc_find(const DocNode *table, Span key)
{
    DocNode wanted = {.key = {.data = (char *)key.data, .size = key.size}};
    DocNode **found = table ? tfind(&wanted, &table->by_key, compare_keys) : NULL;
    return found ? *found : NULL;
}

DocNode *doc_member(const DocNode *table, const char *key)
{
    return doc_find(table, span_of(key));
}

static void keep(void *node)
{
    (void)node;
}

static void node_free(DocNode *node)
{
    tdestroy(node->by_key, keep);
    for (size_t i = 0; i < node->count; i++)
        node_free(node->items[i]);
    free(node->items);
    buf_free(&node->key);
    buf_free(&node->text);
    free(node);
}

void doc_free(Doc *doc)
{
    if (doc->root)
        node_free(doc->root);
    *doc = (Doc){0};
}

size_t doc_line(Span text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset && i < text.size; i++)
        line += text.data[i] == '\n';
    return line;
}

size_t doc_skip_comment(const Doc *doc, size_t offset)
{
    const char *at = doc->text.data + offset;
    if (doc->is_toml ? at[0] == '#' : at[0] == '/' && at[1] == '/')
        return offset + strcspn(at, "\r\n");
    const char *close = !doc->is_toml && at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
    return close ? (size_t)(close + 2 - doc->text.data) : offset;
}

size_t doc_skip_blank(const Doc *doc, size_t offset)
{
    for (;;) {
        offset += strspn(doc->text.data + offset, " \t\r\n");
        size_t next = doc_skip_comment(doc, offset);
        if (next == offset)
            return offset;
        offset = next;
    }
}

Span doc_string_body(const Doc *doc, const DocNode *string, bool *ret_has_escapes)
{
    const char *at = doc->text.data + string->value;
    size_t size = string->end - string->value;
    *ret_has_escapes = at[0] == '"';
    if (size < 6 || at[1] != at[0])
        return (Span){at + 1, size - 2};
    /* A line end just after the three quotes is no part of the string. */
    size_t skip = 3 + (at[3] == '\n' ? 1 : at[3] == '\r' && at[4] == '\n' ? 2 : 0);
    return (Span){at + skip, size - skip - 3};
}

/* Reads \xNN, \uNNNN or \UNNNNNNNN, and returns its length or 0. */
static size_t read_point(Span text, uint32_t *ret_point)
{
    char form = text.size > 1 && text.data[0] == '\\' ? text.data[1] : '\0';
    size_t digits = form == 'x' ? 2 : form == 'u' ? 4 : form == 'U' ? 8 : 0;
    if (digits == 0 || text.size < digits + 2)
        return 0;
    char hex[9] = {0};
    memcpy(hex, text.data + 2, digits);
    if (strspn(hex, "0123456789abcdefABCDEF") < digits)
        return 0;
    *ret_point = strtoul(hex, NULL, 16);
    return *ret_point <= 0x10ffff ? digits + 2 : 0;
}

size_t doc_string_step(Span body, bool has_escapes, Buf *out)
{
    char next = body.size > 1 ? body.data[1] : '\0';
    if (!has_escapes || body.data[0] != '\\') {
        if (body.data[0] != '\r' || next != '\n')
            buf_add_byte(out, body.data[0]);
        return 1;
    }
    const char *letter = next ? strchr(LETTERS, next) : NULL;
    if (letter) {
        buf_add_byte(out, MEANINGS[letter - LETTERS]);
        return 2;
    }
    size_t size = 1;
    while (size < body.size && body.data[size] && strchr(" \t\r\n", body.data[size]))
        size++;
    if (size > 1)
        return memchr(body.data, '\n', size) ? size : 0;

    uint32_t point = 0;
    uint32_t low = 0;
    size = read_point(body, &point);
    if (size == 6 && point >> 10 == 0xd800 >> 10 &&
        read_point((Span){body.data + 6, body.size - 6}, &low) == 6 && low >> 10 == 0xdc00 >> 10) {
        point = 0x10000 + ((point & 0x3ff) << 10) + (low & 0x3ff);
        size = 12;
    }
    if (size > 0)
        utf8_encode(out, point);
    return size;
}

char doc_escape_letter(char byte)
{
    const char *meaning = byte ? strchr(MEANINGS, byte) : NULL;
    return meaning ? LETTERS[meaning - MEANINGS] : '\0';
}
