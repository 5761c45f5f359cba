/*
 * Carries FUSE between /dev/fuse and the files port, one thread each way. The agent is static and
 * stays in the initramfs, so it never waits for a page from the file system that it relays.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <semaphore.h>
#include <sys/mount.h>

#include "agent.h"
#include "base/alloc.h"
#include "base/file.h"
#include "wire/files.h"

static int device_fd = -1;
static int files_fd = -1;
static sem_t may_send;
static _Atomic uint64_t sent_count;
static _Atomic uint64_t waiting_count;

static void send_request(const char *request, size_t size)
{
    struct fuse_in_header header;
    memcpy(&header, request, sizeof(header));
    while (sem_wait(&may_send) < 0)
        ;
    sent_count++;
    if (header.opcode != FUSE_FORGET && header.opcode != FUSE_BATCH_FORGET &&
        header.opcode != FUSE_INTERRUPT)
        waiting_count++;
    port_write(files_fd, request, size);
    sem_post(&may_send);
}

static void *relay_requests(void *unused)
{
    static char request[FILES_MAX_FRAME_BYTES];
    for (;;) {
        ssize_t n = read(device_fd, request, sizeof(request));
        if (n < 0 && errno == ENODEV)
            return unused;
        if (n > 0)
            send_request(request, (size_t)n);
    }
}

/* /dev/fuse takes each reply in one write, and the port gives it in pieces. */
static void *relay_replies(void *unused)
{
    Buf input = {0};
    for (;;) {
        struct fuse_out_header header = {.len = sizeof(header)};
        if (input.size >= sizeof(header))
            memcpy(&header, input.data, sizeof(header));
        if (input.size < header.len) {
            port_read(files_fd, &input);
            continue;
        }
        /* Any other failure is the reply to a request whose process was killed. */
        if (write(device_fd, input.data, header.len) < 0 && errno == ENODEV)
            break;
        buf_consume(&input, header.len);
        /* Neither a notification nor the answer to an interrupt, whose number is odd. */
        if (header.unique != 0 && header.unique % 2 == 0)
            waiting_count--;
    }
    buf_free(&input);
    return unused;
}

int fuse_relay_mount(int port_fd, const char *path, Error *err)
{
    files_fd = port_fd;
    device_fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    AUTO_FREE char *options =
        xasprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,max_read=%d", device_fd,
                  FILES_MAX_IO_BYTES);
    if (device_fd < 0 || folder_make(AT_FDCWD, path, 0755) < 0 ||
        mount("fourwalls", path, "fuse", MS_NOSUID | MS_NODEV | MS_NOATIME, options) < 0)
        return error_sys(err, -errno, "the guest kernel cannot mount FUSE");
    sem_init(&may_send, 0, 1);
    start_thread(relay_requests);
    start_thread(relay_replies);
    return 0;
}

uint64_t fuse_relay_progress(void)
{
    return waiting_count > 0 ? 0 : sent_count;
}

bool fuse_relay_hold(void)
{
    enum {
        STEP_US = 10 * 1000,
        STEPS = 500,
    };
    while (sem_wait(&may_send) < 0)
        ;
    for (int i = 0; i < STEPS && waiting_count > 0; i++)
        usleep(STEP_US);
    return waiting_count == 0;
}

void fuse_relay_release(void)
{
    sem_post(&may_send);
}
