/*
 * Allocation that cannot fail: a process that runs out of memory exits, which ends its session.
 * Callers bound every size that comes from outside before they allocate.
 */
#pragma once
#include <stddef.h>

#include "base/cleanup.h"

/* Zeroed memory for `count` elements. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *pointer, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t size) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

#define NEW(Type) ((Type *)xcalloc(1, sizeof(Type)))

/* Grows `array` by one element, for short lists, and evaluates to a pointer to it. */
#define ARRAY_PUSH(array, count) \
    ({ \
        (array) = xreallocarray((array), (count) + 1, sizeof(*(array))); \
        __builtin_memset(&(array)[count], 0, sizeof(*(array))); \
        &(array)[(count)++]; \
    })
