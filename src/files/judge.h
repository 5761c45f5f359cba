/* What bars a path in this session: the rules, applied to every name that the path is known by. */
#pragma once
#include "files/rules.h"
#include "files/shares.h"

/* A special name that is a link, such as a git hook that points at a script. Paths are folded. */
typedef struct {
    char *real;     /* where it leads */
    char *spelling; /* the special name */
    size_t beneath; /* how much of that lies beneath its grant */
    Bars bars;      /* on that */
} Alias;

typedef struct {
    const Shares *shares;
    StrList private_paths; /* folded */
    StrList pins;          /* folded; these and their parents stay where they are */
    Alias *aliases;
    size_t alias_count;
} Judge;

/* `shares` must be complete, and outlive the judge. */
void judge_init(Judge *judge, const Shares *shares, const StrList *private_paths);
void judge_free(Judge *judge);
/*
 * Searches the top levels of each grant for aliases. Returns -E2BIG if a limit cut that short.
 * After any other failure, nothing in a grant may be judged until a search has succeeded.
 */
int judge_find_aliases(Judge *judge);
void judge_forget_aliases(Judge *judge);
/* If `spot` lies where `alias` leads, returns the caller's own spelling of it, else NULL. */
char *alias_spelling(const Alias *alias, const Spot *spot, const char *folded, size_t *ret_beneath);

Bars judge_spot(const Judge *judge, const Spot *spot);
/* Whether a spot with these bars is absent. A hidden folder on the way to a grant is not. */
bool judge_hides(const Judge *judge, const Spot *spot, Bars bars);
/* How many components of `spot` lie beneath the share that governs it. */
size_t spot_beneath(const Spot *spot);
