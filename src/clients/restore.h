/* Taking wrapped entries back to what they were, with whatever was edited since. */
#pragma once
#include "clients/config.h"

typedef struct {
    size_t entry;    /* its index in the config */
    char *problem;   /* why it stays wrapped; else NULL */
    char *fix;       /* for that; may be empty */
    StrList remarks; /* sentences for people */
} Restoration;

typedef struct {
    Restoration *items; /* one for each wrapped entry that was asked for */
    size_t count;
    Buf diff;       /* for a terminal, with no token in it */
    StrList tokens; /* pairs of a name in the store and its value, so that each is read once */
} RestorePlan;

/* Fills a zeroed `plan`, which the caller frees either way. No `names` means all. Writes nothing.
 */
int restore_plan(const ClientConfig *config, const StrList *names, RestorePlan *plan, Error *err);
/* Restores those without a problem, with the care of rewrite_apply(). */
int restore_apply(const ClientConfig *config, RestorePlan *plan, Error *err);
/* How many have no problem. */
size_t restore_plan_count(const RestorePlan *plan);
void restore_plan_free(RestorePlan *plan);
