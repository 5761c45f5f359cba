/* Reading the index of the shipped policies. This touches no file. */
#pragma once
#include "base/error.h"
#include "base/strlist.h"

enum {
    SHIPPED_TYPE_COUNT = 3
};

/* The kinds of package, as the index and shipped_index_pick() spell them. */
extern const char *const SHIPPED_TYPES[SHIPPED_TYPE_COUNT];

typedef struct {
    char *name; /* passes policy_name_is_valid() */
    char *summary;
    char *variant_of; /* the full policy, which then names the packages; or NULL */
    StrList packages[SHIPPED_TYPE_COUNT];
    char *note;        /* what `wrap` tells the user to do for it; or NULL */
    StrList host_keys; /* the variables and flags that name a host in place of the service's */
} ShippedEntry;

typedef struct {
    ShippedEntry *entries; /* sorted by name */
    size_t count;
} ShippedIndex;

/* Fills a zeroed `index`, which the caller frees either way. */
int shipped_index_parse(Span text, ShippedIndex *index, Error *err);
/* NULL if there is none of that name. */
const ShippedEntry *shipped_index_find(const ShippedIndex *index, const char *name);
/*
 * The full policy for a package, or NULL. `type` is npm, pypi or oci, and `package` has no version:
 * "@scope/name", a normalized PyPI name, or "ghcr.io/owner/name".
 */
const ShippedEntry *shipped_index_pick(const ShippedIndex *index, const char *type,
                                       const char *package);
void shipped_index_free(ShippedIndex *index);
