/* Cutting a byte stream into lines, in linear time and bounded memory. */
#pragma once
#include "base/buf.h"

typedef struct {
    /* A line without its LF or CRLF. `unfinished` is for a last line that had neither. */
    void (*on_line)(void *context, Span line, bool unfinished);
    /* The next piece of a line past the limit, from its first byte on. */
    void (*on_excess)(void *context, Span piece, bool is_last);
} LineEvents;

/* Starts as {.max_bytes, .events, .context}. */
typedef struct {
    size_t max_bytes;
    const LineEvents *events;
    void *context;
    Buf held;
    bool skipping;
} Lines;

void lines_feed(Lines *lines, Span bytes);
/* The stream has ended. */
void lines_end(Lines *lines);
/* Whether a line has begun and not ended. */
bool lines_midway(const Lines *lines);
void lines_free(Lines *lines);

/* Cuts the first whole line from `*lines`, without its LF. */
bool lines_next(Span *lines, Span *ret_line);
/* Drops leading white space, and the byte order mark with which .NET starts its output. */
Span lines_without_lead(Span line);
