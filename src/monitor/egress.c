#include "monitor/egress.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/sys.h"
#include "base/timer.h"
#include "monitor/net_ledger.h"
#include "wire/net.h"

enum {
    LAST_REPORTS_MS = 500
};

struct Egress {
    Commons *commons;
    const Plan *plan;
    ProcessEnded *on_failure; /* NULL while it is being freed */
    void *context;

    uv_poll_t first_byte;
    int net_fd;
    int dial_fd;   /* the broker's end, held so that its death is not blamed on the dialer */
    int dialer_fd; /* the other end, until a dialer takes it */
    int gate_fd;   /* the two ends of FD_GRANTS, until each is handed over */
    int grants_fd;
    Timer *early_start;
    Worker *broker;
    Worker *dialer;
    bool started;
    NetLedger ledger;
};

static bool guest_has_left(const Egress *egress)
{
    struct pollfd state = {.fd = egress->net_fd, .events = POLLRDHUP};
    return poll(&state, 1, 0) == 1 && (state.revents & POLLRDHUP);
}

static bool guest_has_written(const Egress *egress)
{
    return recv(egress->net_fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
}

static void on_part_failure(void *context, const Error *cause)
{
    Egress *egress = context;
    /* The broker leaves with the machine, whose own end says more. */
    if (egress->on_failure && !guest_has_left(egress))
        egress->on_failure(egress->context, cause);
}

static int on_own_report(void *context, uint32_t type, Reader *payload, Buf *answer, Error *err)
{
    return net_ledger_take(&((Egress *)context)->ledger, type, payload, answer, err);
}

static int make_grants_link(Egress *egress)
{
    return egress->grants_fd >= 0 ? 0 : sys_socketpair(&egress->gate_fd, &egress->grants_fd);
}

static int start(Egress *egress, Error *err)
{
    static const WorkerKind DIALER = {
        .program = "fourwalls-dialer",
        .title = "the dialer",
        .on_failure = on_part_failure,
    };
    static const WorkerKind BROKER = {
        .program = "fourwalls-net",
        .title = "the net broker",
        .reports = REPORT_BIT(REPORT_NET) | REPORT_BIT(REPORT_NET_END) | REPORT_BIT(REPORT_HINT) |
                   REPORT_BIT(REPORT_NOTICE),
        .on_own_report = on_own_report,
        .on_failure = on_part_failure,
    };
    const Plan *plan = egress->plan;
    egress->started = true;
    int r = sys_socketpair(&egress->dialer_fd, &egress->dial_fd);
    if (r == 0)
        r = make_grants_link(egress);
    if (r < 0)
        return error_sys(err, r, "cannot start the net broker");

    /* Without a rule there is no process at all on the host's network. */
    if (plan->net.all_rules.count > 0) {
        AUTO_CLOSE int dialer_fd = MOVE_FD(egress->dialer_fd);
        r = worker_start(egress->commons, &DIALER, (WorkerFds){-1, -1, {dialer_fd}, 1}, egress,
                         &egress->dialer, err);
        if (r < 0)
            return r;
        worker_send(egress->dialer, DIALER_SETUP, buf_span(&plan->net.reach.dialer_setup), -1);
    }

    AUTO_BUF Buf setup = {0};
    const WorkerFds fds = {-1, -1, {egress->dial_fd, egress->net_fd, egress->grants_fd}, 3};
    r = worker_start(egress->commons, &BROKER, fds, egress, &egress->broker, err);
    /* So that the gate sees it if the broker dies. */
    close_fd(&egress->grants_fd);
    if (r == 0)
        r = net_plan_put_setup(&plan->net, plan->installs ? "--install-allow" : "--allow", &setup,
                               err);
    if (r == 0)
        worker_send(egress->broker, EGRESS_SETUP, buf_span(&setup), -1);
    return r;
}

static void start_once(void *context)
{
    Egress *egress = context;
    uv_poll_stop(&egress->first_byte);
    Error err;
    if (!egress->started && start(egress, &err) < 0)
        egress->on_failure(egress->context, &err);
}

static void on_first_byte(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    Egress *egress = handle->data;
    uv_poll_stop(handle);
    if (guest_has_written(egress))
        start_once(egress);
}

Egress *egress_new(Commons *commons, const Plan *plan, int net_fd, ProcessEnded *on_failure,
                   void *context)
{
    Egress *egress = NEW(Egress);
    *egress = (Egress){commons, plan, on_failure, context, .net_fd = net_fd, .dial_fd = -1};
    egress->dialer_fd = egress->gate_fd = egress->grants_fd = -1;
    egress->ledger.record = commons->record;
    egress->early_start = timer_new(commons->loop, start_once, egress);
    /* With the default, the broker waits for its reader every three frames. It is only a wish. */
    setsockopt(net_fd, SOL_SOCKET, SO_SNDBUF, &(int){NET_QUEUE_BYTES}, sizeof(int));
    uv_poll_init(commons->loop, &egress->first_byte, net_fd);
    egress->first_byte.data = egress;
    uv_poll_start(&egress->first_byte, UV_READABLE, on_first_byte);
    return egress;
}

int egress_take_grants_fd(Egress *egress)
{
    if (!gate_rules_have_grants(&egress->plan->policy->rules))
        return -1;
    /* If this fails, so does the start, and says why. */
    if (!egress->started)
        (void)make_grants_link(egress);
    timer_start(egress->early_start, 0);
    return MOVE_FD(egress->gate_fd);
}

bool egress_was_used(const Egress *egress)
{
    return egress->ledger.was_used;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void egress_free(Egress *egress)
{
    if (!egress)
        return;
    Error ignored;
    egress->on_failure = NULL;
    /* What a command tried just before its exit belongs on record too. */
    if (!egress->started && guest_has_written(egress))
        (void)start(egress, &ignored);
    shutdown(egress->net_fd, SHUT_RD);
    if (egress->broker)
        worker_await_end(egress->broker, LAST_REPORTS_MS);
    worker_kill(egress->dialer);
    worker_free(egress->broker);
    worker_free(egress->dialer);
    net_ledger_close(&egress->ledger);

    timer_free(egress->early_start);
    uv_close((uv_handle_t *)&egress->first_byte, on_closed);
    close_fd(&egress->net_fd);
    close_fd(&egress->dial_fd);
    close_fd(&egress->dialer_fd);
    close_fd(&egress->gate_fd);
    close_fd(&egress->grants_fd);
}
