/* TOML 1.1. Numbers and dates are only delimited, since nothing here uses their values. */
#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clients/doc.h"

#define BARE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

typedef struct {
    Doc *doc;
    const char *text;
    size_t at;
    Error *err;
} TomlReader;

static int fail(const TomlReader *reader, const char *why)
{
    error_record(reader->err, -EBADMSG, "line %zu: %s", doc_line(reader->doc->text, reader->at),
                 why);
    return error_fix(reader->err, -EBADMSG, "Correct the TOML there.");
}

static int fail_limit(const TomlReader *reader)
{
    return error_set(reader->err, -E2BIG, "line %zu: more than %d values, or %d levels of them",
                     doc_line(reader->doc->text, reader->at), DOC_MAX_NODES, DOC_MAX_DEPTH);
}

static void skip_spaces(TomlReader *reader)
{
    reader->at += strspn(reader->text + reader->at, " \t");
}

static bool take(TomlReader *reader, const char *word)
{
    bool found = strncmp(reader->text + reader->at, word, strlen(word)) == 0;
    reader->at += found ? strlen(word) : 0;
    return found;
}

static int find_string_end(TomlReader *reader, bool may_be_long)
{
    const char quote[] = {reader->text[reader->at], '\0'};
    const char *three = quote[0] == '"' ? "\"\"\"" : "'''";
    bool is_long = may_be_long && take(reader, three);
    size_t start = reader->at;
    for (reader->at += !is_long; !take(reader, is_long ? three : quote); reader->at++) {
        const char *at = reader->text + reader->at;
        if (at[0] == '\\' && quote[0] == '"' && (at[1] == '"' || at[1] == '\\'))
            reader->at++;
        else if (at[0] == '\\' && quote[0] == '"' && at[1] == '/')
            return fail(reader, "a string has an unknown escape");
        else if (!at[0] || (!is_long && (at[0] == '\n' || at[0] == '\r'))) {
            reader->at = start;
            return fail(reader, "a string is not closed");
        }
    }
    for (int i = 0; is_long && i < 2; i++)
        take(reader, quote);
    return 0;
}

static int read_string(TomlReader *reader, bool may_be_long, Buf *out)
{
    DocNode string = {.value = reader->at};
    int r = find_string_end(reader, may_be_long);
    if (r < 0)
        return r;
    string.end = reader->at;
    bool has_escapes = false;
    for (Span rest = doc_string_body(reader->doc, &string, &has_escapes); rest.size > 0;) {
        size_t size = doc_string_step(rest, has_escapes, out);
        if (size == 0)
            return fail(reader, "a string has an unknown escape");
        rest = (Span){rest.data + size, rest.size - size};
    }
    return 0;
}

/* Reads one part of a key and finds or adds its node. Returns 1 if that is new. */
static int read_key_part(TomlReader *reader, DocNode *table, DocNode **ret_node)
{
    skip_spaces(reader);
    size_t start = reader->at;
    const char *at = reader->text + start;
    AUTO_BUF Buf key = {0};
    buf_add(&key, at, strspn(at, BARE));
    reader->at += key.size;
    if (key.size == 0) {
        int r = *at == '"' || *at == '\'' ? read_string(reader, false, &key)
                                          : fail(reader, "a key is missing");
        if (r < 0)
            return r;
    }
    DocNode *known = doc_find(table, buf_span(&key));
    DocNode *node = known ?: doc_add(reader->doc, table, buf_span(&key));
    if (!node)
        return fail_limit(reader);
    if (!known) {
        node->start = node->key_start = node->value = start;
        node->key_end = node->end = reader->at;
    }
    skip_spaces(reader);
    *ret_node = node;
    return !known;
}

static int read_value(TomlReader *reader, DocNode *node, int depth);

static int read_pair(TomlReader *reader, DocNode *table, bool is_line, int depth)
{
    size_t start = reader->at;
    for (;; depth++) {
        DocNode *node = NULL;
        int is_new =
            depth > DOC_MAX_DEPTH ? fail_limit(reader) : read_key_part(reader, table, &node);
        if (is_new < 0)
            return is_new;
        bool is_last = !take(reader, ".");
        if (!is_new && (is_last || node->form == DOC_WRITTEN || node->form == DOC_HEADED))
            return fail(reader, "a key is given twice");
        node->is_line = is_line;
        if (is_last) {
            node->start = start;
            if (!take(reader, "="))
                return fail(reader, "a key has no = after it");
            skip_spaces(reader);
            return read_value(reader, node, depth + 1);
        }
        node->kind = DOC_TABLE;
        node->form = DOC_DOTTED;
        table = node;
    }
}

static int read_item(TomlReader *reader, DocNode *array, int depth)
{
    DocNode *item = depth > DOC_MAX_DEPTH ? NULL : doc_add(reader->doc, array, (Span){0});
    if (!item)
        return fail_limit(reader);
    item->start = item->key_start = item->key_end = reader->at;
    return read_value(reader, item, depth + 1);
}

