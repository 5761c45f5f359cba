/* Reading a record line by line, also while it grows. */
#pragma once
#include <sys/types.h>

#include "base/error.h"

/* Starts as {.fd = fd}, which stays the caller's. */
typedef struct {
    int fd;
    off_t offset; /* of the first byte in `pending` */
    Buf pending;
    size_t lent; /* the bytes of `pending` that the last line took */
    bool cut;    /* at the end, there were bytes without a line end */
} RecordLines;

#define AUTO_RECORD_LINES AUTO(record_lines_free)

/*
 * Returns 1 and lends the next whole line, without its line end, until the next call. Returns 0 at
 * the end, after which a further call finds whatever has been added.
 */
int record_lines_next(RecordLines *lines, Span *ret_line, Error *err);
void record_lines_free(RecordLines *lines);

/* Returns a line's object; -ENOTSUP if it is of a newer version, -EBADMSG if it is no record. */
int line_parse(Span line, Span *ret_entry, Error *err);
