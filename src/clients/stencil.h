/*
 * Text with holes where tokens stood: a JSON list of strings and of {"token": NAME}. Where a token
 * was written with escapes, its "shape" says where they were and of what form, but not for what.
 */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "base/strlist.h"

/* Appends the pieces of `text`. `tokens` holds pairs of a name in the store and a value. */
void stencil_add(json_t *stencil, Span text, bool has_escapes, const StrList *tokens);
/* A new stencil of a decoded value. */
json_t *stencil_of(const char *value, const StrList *tokens);
/* Appends the text. A token that is not among `tokens` is read from the store and added. */
int stencil_fill(const json_t *stencil, StrList *tokens, Buf *out, Error *err);
/* Appends one token likewise. */
int stencil_token(const char *name, StrList *tokens, Buf *out, Error *err);
