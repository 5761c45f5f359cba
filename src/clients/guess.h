/* What a wrapped entry would be bare, as far as its options and its policy tell. */
#pragma once
#include "clients/config.h"

/* Starts as {0}. */
typedef struct {
    StrList command;
    StrList env;     /* NAME=VALUE, to be added to the entry's */
    StrList remarks; /* sentences on what could not be put back */
} Bare;

/* For an entry without a note. `tokens` is as for stencil_fill(). */
int guess_bare(const ClientEntry *entry, StrList *tokens, Bare *bare, Error *err);
/* Puts the values of the entry's secrets in place of their placeholders in `words`. */
int guess_placeholders(const ClientEntry *entry, StrList *tokens, StrList *words, Error *err);
void bare_free(Bare *bare);
