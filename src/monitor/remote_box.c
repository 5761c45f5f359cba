#include "monitor/remote_box.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/sys.h"
#include "monitor/authorizer.h"
#include "monitor/net_ledger.h"
#include "monitor/remote_plan.h"

struct RemoteBox {
    Commons *commons;
    const Plan *plan;
    RemoteEnded *on_ended; /* NULL once it has been called */
    void *context;
    Worker *bridge;
    Worker *dialer;
    int dial_fd; /* the bridge's end, held so that its death is not blamed on the dialer */
    NetLedger ledger;

    bool uses_oauth;
    char *token; /* that the bridge has */
    Authorizer *authorizer;
};

static void end(void *context, const Error *failure)
{
    RemoteBox *box = context;
    if (box->on_ended)
        MOVE_PTR(box->on_ended)(box->context, failure);
}

static void set_token(RemoteBox *box, char *token)
{
    if (box->token)
        explicit_bzero(box->token, strlen(box->token));
    free(MOVE_VALUE(box->token, token));
}

static void on_authorized(void *context, const char *token, const Error *failure)
{
    RemoteBox *box = context;
    AUTO_BUF Buf message = {0};
    if (failure) {
        put_error(&message, failure);
    } else {
        set_token(box, xstrdup(token));
        put_string(&message, token);
    }
    worker_send(box->bridge, failure ? REMOTE_NO_TOKEN : REMOTE_TOKEN, buf_span(&message), -1);
    authorizer_free(MOVE_PTR(box->authorizer));
}

static int take_challenge(RemoteBox *box, const RemoteNews *news)
{
    if (!box->uses_oauth || box->authorizer)
        return -EBADMSG;
    const AuthorizerSpec spec = {&box->plan->net, .refused_token = box->token,
                                 .status = news->status, .challenge = news->challenge};
    box->authorizer = authorizer_start(box->commons, &spec, on_authorized, box);
    return 0;
}

static int on_message(void *context, uint32_t type, Reader *payload)
{
    RemoteBox *box = context;
    RemoteNews news;
    if (!box->on_ended || remote_news_read(type, payload, &news) < 0)
        return -EBADMSG;
    if (type == REMOTE_CHALLENGED)
        return take_challenge(box, &news);
    end(box, news.status != 0 ? &news.cause : NULL);
    return 0;
}

static int on_own_report(void *context, uint32_t type, Reader *payload, Buf *answer, Error *err)
{
    return net_ledger_take(&((RemoteBox *)context)->ledger, type, payload, answer, err);
}

static int start_dialer(RemoteBox *box, Error *err)
{
    static const WorkerKind DIALER = {"fourwalls-dialer", "the dialer", .on_failure = end};
    AUTO_BUF Buf setup = {0};
    int r = remote_plan_dialer(&box->plan->net, &setup, err);
    if (r < 0)
        return r;
    AUTO_CLOSE int dialer_fd = -1;
    r = sys_socketpair(&dialer_fd, &box->dial_fd);
    if (r < 0)
        return error_sys(err, r, "cannot start the dialer");
    r = worker_start(box->commons, &DIALER, (WorkerFds){-1, -1, {dialer_fd}, 1}, box, &box->dialer,
                     err);
    if (r == 0)
        worker_send(box->dialer, DIALER_SETUP, buf_span(&setup), -1);
    return r;
}

static int start_bridge(RemoteBox *box, int stdio_fd, Error *err)
{
    static const WorkerKind BRIDGE = {
        .program = "fourwalls-remote",
        .title = "the bridge to the server",
        .reports = REPORT_BIT(REPORT_NET) | REPORT_BIT(REPORT_NET_END) | REPORT_BIT(REPORT_NOTICE),
        .max_message_bytes = REMOTE_MAX_MESSAGE_BYTES,
        .on_message = on_message,
        .on_own_report = on_own_report,
        .on_failure = end,
    };
    AUTO(remote_setup_free) RemoteSetup setup = {0};
    AUTO_BUF Buf token = {0};
    int r = remote_plan_bridge(&box->plan->net, &setup, err);
    box->uses_oauth = setup.uses_oauth;
    if (r == 0 && setup.uses_oauth)
        r = authorizer_recall(box->plan->policy, &token, err);
    if (r >= 0)
        r = worker_start(box->commons, &BRIDGE, (WorkerFds){-1, -1, {box->dial_fd, stdio_fd}, 2},
                         box, &box->bridge, err);
    if (r < 0)
        return r;
    set_token(box, buf_take(&token));
    setup.token = xstrdup(box->token);
    AUTO_BUF Buf message = {0};
    put_remote_setup(&message, &setup);
    worker_send(box->bridge, REMOTE_SETUP, buf_span(&message), -1);
    explicit_bzero(message.data, message.size);
    return 0;
}

int remote_box_start(Commons *commons, const Plan *plan, RemoteEnded *on_ended, void *context,
                     RemoteBox **ret_box, int *ret_stdio_fd, Error *err)
{
    AUTO_CLOSE int bridge_fd = -1;
    AUTO_CLOSE int gate_fd = -1;
    int r = sys_socketpair(&bridge_fd, &gate_fd);
    if (r < 0)
        return error_sys(err, r, "cannot make the bridge's stream");
    RemoteBox *box = NEW(RemoteBox);
    *box =
        (RemoteBox){commons, plan, on_ended, context, .dial_fd = -1, .ledger = {commons->record}};
    r = start_dialer(box, err) ?: start_bridge(box, bridge_fd, err);
    if (r < 0) {
        remote_box_free(box);
        return r;
    }
    *ret_stdio_fd = MOVE_FD(gate_fd);
    *ret_box = box;
    return 0;
}

void remote_box_leave(RemoteBox *box)
{
    worker_send(box->bridge, REMOTE_LEAVE, (Span){0}, -1);
}

void remote_box_kill(const RemoteBox *box)
{
    if (!box)
        return;
    worker_kill(box->bridge);
    worker_kill(box->dialer);
}

void remote_box_free(RemoteBox *box)
{
    if (!box)
        return;
    authorizer_free(box->authorizer);
    worker_free(box->bridge);
    worker_free(box->dialer);
    net_ledger_close(&box->ledger);
    close_fd(&box->dial_fd);
    set_token(box, NULL);
    free(box);
}
