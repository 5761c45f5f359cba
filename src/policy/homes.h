/*
 * The XDG folders as options. A client passes its servers few variables, so an entry has to say
 * where the user's shell keeps the secret store, the policies and the cache.
 */
#pragma once
#include "policy/arguments.h"

/* For a Syntax. */
/* clang-format off */
#define HOMES_FLAGS \
    {"config-home", "In place of XDG_CONFIG_HOME", "DIR"}, \
    {"state-home", "In place of XDG_STATE_HOME", "DIR"}, \
    {"cache-home", "In place of XDG_CACHE_HOME", "DIR"}
/* clang-format on */

/* Sets the variables whose flags were given. */
int homes_apply(const Arguments *arguments, Error *err);
/* Adds the flags for those of our own folders that are not at their usual place. */
int homes_add_options(StrList *options, Error *err);
