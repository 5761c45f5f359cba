/* Finding the known name that a mistyped one is closest to. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Starts as {.typed = word}. */
typedef struct {
    const char *typed;
    const char *name; /* the best so far, borrowed */
    size_t distance;
} Nearest;

void nearest_offer(Nearest *nearest, const char *name);
/* Whether the best so far is like enough to be what was meant. */
bool nearest_is_close(const Nearest *nearest);
