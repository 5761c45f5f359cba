/*
 * Carries FUSE between /dev/fuse and the files port, one thread each way. The agent is static and
 * stays in the initramfs, so it never waits for a page from the file system that it relays.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/mount.h>

#include "agent.h"
#include "base/alloc.h"
#include "base/file.h"
#include "wire/files.h"

static int device_fd = -1;
static int files_fd = -1;

static void *relay_requests(void *unused)
{
    static char request[FILES_MAX_FRAME_BYTES];
    for (;;) {
        ssize_t n = read(device_fd, request, sizeof(request));
        if (n < 0 && errno == ENODEV)
            return unused;
        if (n > 0)
            port_write(files_fd, request, (size_t)n);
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
    start_thread(relay_requests);
    start_thread(relay_replies);
    return 0;
}
