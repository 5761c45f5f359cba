/* Reading the index of the shipped policies. This touches no file. */
#pragma once
#include "base/error.h"
#include "base/strlist.h"

enum {
    SHIPPED_TYPE_COUNT = 3
};

/* The kinds of package, as the index and shipped_for_package() spell them. */
extern const char *const SHIPPED_TYPES[SHIPPED_TYPE_COUNT];

typedef struct {
    char *name; /* passes policy_name_is_valid() */
    char *summary;
    char *variant_of; /* the full policy, which then names the packages; or NULL */
    StrList packages[SHIPPED_TYPE_COUNT];
} ShippedEntry;

typedef struct {
    ShippedEntry *entries; /* sorted by name */
    size_t count;
} ShippedIndex;

/* Fills a zeroed `index`, which the caller frees either way. */
int shipped_index_parse(Span text, ShippedIndex *index, Error *err);
/* NULL if there is none of that name. */
const ShippedEntry *shipped_index_find(const ShippedIndex *index, const char *name);
void shipped_index_free(ShippedIndex *index);
