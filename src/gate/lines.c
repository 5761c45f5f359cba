#include "gate/lines.h"

static void start_skipping(Lines *lines)
{
    lines->skipping = true;
    lines->events->on_excess(lines->context, buf_span(&lines->held), false);
    buf_free(&lines->held);
}

static void deliver(Lines *lines, Span line, bool unfinished)
{
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        line.size--;
    if (line.size > lines->max_bytes)
        lines->events->on_excess(lines->context, line, true);
    else
        lines->events->on_line(lines->context, line, unfinished);
    buf_consume(&lines->held, lines->held.size);
}

static void take_piece(Lines *lines, Span piece, bool ends_line)
{
    /* One byte more than the limit may still be the CR of a CRLF. */
    if (!lines->skipping && lines->held.size + piece.size > lines->max_bytes + 1)
        start_skipping(lines);
    if (lines->skipping) {
        lines->skipping = !ends_line;
        lines->events->on_excess(lines->context, piece, ends_line);
    } else if (ends_line && lines->held.size == 0) {
        deliver(lines, piece, false);
    } else {
        buf_add_span(&lines->held, piece);
        if (ends_line)
            deliver(lines, buf_span(&lines->held), false);
    }
}

void lines_feed(Lines *lines, Span bytes)
{
    while (bytes.size > 0) {
        const char *end = memchr(bytes.data, '\n', bytes.size);
        size_t size = end ? (size_t)(end - bytes.data) : bytes.size;
        take_piece(lines, (Span){bytes.data, size}, end != NULL);
        size += end != NULL;
        bytes = (Span){bytes.data + size, bytes.size - size};
    }
}

void lines_end(Lines *lines)
{
    if (lines->skipping)
        take_piece(lines, span_of(""), true);
    else if (lines->held.size > 0)
        deliver(lines, buf_span(&lines->held), true);
}

bool lines_midway(const Lines *lines)
{
    return lines->skipping || lines->held.size > 0;
}

void lines_free(Lines *lines)
{
    buf_free(&lines->held);
}

bool lines_next(Span *lines, Span *ret_line)
{
    const char *end = memchr(lines->data, '\n', lines->size);
    if (!end)
        return false;
    *ret_line = (Span){lines->data, (size_t)(end - lines->data)};
    *lines = (Span){end + 1, lines->size - ret_line->size - 1};
    return true;
}

Span lines_without_lead(Span line)
{
    size_t skip = line.size >= 3 && memcmp(line.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (skip < line.size &&
           (line.data[skip] == ' ' || line.data[skip] == '\t' || line.data[skip] == '\r'))
        skip++;
    return (Span){line.data + skip, line.size - skip};
}
