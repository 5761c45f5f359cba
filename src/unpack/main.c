/* fourwalls-unpack: reads untrusted archives in a jail. See unpack/messages.h. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/sys.h"
#include "jail/part.h"
#include "unpack/confine.h"
#include "unpack/messages.h"
#include "unpack/source.h"
#include "unpack/unpacker.h"
#include "wire/frame.h"
#include "wire/report.h"

enum {
    PROGRESS_INTERVAL_US = 500 * 1000
};

static void answer(uint32_t type, Span payload)
{
    if (frame_send(FD_FIRST_OWN, type, payload, -1) < 0)
        _exit(STATUS_FAILED);
}

static void report_growth(uint64_t made_bytes)
{
    static uint64_t reported_us;
    uint64_t now_us = sys_now_us();
    if (now_us - reported_us < PROGRESS_INTERVAL_US)
        return;
    reported_us = now_us;
    AUTO_BUF Buf message = {0};
    put_u64(&message, made_bytes);
    answer(UNPACK_PROGRESS, buf_span(&message));
}

static int set_up(Unpacker **ret_unpacker, Error *err)
{
    AUTO_BUF Buf message = {0};
    int r = part_receive_setup(UNPACK_SETUP, UNPACK_MAX_MESSAGE_BYTES, &message, err);
    if (r < 0)
        return r;
    Reader reader = reader_of(buf_span(&message));
    UnpackMode mode = reader_below(&reader, UNPACK_LAYER + 1);
    AUTO_FREE char *folder = reader_string(&reader, PATH_MAX);
    if (reader_finish(&reader) < 0)
        return error_set(err, -EBADMSG, "fourwalls-unpack got a malformed setup");

    bool writes = mode != UNPACK_CHECK;
    AUTO(jail_free) Jail jail = {0};
    unpack_confine(writes ? folder : NULL, &jail);
    unpack_source_preload();
    umask(0);
    r = jail_enter(&jail, err);
    if (r < 0)
        return r;
    int root_fd = writes ? sys_open_canonical(UNPACK_JAIL_FOLDER, O_PATH | O_DIRECTORY) : -1;
    if (writes && root_fd < 0)
        return error_sys(err, root_fd, "cannot open %s", folder);
    return unpacker_new(mode, root_fd, report_growth, ret_unpacker, err);
}

static int add_file(Unpacker *unpacker, const UnpackItem *item, int fd, Error *err)
{
    struct stat st;
    if (fstat(fd, &st) < 0)
        return error_sys(err, -errno, "cannot read it");
    if (st.st_size == 0)
        return unpacker_add(unpacker, item, span_of(""), err);
    void *data = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_sys(err, -errno, "cannot read it");
    int r = unpacker_add(unpacker, item, (Span){data, st.st_size}, err);
    munmap(data, st.st_size);
    return r;
}

/* Returns 1 if more orders will come. */
static int take_order(Unpacker *unpacker, Error *err)
{
    AUTO_BUF Buf message = {0};
    AUTO_CLOSE int fd = -1;
    uint32_t type;
    int r = frame_receive(FD_FIRST_OWN, UNPACK_MAX_MESSAGE_BYTES, &type, &message, &fd);
    if (r < 0)
        return error_sys(err, r, "fourwalls-unpack got no order");
    if (type == UNPACK_FINISH)
        return unpacker_finish(unpacker, err);

    Reader reader = reader_of(buf_span(&message));
    bool has_digest = reader_below(&reader, 2);
    AUTO_FREE char *digest = reader_string(&reader, UNPACK_MAX_MESSAGE_BYTES);
    AUTO_FREE char *into = reader_string(&reader, UNPACK_MAX_MESSAGE_BYTES);
    UnpackItem item = {.digest = has_digest ? digest : NULL, .into = into};
    item.strip = reader_u32(&reader);
    if (type != UNPACK_ITEM || reader_finish(&reader) < 0)
        return error_set(err, -EINVAL, "fourwalls-unpack got a malformed order");
    return add_file(unpacker, &item, fd, err) ?: 1;
}

int main(void)
{
    static Unpacker *unpacker;
    signal(SIGPIPE, SIG_IGN);
    Error err;
    if (set_up(&unpacker, &err) < 0)
        child_fail(&err);
    int r;
    do {
        r = take_order(unpacker, &err);
        if (r >= 0)
            answer(UNPACK_DONE, (Span){0});
    } while (r > 0);
    if (r < 0) {
        AUTO_BUF Buf message = {0};
        put_u32(&message, -r);
        put_u32(&message, unpacker_culprit(unpacker));
        put_error(&message, &err);
        answer(UNPACK_FAILED, buf_span(&message));
    }
    _exit(r < 0);
}
