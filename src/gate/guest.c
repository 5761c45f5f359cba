#include "gate/guest.h"

#include <errno.h>

#include "base/alloc.h"
#include "wire/channel.h"
#include "wire/stdio.h"

struct Guest {
    Channel *channel;
    const GuestEvents *events;
    void *context;
    bool input_ended;
    bool output_ended;
    bool closed;
};

static void end_output(Guest *guest)
{
    if (!MOVE_VALUE(guest->output_ended, true))
        guest->events->on_end(guest->context);
}

static int on_message(void *context, uint32_t type, Reader *payload)
{
    Guest *guest = context;
    if (type == STDIO_MARK && reader_finish(payload) == 0) {
        guest->events->on_mark(guest->context);
        return 0;
    }
    if (guest->output_ended)
        return -EBADMSG;
    if (type == STDIO_DATA) {
        guest->events->on_output(guest->context, reader_raw(payload, payload->rest.size));
        return 0;
    }
    if (type != STDIO_END || reader_finish(payload) < 0)
        return -EBADMSG;
    end_output(guest);
    return 0;
}

static void on_close(void *context, int error)
{
    Guest *guest = context;
    guest->closed = guest->input_ended = true;
    if (error == 0) {
        end_output(guest);
        return;
    }
    Error fault;
    (void)error_sys(&fault, error, "the guest broke the rules of its stdio stream");
    guest->events->on_fault(guest->context, &fault);
}

Guest *guest_new(uv_loop_t *loop, int fd, const GuestEvents *events, void *context)
{
    static const ChannelEvents EVENTS = {.on_message = on_message, .on_close = on_close};
    Guest *guest = NEW(Guest);
    *guest = (Guest){.events = events, .context = context};
    guest->channel = channel_new(loop, fd, 0, STDIO_MAX_DATA_BYTES, &EVENTS, guest);
    return guest;
}

void guest_free(Guest *guest)
{
    if (guest)
        channel_free(guest->channel);
    free(guest);
}

void guest_write(Guest *guest, Span bytes, Span suffix)
{
    if (guest->input_ended)
        return;
    while (bytes.size + suffix.size > STDIO_MAX_DATA_BYTES) {
        size_t size = bytes.size < STDIO_MAX_DATA_BYTES ? bytes.size : STDIO_MAX_DATA_BYTES;
        channel_send(guest->channel, STDIO_DATA, (Span){bytes.data, size});
        bytes = (Span){bytes.data + size, bytes.size - size};
    }
    /* In one frame, so that a short message wakes the guest only once. */
    AUTO_BUF Buf last = {0};
    buf_add_span(&last, bytes);
    buf_add_span(&last, suffix);
    channel_send(guest->channel, STDIO_DATA, buf_span(&last));
}

void guest_end_input(Guest *guest)
{
    if (!MOVE_VALUE(guest->input_ended, true))
        channel_send(guest->channel, STDIO_END, (Span){0});
}

size_t guest_backlog(const Guest *guest)
{
    return stream_backlog(channel_stream(guest->channel));
}

void guest_pause(Guest *guest, bool paused)
{
    stream_pause(channel_stream(guest->channel), paused || guest->closed);
}
