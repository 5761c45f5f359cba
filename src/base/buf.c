#include "base/buf.h"

#include <assert.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include "base/alloc.h"

enum {
    KEPT_WHEN_EMPTY_BYTES = 512 * 1024
};

void buf_free(Buf *buf)
{
    free(buf->memory);
    *buf = (Buf){0};
}

char *buf_reserve(Buf *buf, size_t size)
{
    assert(size < SIZE_MAX / 4 && buf->size < SIZE_MAX / 4);
    size_t needed = buf->size + size + 1;
    size_t consumed = buf->memory ? (size_t)(buf->data - buf->memory) : 0;
    if (buf->memory && consumed + needed <= buf->capacity)
        return buf->data + buf->size;

    if (consumed > 0)
        memmove(buf->memory, buf->data, buf->size);
    /* The slack keeps a queue from moving its bytes at every addition. */
    if (!buf->memory || needed + buf->size / 4 > buf->capacity) {
        buf->capacity = needed + buf->size / 2 + 64;
        buf->memory = xreallocarray(buf->memory, buf->capacity, 1);
    }
    buf->data = buf->memory;
    buf->data[buf->size] = '\0';
    return buf->data + buf->size;
}

void buf_commit(Buf *buf, size_t size)
{
    buf->size += size;
    buf->data[buf->size] = '\0';
}

void buf_add(Buf *buf, const void *data, size_t size)
{
    char *room = buf_reserve(buf, size);
    if (size > 0)
        memcpy(room, data, size);
    buf_commit(buf, size);
}

void buf_add_span(Buf *buf, Span span)
{
    buf_add(buf, span.data, span.size);
}

void buf_add_text(Buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_byte(Buf *buf, int byte)
{
    *buf_reserve(buf, 1) = (char)byte;
    buf_commit(buf, 1);
}

void buf_printf(Buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    assert(size >= 0);

    char *room = buf_reserve(buf, (size_t)size);
    va_start(arguments, format);
    vsnprintf(room, (size_t)size + 1, format, arguments);
    va_end(arguments);
    buf_commit(buf, (size_t)size);
}

void buf_consume(Buf *buf, size_t size)
{
    assert(size <= buf->size);
    if (size == 0)
        return;
    buf->data += size;
    buf->size -= size;
    if (buf->size > 0)
        return;
    if (buf->capacity > KEPT_WHEN_EMPTY_BYTES) {
        buf_free(buf);
        return;
    }
    buf->data = buf->memory;
    buf->data[0] = '\0';
}

void buf_truncate(Buf *buf, size_t size)
{
    if (size >= buf->size)
        return;
    buf->size = size;
    buf->data[size] = '\0';
}

char *buf_take(Buf *buf)
{
    buf_reserve(buf, 0);
    char *text = memmove(buf->memory, buf->data, buf->size + 1);
    *buf = (Buf){0};
    return text;
}
