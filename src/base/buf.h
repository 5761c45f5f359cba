/* Byte ranges: a borrowed Span, and a growable Buf that also serves as a queue. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/cleanup.h"

/* Borrowed bytes. A NULL `data` means "absent". */
typedef struct {
    const char *data;
    size_t size;
} Span;

static inline Span span_of(const char *text)
{
    return (Span){text, text ? strlen(text) : 0};
}

static inline bool span_equal(Span a, Span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Starts as {0}. Once anything was added, a NUL follows the bytes. */
typedef struct {
    char *data;
    size_t size;
    char *memory;
    size_t capacity;
} Buf;

#define AUTO_BUF AUTO(buf_free)

/* Releases the memory and leaves an empty buffer. */
void buf_free(Buf *buf);
void buf_add(Buf *buf, const void *data, size_t size);
void buf_add_span(Buf *buf, Span span);
void buf_add_text(Buf *buf, const char *text);
void buf_add_byte(Buf *buf, int byte);
void buf_printf(Buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns room for `size` more bytes; buf_commit() then adds those that were filled. */
char *buf_reserve(Buf *buf, size_t size);
void buf_commit(Buf *buf, size_t size);
/* Drops bytes from the front. Emptying a large buffer gives its memory back. */
void buf_consume(Buf *buf, size_t size);
/* Drops all but the first `size` bytes. */
void buf_truncate(Buf *buf, size_t size);
/* Returns the bytes as the caller's own string and leaves the buffer empty. */
char *buf_take(Buf *buf);

static inline Span buf_span(const Buf *buf)
{
    return (Span){buf->data ?: "", buf->size};
}
