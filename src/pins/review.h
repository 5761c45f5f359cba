/* What `tools` and `prepare` do about one server's held definitions, once it has been listed. */
#pragma once
#include "pins/held.h"

typedef enum {
    REVIEW_SHOW,
    REVIEW_ASK, /* on the terminal; without one they stay held */
    REVIEW_ACCEPT,
} ReviewMode;

/* Writes their diffs to `fd`, the rejected ones too, and says on stderr what became of them. */
int review_held(const char *lock, ReviewMode mode, int fd, Error *err);
/* Its first and last step. */
int review_show(const HeldList *list, int fd, Error *err);
int review_accept(const HeldList *list, Error *err);
