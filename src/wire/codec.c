#include "wire/codec.h"

#include <assert.h>
#include <errno.h>

#include "base/alloc.h"

void put_u32(Buf *out, uint32_t value)
{
    buf_add(out, &value, sizeof(value));
}

void put_u64(Buf *out, uint64_t value)
{
    buf_add(out, &value, sizeof(value));
}

void put_bytes(Buf *out, Span bytes)
{
    assert(bytes.size <= UINT32_MAX);
    put_u32(out, (uint32_t)bytes.size);
    buf_add_span(out, bytes);
}

void put_string(Buf *out, const char *text)
{
    put_bytes(out, span_of(text));
}

void put_strlist(Buf *out, const StrList *list)
{
    put_u32(out, (uint32_t)list->count);
    STRLIST_FOREACH (item, list)
        put_string(out, item);
}

Span reader_raw(Reader *reader, size_t size)
{
    reader->failed |= size > reader->rest.size;
    if (reader->failed || size == 0)
        return span_of("");
    Span taken = {reader->rest.data, size};
    reader->rest.data += size;
    reader->rest.size -= size;
    return taken;
}

void reader_copy(Reader *reader, void *ret_data, size_t size)
{
    Span taken = reader_raw(reader, size);
    if (reader->failed)
        memset(ret_data, 0, size);
    else
        memcpy(ret_data, taken.data, size);
}

uint32_t reader_u32(Reader *reader)
{
    uint32_t value;
    reader_copy(reader, &value, sizeof(value));
    return value;
}

uint64_t reader_u64(Reader *reader)
{
    uint64_t value;
    reader_copy(reader, &value, sizeof(value));
    return value;
}

uint32_t reader_below(Reader *reader, uint32_t limit)
{
    uint32_t value = reader_u32(reader);
    reader->failed |= value >= limit;
    return reader->failed ? 0 : value;
}

Span reader_bytes(Reader *reader, size_t max_size)
{
    uint32_t size = reader_u32(reader);
    reader->failed |= size > max_size;
    return reader_raw(reader, size);
}

char *reader_string(Reader *reader, size_t max_size)
{
    Span bytes = reader_bytes(reader, max_size);
    reader->failed |= memchr(bytes.data, '\0', bytes.size) != NULL;
    return xstrndup(bytes.data, reader->failed ? 0 : bytes.size);
}

void reader_strlist(Reader *reader, uint32_t max_count, size_t max_size, StrList *list)
{
    uint32_t count = reader_u32(reader);
    reader->failed |= count > max_count;
    for (uint32_t i = 0; i < count && !reader->failed; i++)
        strlist_take(list, reader_string(reader, max_size));
}

int reader_finish(const Reader *reader)
{
    return reader->failed || reader->rest.size > 0 ? -EBADMSG : 0;
}
