/* Tokens that were moved, and still stand somewhere. */
#pragma once
#include "clients/config.h"

enum {
    /* A shorter password, such as "postgres", may be a mere word where it is not a value. */
    TOKEN_DISTINCT_BYTES = 12
};

/*
 * Adds a sentence for each that is in the text of `after`, or in a backup that an editor or the
 * client has made of it. `tokens` holds pairs of a name and a value.
 */
void leftovers_find(const ClientConfig *after, const StrList *tokens, StrList *lines);
