/* What a lesson has gathered. Private to this folder. */
#pragma once
#include "learn/baseline.h"
#include "learn/folders.h"
#include "learn/lesson.h"
#include "learn/original.h"
#include "learn/ruleset.h"

enum {
    LEARN_MAX_TOOLS = 512,
    LEARN_MAX_DENIALS = 100,
    LEARN_MAX_HOSTS = 16, /* that are offered for a secret without one */
    LEARN_MAX_WARNINGS = 100,
    LEARN_MAX_OPEN = 4096, /* calls, and likewise requests */
};

/* A tool that was called; or, without a name, all that is outside tool calls. */
typedef struct {
    char *name;
    const BaseTool *base; /* NULL without a name */
    RuleSet allow;
    StrList secrets;
} Actor;

typedef struct {
    Actor *actor;
    StrList arguments; /* NAME=VALUE, of those that a rule can name */
    bool is_unreadable;
    bool has_sent;
} OpenCall;

/* A line that would allow what was denied; or, with MARK_FORBIDDEN, words for it. */
typedef struct {
    const Actor *actor;
    const char *key; /* of the list that it belongs to: "allow", "read", "write" or "tools" */
    char *text;
    Marks marks;
} Denial;

struct Lesson {
    Baseline base;
    Original original;
    Actor outside;
    Ordered tools; /* of Actor */
    RuleBudget budget;
    Ordered secret_hosts; /* of a StrList, by the secret's name */
    StrList tried_hosts;
    StrList permits; /* that were needed */
    Folders folders;
    Ordered denials; /* of Denial */
    StrList warnings;
    size_t unlisted_denials;
    size_t unexplained;   /* allowed requests that the baseline does not allow */
    size_t unnamed_calls; /* of tools that the proposal cannot name */

    /* Of the record that is being read. */
    Ordered calls;     /* of OpenCall, by number */
    Ordered upgrades;  /* of what requests.c keeps until a request ends, by `seq` */
    Ordered known_ids; /* in results */
};

void lesson_take_call(Lesson *lesson, const Entry *entry);
void lesson_take_result(Lesson *lesson, const Entry *entry);
/* The tool call, or the read of a resource or prompt, that has this number; or NULL. */
OpenCall *lesson_find_call(const Lesson *lesson, Span number);
void lesson_forget_calls(Lesson *lesson);

void lesson_take_request(Lesson *lesson, const Entry *entry);
void lesson_take_request_end(Lesson *lesson, const Entry *entry);
void lesson_forget_requests(Lesson *lesson);

void lesson_add_denial(Lesson *lesson, const Actor *actor, const char *key, const char *text,
                       Marks marks);
