/* A JSON or TOML text as a tree that knows where each of its parts stands. */
#pragma once
#include "base/error.h"

enum {
    DOC_MAX_DEPTH = 128,
    DOC_MAX_NODES = 200 * 1000,
};

typedef enum {
    DOC_OTHER, /* a number, a truth value, a date or null */
    DOC_STRING,
    DOC_ARRAY,
    DOC_TABLE,
} DocKind;

typedef enum {
    DOC_WRITTEN, /* as a value: a table or array is then in brackets */
    DOC_HEADED,  /* by [a] or [[a]] */
    DOC_DOTTED,  /* by a.b = 1 */
    DOC_IMPLIED, /* by [a.b] */
} DocForm;

typedef struct DocNode {
    DocKind kind;
    DocForm form;
    bool is_line;  /* a TOML key outside any brackets */
    bool repeated; /* in JSON, another member has its key */
    Buf key;       /* decoded */
    Buf text;      /* a string's content, or the spelling of a DOC_OTHER */
    /* Offsets: of all of a dotted key, of its last part and that part's end, and of the value. */
    size_t start, key_start, key_end, value, end;
    struct DocNode **items;
    size_t count;
    void *by_key;
} DocNode;

typedef struct {
    Span text; /* borrowed; a NUL follows it */
    bool is_toml;
    DocNode *root;
    size_t nodes;
} Doc;

/*
 * These fill a `doc` that has only its text, and which the caller frees either way. Errors begin
 * with "line N" and quote nothing. Of JSON, only members with one of the `keys` are kept, at the
 * top and in each of "projects".
 */
int doc_read_json(Doc *doc, const char *const *keys, Error *err);
int doc_read_toml(Doc *doc, Error *err);
void doc_free(Doc *doc);

/* Adds an item to `parent`, or with a `key` a member. Returns NULL past DOC_MAX_NODES. */
DocNode *doc_add(Doc *doc, DocNode *parent, Span key);
/* These take NULL, and return it if there is no such member. */
DocNode *doc_find(const DocNode *table, Span key);
DocNode *doc_member(const DocNode *table, const char *key);

size_t doc_line(Span text, size_t offset);
/* Where the comment that starts at `offset` ends; `offset` if none does. */
size_t doc_skip_comment(const Doc *doc, size_t offset);
/* Skips white space, line ends and comments. */
size_t doc_skip_blank(const Doc *doc, size_t offset);
/* What stands between a string's quotes. */
Span doc_string_body(const Doc *doc, const DocNode *string, bool *ret_has_escapes);
/*
 * Appends what the first byte or escape of a string's body stands for, which may be nothing.
 * Returns its length, or 0 for a bad escape.
 */
size_t doc_string_step(Span body, bool has_escapes, Buf *out);
/* The letter that stands for `byte` after a backslash, or 0. */
char doc_escape_letter(char byte);