static int read_list(TomlReader *reader, DocNode *list, int depth)
{
    const char *close = list->kind == DOC_ARRAY ? "]" : "}";
    for (;;) {
        reader->at = doc_skip_blank(reader->doc, reader->at);
        if (take(reader, close))
            return 0;
        int r = list->kind == DOC_ARRAY ? read_item(reader, list, depth)
                                        : read_pair(reader, list, false, depth);
        if (r < 0)
            return r;
        reader->at = doc_skip_blank(reader->doc, reader->at);
        if (!take(reader, ","))
            return take(reader, close) ? 0 : fail(reader, "a comma or closing bracket is missing");
    }
}

static int read_other(TomlReader *reader, DocNode *node)
{
    const char *at = reader->text + reader->at;
    size_t size = strspn(at, BARE "+.:");
    /* A space may stand between a date and its time. */
    if (size == 10 && at[4] == '-' && at[10] == ' ' && at[11] >= '0' && at[11] <= '9')
        size = 11 + strspn(at + 11, BARE "+.:");
    buf_add(&node->text, at, size);
    reader->at += size;
    const char *word = node->text.data;
    if (size > 0 && (strchr("+-0123456789", *word) || !strcmp(word, "true") ||
                     !strcmp(word, "false") || !strcmp(word, "inf") || !strcmp(word, "nan")))
        return 0;
    return fail(reader, "a value is missing, or lacks its straight quotes");
}

static int read_value(TomlReader *reader, DocNode *node, int depth)
{
    node->value = reader->at;
    char first = reader->text[reader->at];
    int r = 0;
    if (first == '"' || first == '\'') {
        node->kind = DOC_STRING;
        r = read_string(reader, true, &node->text);
    } else if (take(reader, "[") || take(reader, "{")) {
        node->kind = first == '[' ? DOC_ARRAY : DOC_TABLE;
        r = read_list(reader, node, depth);
    } else {
        r = read_other(reader, node);
    }
    node->end = reader->at;
    return r;
}

/* Returns the depth of the table that it opens. */
static int read_header(TomlReader *reader, DocNode **ret_table)
{
    size_t start = reader->at;
    bool is_array = take(reader, "[[") || !take(reader, "[");
    DocNode *node = reader->doc->root;
    int depth = 0;
    int is_new = 0;
    do {
        if (node->kind == DOC_ARRAY)
            node = node->items[node->count - 1];
        is_new = ++depth > DOC_MAX_DEPTH ? fail_limit(reader) : read_key_part(reader, node, &node);
        if (is_new < 0)
            return is_new;
        if (is_new) {
            node->kind = DOC_TABLE;
            node->form = DOC_IMPLIED;
        }
        if (node->form == DOC_WRITTEN)
            return fail(reader, "a key is given twice");
    } while (take(reader, "."));
    if (!take(reader, is_array ? "]]" : "]"))
        return fail(reader, "a table's name is not closed");
    if (is_array ? !is_new && node->kind != DOC_ARRAY : node->form != DOC_IMPLIED)
        return fail(reader, "a table is given twice");
    if (is_array) {
        node->kind = DOC_ARRAY;
        node->form = DOC_HEADED;
        node = doc_add(reader->doc, node, (Span){0});
        if (!node)
            return fail_limit(reader);
    }
    node->kind = DOC_TABLE;
    node->form = DOC_HEADED;
    node->start = node->value = start;
    node->end = reader->at;
    *ret_table = node;
    return depth;
}

int doc_read_toml(Doc *doc, Error *err)
{
    doc->is_toml = true;
    DocNode *table = doc->root = NEW(DocNode);
    table->kind = DOC_TABLE;
    TomlReader reader = {.doc = doc, .text = doc->text.data, .err = err};
    for (size_t at = 0, size = 0; at < doc->text.size; at += size) {
        uint32_t point = 0;
        size = utf8_decode((Span){reader.text + at, doc->text.size - at}, &point);
        if (size == 0 || point == 0) {
            error_record(err, -EBADMSG, "line %zu: the file is not text in UTF-8",
                         doc_line(doc->text, at));
            return error_fix(err, -EBADMSG, "Save the file as UTF-8.");
        }
    }
    take(&reader, "\xef\xbb\xbf");
    for (int depth = 0; (reader.at = doc_skip_blank(doc, reader.at)) < doc->text.size;) {
        int r = reader.text[reader.at] == '[' ? (depth = read_header(&reader, &table))
                                              : read_pair(&reader, table, true, depth);
        if (r < 0)
            return r;
        skip_spaces(&reader);
        reader.at = doc_skip_comment(doc, reader.at);
        if (reader.at < doc->text.size && !take(&reader, "\n") && !take(&reader, "\r\n"))
            return fail(&reader, "the line should end here");
    }
    return 0;
}
