#include "wire/channel.h"

#include <errno.h>

#include "base/alloc.h"
#include "wire/frame.h"

struct Channel {
    Stream *stream;
    size_t max_size;
    const ChannelEvents *events;
    void *context;
    bool closed;
    bool dispatching;
};

static void on_end(void *context, int error)
{
    Channel *channel = context;
    if (MOVE_VALUE(channel->closed, true))
        return;
    stream_pause(channel->stream, true);
    bool peer_left = error == -ECONNRESET || error == -EPIPE;
    channel->events->on_close(channel->context, peer_left ? 0 : error);
}

static void on_data(void *context)
{
    Channel *channel = context;
    Buf *input = stream_input(channel->stream);
    uint32_t type;
    Span payload;
    int r;
    while ((r = frame_peek(buf_span(input), channel->max_size, &type, &payload)) > 0) {
        Reader reader = reader_of(payload);
        channel->dispatching = true;
        r = channel->events->on_message(channel->context, type, &reader);
        channel->dispatching = false;
        if (!channel->stream) {
            free(channel);
            return;
        }
        if (r < 0)
            break;
        buf_consume(input, sizeof(FrameHeader) + payload.size);
    }
    if (r < 0)
        on_end(channel, r);
}

static void on_drain(void *context)
{
    Channel *channel = context;
    if (channel->events->on_drain && !channel->closed)
        channel->events->on_drain(channel->context);
}

Channel *channel_new(uv_loop_t *loop, int fd, unsigned flags, size_t max_size,
                     const ChannelEvents *events, void *context)
{
    static const StreamEvents EVENTS = {on_data, on_end, on_drain};
    Channel *channel = NEW(Channel);
    *channel = (Channel){.max_size = max_size, .events = events, .context = context};
    channel->stream = stream_new(loop, fd, flags, &EVENTS, channel);
    return channel;
}

void channel_free(Channel *channel)
{
    if (!channel)
        return;
    stream_free(MOVE_PTR(channel->stream));
    if (!channel->dispatching)
        free(channel);
}

void channel_send_fd(Channel *channel, uint32_t type, Span payload, int fd)
{
    AUTO_BUF Buf frame = {0};
    frame_put(&frame, type, payload);
    stream_write_fd(channel->stream, frame.data, frame.size, fd);
}

void channel_send(Channel *channel, uint32_t type, Span payload)
{
    channel_send_fd(channel, type, payload, -1);
}

Stream *channel_stream(Channel *channel)
{
    return channel->stream;
}
