#include "monitor/login_dialer.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/sys.h"
#include "monitor/net_ledger.h"
#include "policy/remote.h"

struct LoginDialer {
    const LoginDialerEvents *events;
    void *context;
    Worker *worker;
    Channel *to_dialer;
    Channel *to_program;
    NetLedger ledger;
    Endpoint on_record; /* of the latest request, until it is dialed; else its port is 0 */

    /* Only the latest dial is answered. The numbers are ours, so that none passes for a probe. */
    uint32_t dial_count;
    bool is_dialing;
    uint32_t programs_id;
    bool probes;
};

static void send_dial(LoginDialer *dialer, DialerType type, const Endpoint *to)
{
    AUTO_BUF Buf message = {0};
    dialer->is_dialing = true;
    put_u32(&message, ++dialer->dial_count);
    put_endpoint(&message, to);
    channel_send(dialer->to_dialer, type, buf_span(&message));
}

void login_dialer_probe(LoginDialer *dialer, const Endpoint *to)
{
    dialer->probes = true;
    send_dial(dialer, DIALER_DIAL_PUBLIC, to);
}

static int on_dial(void *context, uint32_t type, Reader *payload)
{
    LoginDialer *dialer = context;
    const Endpoint allowed = MOVE_VALUE(dialer->on_record, (Endpoint){0});
    DialerRequest request;
    if (dialer_request_read(type, payload, &request) < 0 || request.as_public ||
        !endpoint_equal(&request.to, &allowed) || dialer->probes ||
        stream_backlog(channel_stream(dialer->to_program)) > 0)
        return -EBADMSG;
    dialer->programs_id = request.id;
    send_dial(dialer, DIALER_DIAL, &request.to);
    return 0;
}

static int on_dialed(void *context, uint32_t type, Reader *payload)
{
    LoginDialer *dialer = context;
    bool is_connected = type == DIALER_CONNECTED;
    AUTO_CLOSE int fd = is_connected ? stream_take_fd(channel_stream(dialer->to_dialer)) : -1;
    if (reader_u32(payload) != dialer->dial_count || !MOVE_VALUE(dialer->is_dialing, false))
        return 0;
    if (MOVE_VALUE(dialer->probes, false)) {
        Error failure;
        reader_error(payload, &failure);
        dialer->events->on_probed(dialer->context, is_connected ? NULL : &failure);
        return 0;
    }
    AUTO_BUF Buf message = {0};
    put_u32(&message, dialer->programs_id);
    buf_add_span(&message, payload->rest);
    channel_send_fd(dialer->to_program, type, buf_span(&message), MOVE_FD(fd));
    return 0;
}

static void on_failure(void *context, const Error *cause)
{
    const LoginDialer *dialer = context;
    dialer->events->on_failure(dialer->context, cause);
}

/* If a process has gone, its exit says why. */
static void on_close(void *context, int error, const char *offence)
{
    if (error == 0)
        return;
    Error cause;
    error_record(&cause, error, "%s", offence);
    on_failure(context, &cause);
}

static void on_dialer_close(void *context, int error)
{
    on_close(context, error, "the dialer broke its protocol");
}

static void on_program_close(void *context, int error)
{
    on_close(context, error, "the login asked for a connection that is not on record");
}

int login_dialer_take_report(LoginDialer *dialer, uint32_t type, Reader *payload, Buf *answer,
                             Error *err)
{
    Reader ahead = *payload;
    NetReport report;
    int r = net_ledger_take(&dialer->ledger, type, payload, answer, err);
    dialer->on_record = (Endpoint){0};
    if (r == 0 && type == REPORT_NET && report_read_net(&ahead, &report) == 0 &&
        report.denial.size == 0 && report.host.size <= HOST_MAX_BYTES) {
        memcpy(dialer->on_record.host, report.host.data, report.host.size);
        dialer->on_record.port = report.port;
    }
    return r;
}

static int put_setup(const NetPlan *net, Buf *out, Error *err)
{
    const HttpUrl url = remote_url(&net->policy.remote);
    AUTO(dialer_setup_free) DialerSetup setup = {.proxies = proxy_settings_from_environment()};
    strlist_add_all(&setup.allow, net->reach.allow.items);
    strlist_add(&setup.allow, "*");
    strlist_add_all(&setup.deny, net->reach.deny.items);
    dialer_setup_add_resolves(&setup, net->policy.resolves, net->policy.resolve_count);
    /* Plain HTTP is for loopback alone, and must not leave through a proxy. */
    const char *proxy =
        url.tls ? proxy_settings_choose(&setup.proxies, PROXY_FOR_HTTPS, &url.endpoint) : NULL;
    int r = dialer_setup_add_route(&setup, &url.endpoint, proxy, err);
    put_dialer_setup(out, &setup);
    return r;
}

int login_dialer_start(Commons *commons, const NetPlan *net, const LoginDialerEvents *events,
                       void *context, LoginDialer **ret_dialer, int *ret_dial_fd, Error *err)
{
    static const WorkerKind DIALER = {"fourwalls-dialer", "the dialer", .on_failure = on_failure};
    static const ChannelEvents FROM_DIALER = {on_dialed, on_dialer_close};
    static const ChannelEvents FROM_PROGRAM = {on_dial, on_program_close};
    AUTO_BUF Buf setup = {0};
    int r = put_setup(net, &setup, err);
    if (r < 0)
        return r;
    AUTO_CLOSE int dialers_fd = -1;
    AUTO_CLOSE int to_dialer_fd = -1;
    AUTO_CLOSE int programs_fd = -1;
    AUTO_CLOSE int to_program_fd = -1;
    r = sys_socketpair(&dialers_fd, &to_dialer_fd) ?: sys_socketpair(&programs_fd, &to_program_fd);
    if (r < 0)
        return error_sys(err, r, "cannot start the dialer");
    AUTO_FREE LoginDialer *dialer = NEW(LoginDialer);
    *dialer = (LoginDialer){events, context, .ledger = {commons->record}};
    r = worker_start(commons, &DIALER, (WorkerFds){-1, -1, {dialers_fd}, 1}, dialer,
                     &dialer->worker, err);
    if (r < 0)
        return r;
    worker_send(dialer->worker, DIALER_SETUP, buf_span(&setup), -1);
    dialer->to_dialer = channel_new(commons->loop, MOVE_FD(to_dialer_fd), STREAM_TAKES_FDS,
                                    DIALER_MAX_MESSAGE_BYTES, &FROM_DIALER, dialer);
    dialer->to_program = channel_new(commons->loop, MOVE_FD(to_program_fd), 0,
                                     DIALER_MAX_MESSAGE_BYTES, &FROM_PROGRAM, dialer);
    *ret_dial_fd = MOVE_FD(programs_fd);
    *ret_dialer = MOVE_PTR(dialer);
    return 0;
}

void login_dialer_free(LoginDialer *dialer)
{
    if (!dialer)
        return;
    worker_free(dialer->worker);
    channel_free(dialer->to_dialer);
    channel_free(dialer->to_program);
    net_ledger_close(&dialer->ledger);
    free(dialer);
}
