/* The names of an archive's entries. */
#pragma once
#include "base/error.h"

/* Takes the next name between slashes off `*path`. False if there is none. */
bool unpack_name_next(Span *path, Span *ret_name);
/* Refuses a path that is absolute, too long, or has ".." or a NUL. */
int unpack_name_check(Span path, Error *err);
/*
 * Checks `path`, and appends it without its first `strip` names and without "." or spare slashes.
 * As for tar and npm, a "." counts among the first names.
 */
int unpack_name_clean(const char *path, unsigned strip, Buf *out, Error *err);
/* Splits a clean path before its last name. */
Span unpack_name_split(const char *path, const char **ret_name);
