/* Explanations of what was denied or ran out: for the user once, and for the calls that fail. */
#pragma once
#include "monitor/console.h"

enum {
    HINTS_MAX_SHOWN = 100,
    HINTS_MAX_PER_CALL = 5,
};

typedef struct Hints Hints;

Hints *hints_new(Console *console);
/* Takes NULL. */
void hints_free(Hints *hints);

/* `last_call` is the number of the latest call to have begun. */
void hints_add(Hints *hints, const Error *hint, uint64_t last_call);
/* Appends the latest that were added since `call` began. */
void hints_since(const Hints *hints, uint64_t call, Buf *out);
