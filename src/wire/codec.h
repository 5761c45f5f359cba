/*
 * The fields of a message between our processes: integers in the machine's own order, and byte
 * strings after a 32-bit length.
 */
#pragma once
#include <stdint.h>

#include "base/buf.h"
#include "base/strlist.h"

void put_u32(Buf *out, uint32_t value);
void put_u64(Buf *out, uint64_t value);
void put_bytes(Buf *out, Span bytes);
/* NULL is written as "". */
void put_string(Buf *out, const char *text);
void put_strlist(Buf *out, const StrList *list);

/*
 * The one way into a message. A read that does not fit marks the reader as failed and gives zero
 * or empty, as do all later reads. So read every field, then ask reader_finish(), and act on none
 * before that.
 */
typedef struct {
    Span rest;
    bool failed;
} Reader;

static inline Reader reader_of(Span bytes)
{
    return (Reader){.rest = bytes};
}

uint32_t reader_u32(Reader *reader);
uint64_t reader_u64(Reader *reader);
/* A 32-bit value that must be less than `limit`: an enum, a flag or a count. */
uint32_t reader_below(Reader *reader, uint32_t limit);
/* The next `size` bytes, borrowed. */
Span reader_raw(Reader *reader, size_t size);
/* Copies the next `size` bytes, or zeroes. */
void reader_copy(Reader *reader, void *ret_data, size_t size);
/* A byte string, borrowed. */
Span reader_bytes(Reader *reader, size_t max_size);
/* The caller's own copy of a byte string that must hold no NUL. Never NULL. */
char *reader_string(Reader *reader, size_t max_size);
/* Adds to `list`. */
void reader_strlist(Reader *reader, uint32_t max_count, size_t max_size, StrList *list);
/* Returns 0 if every read fitted and nothing is left over, else -EBADMSG. */
int reader_finish(const Reader *reader) __attribute__((warn_unused_result));
