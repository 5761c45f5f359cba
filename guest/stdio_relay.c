/* Carries the command's stdin and stdout over the stdio port, one thread each way. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

#include "agent.h"
#include "base/file.h"
#include "wire/frame.h"
#include "wire/stdio.h"

static int stdio_fd = -1;
static int to_command_fd = -1;
static int from_command_fd = -1;
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool output_open;

static void *relay_input(void *unused)
{
    Buf input = {0};
    uint32_t type;
    Span payload;
    for (int r; (r = frame_peek(buf_span(&input), STDIO_MAX_DATA_BYTES, &type, &payload)) >= 0;) {
        if (r == 0) {
            port_read(stdio_fd, &input);
            continue;
        }
        /* Input for a command that has closed its stdin is dropped. */
        if (type == STDIO_END || write_all(to_command_fd, payload.data, payload.size) < 0)
            close_fd(&to_command_fd);
        buf_consume(&input, sizeof(FrameHeader) + payload.size);
    }
    buf_free(&input);
    return unused;
}

static bool has_output(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = from_command_fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

/* Sends what the command has written, until its stdout ends. The caller holds `sending`. */
static void send_output(void)
{
    static struct {
        FrameHeader header;
        char data[STDIO_MAX_DATA_BYTES];
    } frame;
    ssize_t n = read(from_command_fd, frame.data, sizeof(frame.data));
    if (n < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (n > 0) {
        data_watch_before_output();
        shortage_look();
    }
    frame.header = n > 0 ? (FrameHeader){STDIO_DATA, (uint32_t)n} : (FrameHeader){STDIO_END, 0};
    port_write(stdio_fd, &frame, sizeof(frame.header) + frame.header.size);
    output_open = n > 0;
}

static void *relay_output(void *unused)
{
    while (output_open) {
        has_output(-1);
        pthread_mutex_lock(&sending);
        if (output_open)
            send_output();
        pthread_mutex_unlock(&sending);
    }
    return unused;
}

static void drain_and_send(StdioType type)
{
    pthread_mutex_lock(&sending);
    while (output_open && has_output(0))
        send_output();
    if (output_open)
        port_write(stdio_fd, &(FrameHeader){type, 0}, sizeof(FrameHeader));
    if (type == STDIO_END)
        output_open = false;
    pthread_mutex_unlock(&sending);
}

void stdio_relay_mark(void)
{
    drain_and_send(STDIO_MARK);
}

void stdio_relay_start(int port_fd, int stdin_fd, int stdout_fd)
{
    if (stdio_fd >= 0)
        return;
    stdio_fd = port_fd;
    to_command_fd = stdin_fd;
    from_command_fd = stdout_fd;
    fcntl(stdout_fd, F_SETFL, O_NONBLOCK);
    output_open = true;
    start_thread(relay_input);
    start_thread(relay_output);
}

void stdio_relay_finish(void)
{
    drain_and_send(STDIO_END);
}
