/* Finding the known name that a mistyped one is closest to. */
#pragma once
#include <stddef.h>

/* Starts as {.typed = word}. */
typedef struct {
    const char *typed;
    const char *name; /* the best so far, borrowed */
    size_t distance;
} Nearest;

void nearest_offer(Nearest *nearest, const char *name);
