/* Moved tokens in a config's comments, where "[stored as NAME]" takes their place. */
#pragma once
#include <jansson.h>

#include "clients/config.h"

/*
 * Both change `config` in memory. What they cannot change safely stays as it is. `tokens` holds
 * pairs of a name in the store and a value, and `names` is a JSON array.
 */

/* Appends the name of each token that has left a comment. */
void comments_hide(ClientConfig *config, size_t entry, const StrList *tokens, json_t *names);
/* Puts back the tokens of `names` alone, so that no text can ask for another. */
void comments_reveal(ClientConfig *config, size_t entry, const json_t *names, StrList *tokens);
