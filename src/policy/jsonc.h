/* JSON with comments and trailing commas, as editors write it. */
#pragma once
#include "base/error.h"

/*
 * Copies `text` into the empty `json` with comments and trailing commas turned to spaces, so that
 * every line keeps its number, and returns the value in it as jspan_check() does. A repeated key is
 * an error. Errors begin with "line N".
 */
int jsonc_read(Span text, Buf *json, Span *ret_value, Error *err);
/* Only turns those to spaces, in place. */
void jsonc_blank(char *text);
/* The caller's own text of a value in it: a string's content, or else its spelling. */
char *jsonc_text(Span value);
/* Accepts a file's "version" if it is absent or from 1 to `newest`. */
int jsonc_check_version(Span value, int newest, Error *err);
