/* The rules that are learned for one tool, or for the whole session. */
#pragma once
#include "learn/pattern.h"

enum {
    RULESET_MAX_RULES = 128, /* after which a host's further paths are not listed */
    RULESET_MAX_SAMPLES = 8,
    /* Of all sets together, which leaves room for the rest within a policy file's limits. */
    LEARN_MAX_RULES = 1024,
    LEARN_MAX_RULE_BYTES = 192 * 1024,
};

/* A request that a rule was made for. */
typedef struct {
    NetRequest request; /* owns its strings */
    StrList arguments;
} RuleSample;

typedef struct {
    char *text;
    NetRule *parsed;
    Marks marks;
    bool is_needed;  /* it stands for more than its samples */
    bool is_dropped; /* other rules do its work */
    RuleSample *samples;
    size_t sample_count;
} LearnedRule;

/* What the sets have taken together. */
typedef struct {
    size_t rules;
    size_t bytes;
    size_t left_out;
} RuleBudget;

/* Starts as {0}. */
typedef struct {
    Ordered rules; /* of LearnedRule, by its shape */
    StrList named; /* the arguments in them */
} RuleSet;

/* Adds the rule for a request that `source->outer` allowed. */
void ruleset_learn(RuleSet *set, const PatternSource *source, Marks marks, RuleBudget *budget);
/* Adds a rule as it is. */
void ruleset_keep(RuleSet *set, const char *text, Marks marks, RuleBudget *budget);
/* Drops each rule whose requests another allows too, as when a value matched only by chance. */
void ruleset_prune(RuleSet *set);
void ruleset_free(RuleSet *set);
