/*
 * From one request to a rule, with {argument} where the request spells one out.
 *
 * The rule is made inside the one that allowed the request: what that one spells out is copied,
 * and only what it leaves free is filled in. So it never allows more, whatever the arguments.
 */
#pragma once
#include "learn/marks.h"
#include "learn/ordered.h"
#include "policy/rule.h"

typedef struct {
    const NetRequest *request;
    const char *outer;        /* the text of a rule that allows the request; NULL for none */
    const StrList *arguments; /* NAME=VALUE; NULL outside a call */
    const Ordered *known_ids; /* those of earlier results; may be NULL */
    bool follows_reply;       /* an earlier request of the same call could have returned ids */
    bool is_redacted;
} PatternSource;

typedef struct {
    char *text;  /* a rule that parses, and allows the request */
    char *shape; /* the same, with * for each id that may have come from a reply */
    size_t argument_count;
    Marks marks;
} Pattern;

#define AUTO_PATTERN AUTO(pattern_free)

/* Without an outer rule, `text` is NULL if no rule can name the host. */
Pattern pattern_make(const PatternSource *source);
void pattern_free(Pattern *pattern);
/* The caller's own text of `outer`, narrowed to the request's method, scheme and host alone. */
char *pattern_keep_target(const NetRequest *request, const char *outer);
/* The caller's own rule for all requests to that scheme and host. */
char *pattern_whole_host(const NetRequest *request);
/* Whether it looks like an id: four or more digits, or eight or more such with hex and dashes. */
bool pattern_is_id(Span word);
