/* Messages on a byte stream: a type, a size, and that many bytes. */
#pragma once
#include <stdint.h>

#include "base/buf.h"

typedef struct {
    uint32_t type;
    uint32_t size;
} FrameHeader;

/* Appends a whole frame. */
void frame_put(Buf *out, uint32_t type, Span payload);
/*
 * Looks at the start of `bytes`. Returns 1 for a whole frame, which then takes up
 * sizeof(FrameHeader) + ret_payload->size; 0 if more must come; -EMSGSIZE past `max_size`.
 */
int frame_peek(Span bytes, size_t max_size, uint32_t *ret_type, Span *ret_payload);

/* Blocking. Attaches a copy of `fd` unless it is negative; that takes a socket. */
int frame_send(int stream_fd, uint32_t type, Span payload, int fd);
/*
 * Blocking. Replaces `payload`, and reads nothing past the frame. Returns -ENODATA at the end of
 * the stream. With `ret_fd`, which takes a socket, that is set to the attached descriptor or -1.
 */
int frame_receive(int stream_fd, size_t max_size, uint32_t *ret_type, Buf *payload, int *ret_fd);
