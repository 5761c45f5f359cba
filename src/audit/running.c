#include "audit/running.h"

#include <errno.h>

#include "audit/lines.h"
#include "base/alloc.h"
#include "base/jspan.h"
#include "base/sys.h"

/* A session whose start we cannot read must still be listed, so that it can be stopped. */
static char *read_start(int fd)
{
    AUTO_RECORD_LINES RecordLines lines = {.fd = fd};
    Span line = {0};
    Span entry = {0};
    Error ignored;
    if (record_lines_next(&lines, &line, &ignored) <= 0 || line_parse(line, &entry, &ignored) < 0)
        return xstrdup("{}");
    return xstrndup(entry.data, entry.size);
}

int running_list(const Store *store, RunningList *list, Error *err)
{
    STRLIST_FOREACH (session, &store->sessions) {
        AUTO_CLOSE int fd = store_open(store, session, err);
        /* It was deleted meanwhile, or is another user's, as after sudo with our HOME. */
        if (fd == -ENOENT || fd == -EACCES)
            continue;
        if (fd < 0)
            return fd;
        pid_t pid = 0;
        if (store_is_running(fd, &pid))
            *ARRAY_PUSH(list->items, list->count) = (Running){session, pid, read_start(fd)};
    }
    return 0;
}

void running_free(RunningList *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].start);
    free(list->items);
    *list = (RunningList){0};
}

Span running_field(const Running *running, const char *key)
{
    return jspan_member(span_of(running->start), key);
}

int running_open_process(const Store *store, const char *session, Error *err)
{
    AUTO_CLOSE int fd = store_open(store, session, err);
    if (fd < 0)
        return fd;
    pid_t pid = 0;
    if (!store_is_running(fd, &pid))
        return error_set(err, -ESRCH, "session %s has ended", session);
    if (pid == 0) {
        error_record(err, -EPERM, "session %s runs in another PID namespace", session);
        return error_fix(err, -EPERM, "Stop it from the container that started it.");
    }
    AUTO_CLOSE int pidfd = sys_pidfd_open(pid);
    if (pidfd < 0)
        return error_sys(err, pidfd, "cannot reach session %s", session);
    /* The lock is taken only once. If it is still held, the pid was not reused in between. */
    if (!store_is_running(fd, NULL))
        return error_set(err, -ESRCH, "session %s has ended", session);
    return MOVE_FD(pidfd);
}
