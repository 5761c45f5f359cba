/*
 * The policies that come with fourwalls, from policies/ in the source. Each is an ordinary policy
 * file with a `command`. Their index says which packages each is for.
 */
#pragma once
#include "base/error.h"
#include "base/strlist.h"
#include "policy/shipped_index.h"

/* The caller's own path of their folder. */
int shipped_folder(char **ret_path, Error *err);
/* Fills a zeroed `index`, which the caller frees either way. */
int shipped_load_index(ShippedIndex *index, Error *err);
/* The caller's own path of the one with this name. -ENOENT if there is none. */
int shipped_path(const char *name, char **ret_path, Error *err);
/* Adds every name, sorted. */
int shipped_list(StrList *names, Error *err);
