/* Frames over a Stream: the event-driven end of a link between two of our processes. */
#pragma once
#include "base/stream.h"
#include "wire/codec.h"

typedef struct Channel Channel;

typedef struct {
    /* The payload is valid during the call. A negative errno closes the channel with it. */
    int (*on_message)(void *context, uint32_t type, Reader *payload);
    /* Once: the peer left (0), or the link or a message was bad. The owner still frees it. */
    void (*on_close)(void *context, int error);
    /* Optional: a backlog has been written. */
    void (*on_drain)(void *context);
} ChannelEvents;

/* Takes over `fd`. A payload past `max_size` closes the channel. `flags` are a Stream's. */
Channel *channel_new(uv_loop_t *loop, int fd, unsigned flags, size_t max_size,
                     const ChannelEvents *events, void *context);
/* Takes NULL, and is safe inside an event. */
void channel_free(Channel *channel);

void channel_send(Channel *channel, uint32_t type, Span payload);
/* Takes over `fd`, which the peer gets from stream_take_fd() or frame_receive(). */
void channel_send_fd(Channel *channel, uint32_t type, Span payload, int fd);
/* For back-pressure and descriptors. A pause lets messages that were already read through. */
Stream *channel_stream(Channel *channel);
