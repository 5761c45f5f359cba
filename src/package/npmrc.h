/* npm's settings, as lists of KEY=VALUE. The items of an array are joined by line ends. */
#pragma once
#include "base/buf.h"
#include "base/strlist.h"

enum {
    NPMRC_MAX_BYTES = 4 * 1024 * 1024,
    NPMRC_MAX_SETTINGS = 4096,
};

/* Adds those settings of an .npmrc that `settings` lacks, with ${NAME} from our environment. */
void npmrc_add_text(StrList *settings, Span text);
/* The same for the npm_config_* variables among `variables`, which ends in NULL. */
void npmrc_add_variables(StrList *settings, char *const *variables);
/* Appends one line that npm reads back as this setting. */
void npmrc_write(Buf *out, const char *key, const char *value);
