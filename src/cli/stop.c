#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "audit/running.h"
#include "base/alloc.h"
#include "base/jspan.h"
#include "base/sys.h"
#include "cli/command.h"

enum {
    PATIENCE_MS = 5000 /* after each signal */
};

static bool exits_in_time(int pidfd)
{
    return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, PATIENCE_MS) > 0;
}

static int end_process(const char *session, int pidfd, Error *err)
{
    static const int SIGNALS[] = {SIGTERM, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        int r = sys_pidfd_signal(pidfd, SIGNALS[i]);
        if (r < 0 && r != -ESRCH)
            return error_sys(err, r, "cannot signal session %s", session);
        if (exits_in_time(pidfd))
            return 0;
    }
    error_record(err, -ETIMEDOUT, "session %s is still there after SIGKILL", session);
    return error_fix(err, -ETIMEDOUT, "Look for a disk or network mount that does not answer.");
}

static int stop_session(const Store *store, const char *session, Error *err)
{
    AUTO_CLOSE int pidfd = running_open_process(store, session, err);
    if (pidfd == -ESRCH) {
        notice("session %s has already ended.", session);
        return 0;
    }
    int r = pidfd < 0 ? pidfd : end_process(session, pidfd, err);
    if (r < 0)
        return r;
    AUTO_FREE char *line = xasprintf("%s\n", session);
    r = command_print(span_of(line), err);
    return r == -EPIPE ? 0 : r;
}

/* A name comes before a part of an id, and a running session before one that has ended. */
static int choose(const Store *store, const RunningList *list, const char *wanted, StrList *chosen,
                  Error *err)
{
    for (size_t i = 0; i < list->count; i++)
        if (jspan_is_string(running_field(&list->items[i], "name"), wanted))
            strlist_add(chosen, list->items[i].session);
    if (chosen->count > 0)
        return 0;

    for (size_t i = 0; i < list->count; i++)
        if (session_id_matches(list->items[i].session, wanted))
            strlist_add(chosen, list->items[i].session);
    if (chosen->count == 1)
        return 0;

    const char *ended = NULL;
    if (chosen->count == 0 && store_select(store, wanted, &ended, err) == 0) {
        strlist_add(chosen, ended);
        return 0;
    }
    int r = error_usage(err, -ENOENT, "%s running session matches \"%.200s\"",
                        chosen->count > 0 ? "more than one" : "no", wanted);
    return error_fix(err, r, "For their ids and names, run: fourwalls ps");
}

static int stop(const Arguments *arguments, Error *err)
{
    const char *wanted = arguments_operand(arguments, 0);
    bool all = arguments_have(arguments, "all");
    if (wanted && all) {
        int r = error_usage(err, -EINVAL, "both a session and --all are given");
        return error_fix(err, r, "Give one or the other.");
    }
    AUTO_STORE Store store = {0};
    AUTO_RUNNING RunningList list = {0};
    AUTO_STRLIST StrList chosen = {0};
    int r = store_list(&store, err);
    if (r == 0)
        r = running_list(&store, &list, err);
    if (r == 0 && wanted)
        r = choose(&store, &list, wanted, &chosen, err);
    if (r < 0)
        return r;
    for (size_t i = 0; !wanted && i < list.count; i++)
        if (all || i + 1 == list.count)
            strlist_add(&chosen, list.items[i].session);
    if (chosen.count == 0)
        notice("no session is running.");

    /* One that cannot be stopped must not shield the rest. */
    int status = 0;
    STRLIST_FOREACH (session, &chosen)
        if (stop_session(&store, session, err) < 0)
            status = command_fail_plainly(err);
    return status;
}

const Command COMMAND_STOP = {
    .syntax = {.name = "stop", .max_operands = 1, .flags = {{"all", "Stop every running session"}}},
    .usage = "[SESSION|NAME|--all]",
    .summary = "End running sessions",
    .details = "It ends one session, every session of one server, or by default the latest that\n"
               "runs, and prints their ids. A session that outlasts 5 seconds is killed.\n",
    .run = stop,
    .fail = command_fail_plainly,
};
