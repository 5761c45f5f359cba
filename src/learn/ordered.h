/* Values by a string, in the order in which they were added. It starts as {0}. */
#pragma once
#include <stddef.h>

typedef struct {
    struct OrderedItem *items;
} Ordered;

/* NULL if there is none. */
void *ordered_get(const Ordered *map, const char *key);
/* Copies `key`, which must be new. `value` is not NULL. */
void ordered_add(Ordered *map, const char *key, void *value);
/* Removes a key, and returns its value or NULL. */
void *ordered_take(Ordered *map, const char *key);
size_t ordered_count(const Ordered *map);
/* Steps through the values, and ends with NULL. `*position` starts as NULL. */
void *ordered_next(const Ordered *map, void **position);
/* `free_value` may be NULL. */
void ordered_free(Ordered *map, void (*free_value)(void *));

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses. */
#define ORDERED_FOREACH(Type, item, map) \
    for (Type *at_##item = NULL, *(item); ((item) = ordered_next(map, (void **)&at_##item));)
/* NOLINTEND(bugprone-macro-parentheses) */
