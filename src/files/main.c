/* fourwalls-files: serves the shares to the guest, from inside a jail that holds nothing else. */
#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "base/file.h"
#include "files/broker.h"
#include "files/confine.h"
#include "jail/child.h"
#include "wire/frame.h"

enum {
    /* The host does not say when a lock becomes free. */
    LOCK_RETRY_MS = 10
};

static int read_setup(FilesSetup *setup, Error *err)
{
    AUTO_BUF Buf payload = {0};
    uint32_t type;
    int r = frame_receive(FD_MONITOR, FILES_MAX_MESSAGE_BYTES, &type, &payload, NULL);
    Reader reader = reader_of(buf_span(&payload));
    if (r >= 0)
        r = type == FILES_SETUP ? files_setup_read(&reader, setup) : -EBADMSG;
    return r < 0 ? error_sys(err, r, "the file broker cannot read its setup") : 0;
}

static int start(Broker **ret_broker, Error *err)
{
    AUTO(files_setup_free) FilesSetup setup = {0};
    AUTO(jail_free) Jail jail = {0};
    int r = read_setup(&setup, err);
    if (r < 0)
        return r;
    files_jail(&setup, &jail);
    r = jail_enter(&jail, err);
    if (r < 0)
        return r;
    AUTO_STRLIST StrList paths = {0};
    for (size_t i = 0; i < jail.mount_count; i++)
        strlist_add(&paths, jail.mounts[i].target);
    return broker_new(&setup, paths.items, (Reporter){report_file, report_notice}, ret_broker, err);
}

/* These two return false once the machine or the monitor is gone. */
static bool send_replies(Buf *out)
{
    int r = write_all(FD_FILES, out->data, out->size);
    buf_truncate(out, 0);
    return r == 0;
}

static bool await_requests(Buf *input, int timeout_ms)
{
    struct pollfd watched[] = {{FD_FILES, POLLIN, 0}, {FD_MONITOR, POLLIN, 0}};
    if (poll(watched, COUNT_OF(watched), timeout_ms) < 0)
        return errno == EINTR;
    if (watched[1].revents || !watched[0].revents)
        return !watched[1].revents;
    ssize_t size = read(FD_FILES, buf_reserve(input, FILES_MAX_IO_BYTES), FILES_MAX_IO_BYTES);
    if (size > 0)
        buf_commit(input, (size_t)size);
    return size > 0 || (size < 0 && (errno == EINTR || errno == EAGAIN));
}

static int serve(Broker *broker, Error *err)
{
    AUTO_BUF Buf input = {0};
    AUTO_BUF Buf out = {0};
    while (send_replies(&out)) {
        int size = broker_serve(broker, buf_span(&input), &out, err);
        if (size < 0)
            return size;
        buf_consume(&input, (size_t)size);
        if (size > 0)
            continue;
        broker_retry(broker, &out);
        if (out.size == 0 &&
            !await_requests(&input, broker_is_waiting(broker) ? LOCK_RETRY_MS : -1))
            break;
    }
    return 0;
}

int main(void)
{
    Error err;
    Broker *broker = NULL;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int r = start(&broker, &err);
    if (r == 0 && frame_send(FD_MONITOR, FILES_READY, span_of(""), -1) >= 0)
        r = serve(broker, &err);
    if (r < 0)
        child_fail(&err);
    broker_free(broker);
    return 0;
}
