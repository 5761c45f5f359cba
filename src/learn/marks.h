/* What a reader of the proposal should know about one of its lines. */
#pragma once
#include "base/endpoint.h"

typedef enum {
    MARK_DENIED,
    MARK_FORBIDDEN,
    MARK_OUTSIDE,
    MARK_PRIVATE,
    MARK_METADATA,
    MARK_RAW,
    MARK_CREDENTIAL,
    MARK_OBEYED,
    MARK_DROP_SITE,
    MARK_HOST_FROM_ARGUMENT,
    MARK_DELETE,
    MARK_UNNAMED_WRITE,
    MARK_REPLY_ID,
    MARK_OVERLAP,
    MARK_AMBIGUOUS,
    MARK_UNREADABLE,
    MARK_WHOLE_HOST,
    MARK_TOO_MANY,
    MARK_AS_BEFORE,
    MARK_UNUSED,
    MARK_MUST_EXIST,
    MARK_SHIELDS,
    MARK_GONE,
    MARK_COPIED,
    MARK_MOUNTED,
    MARK_NO_VALUE,
    MARK_NO_COMMAND,
    MARK_NO_HOST,
    MARK_COUNT,
} Mark;

typedef uint32_t Marks;

#define MARK_BIT(mark) ((Marks)1 << (mark))

typedef struct {
    const char *kind; /* "denied", "outside", "danger", "check", "note" or "todo" */
    const char *name; /* for --json */
    const char *why;
} MarkText;

const MarkText *mark_text(Mark mark);
/* What is dangerous about a host, which is as in an Endpoint. It looks up nothing. */
Marks marks_of_host(const char *host);
/* The same for an absolute, normal path. */
Marks marks_of_path(const char *path);
