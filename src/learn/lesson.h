/*
 * From records to a proposed policy. The proposal allows what was used, and never more than the
 * policy in the `start` that it began with. Memory does not grow with the number of lines.
 */
#pragma once
#include "audit/entry.h"

typedef struct Lesson Lesson;

/* Fails unless `start` is a record's first entry, with a policy that can be read. */
int lesson_new(const Entry *start, Lesson **ret_lesson, Error *err);
/* Takes NULL. */
void lesson_free(Lesson *lesson);

static inline void lesson_cleanup(Lesson **lesson)
{
    lesson_free(*lesson);
}
#define AUTO_LESSON AUTO(lesson_cleanup)

/* Takes each entry of each record in turn. Any may hold anything. */
void lesson_feed(Lesson *lesson, const Entry *entry);
/* Adds a sentence, which may hold any bytes, to the warnings at the top of the proposal. */
void lesson_warn(Lesson *lesson, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * Reads the policy file that the `start` names, if any, for what records leave out. A failure is a
 * warning. It must be called at most once, and not for a record that was changed.
 */
void lesson_read_policy_file(Lesson *lesson);

/* Both are safe for a terminal. */
typedef struct {
    Buf text; /* the policy file */
    Buf json; /* one line, as docs/learn.md describes it */
} Proposal;

#define AUTO_PROPOSAL AUTO(proposal_free)

/*
 * Ends the lesson. It looks at the granted folders as they are now, and changes nothing. `source`
 * says what was read. Fills a zeroed `proposal`, which the caller frees either way. Fails if the
 * text would be no policy file.
 */
int lesson_propose(Lesson *lesson, const char *source, Proposal *proposal, Error *err);
void proposal_free(Proposal *proposal);
