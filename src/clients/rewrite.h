/*
 * Changing entries of a config in place, with its comments and layout, and taking that back. What
 * is kept for the way back holds no token, only its name in the secret store.
 */
#pragma once
#include "clients/config.h"

typedef struct {
    size_t entry;        /* its index in the config */
    StrList command;     /* in place of the entry's; its own words stand at the end */
    StrList dropped_env; /* names of the variables that leave it */
    StrList added_env;   /* NAME=VALUE, where the value holds the client's variables and no token */
    /* Pairs of a name in the secret store and a value that stands in the entry and leaves it. */
    StrList tokens;
} Rewrite;

/*
 * Appends the diff for a terminal, with no token in it. It ends with a warning for each moved token
 * that would still stand in the file or in a backup.
 */
int rewrite_show(const ClientConfig *config, const Rewrite *rewrites, size_t count, Buf *out,
                 Error *err);
/*
 * Notes the way back and replaces the file, all at once. The tokens are in the store by now. If the
 * client has saved the file since it was read, those edits stay; if it changed one of these
 * entries, nothing is written.
 */
int rewrite_apply(const ClientConfig *config, const Rewrite *rewrites, size_t count, Error *err);
void rewrite_free(Rewrite *rewrite);
