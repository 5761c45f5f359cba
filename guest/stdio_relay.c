/* Carries the command's stdin and stdout over the stdio port, one thread each way. */
#include <errno.h>
#include <semaphore.h>

#include "agent.h"
#include "base/file.h"
#include "wire/frame.h"
#include "wire/stdio.h"

static int stdio_fd = -1;
static int to_command_fd = -1;
static int from_command_fd = -1;
static sem_t output_ended;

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

static void *relay_output(void *unused)
{
    static struct {
        FrameHeader header;
        char data[STDIO_MAX_DATA_BYTES];
    } frame;
    do {
        ssize_t n;
        while ((n = read(from_command_fd, frame.data, sizeof(frame.data))) < 0 && errno == EINTR)
            ;
        frame.header = n > 0 ? (FrameHeader){STDIO_DATA, (uint32_t)n} : (FrameHeader){STDIO_END, 0};
        port_write(stdio_fd, &frame, sizeof(frame.header) + frame.header.size);
    } while (frame.header.type != STDIO_END);
    sem_post(&output_ended);
    return unused;
}

void stdio_relay_start(int port_fd, int stdin_fd, int stdout_fd)
{
    stdio_fd = port_fd;
    to_command_fd = stdin_fd;
    from_command_fd = stdout_fd;
    sem_init(&output_ended, 0, 0);
    start_thread(relay_input);
    start_thread(relay_output);
}

void stdio_relay_finish(void)
{
    while (sem_wait(&output_ended) < 0)
        ;
}
