#include "monitor/authorizer.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <time.h>

#include "base/address.h"
#include "base/alloc.h"
#include "base/timer.h"
#include "monitor/browser.h"
#include "monitor/login_dialer.h"
#include "monitor/login_page.h"
#include "monitor/login_plan.h"
#include "monitor/login_store.h"

enum {
    /* In one session, so that a server cannot keep opening the browser. */
    MAX_LOGIN_PAGES = 5,
    LOCK_RETRY_MS = 50,
    CALLBACK_BACKLOG = 32,
};

struct Authorizer {
    Commons *commons;
    const NetPlan *net;
    AuthorizerPurpose purpose;
    KeptIn place;
    char *refused_token;
    Authorized *on_done;
    void *context;

    Timer *limit;
    Timer *turn; /* for the lock, and then for `on_done` */
    int lock_fd;
    bool has_waited;
    StoredLogin login;
    OauthSetup setup;
    LoginDialer *dialer;
    Worker *program;
    unsigned requests_seen; /* a bit for each OauthType, since none comes twice */
    LoginPage *page;

    bool finished;
    Error failure; /* its code is 0 if there is a token */
};

int authorizer_recall(const Policy *policy, Buf *out, Error *err)
{
    AUTO(stored_login_free) StoredLogin login = {0};
    int r = login_store_get(policy, &login, err);
    if (r > 0 && stored_login_is_live(&login))
        buf_add_text(out, login.token);
    return r < 0 ? r : 0;
}

/* The first outcome stands. It is told later, when none of our parts is in the middle of an event.
 */
static void finish(void *context, const Error *failure)
{
    Authorizer *authorizer = context;
    if (MOVE_VALUE(authorizer->finished, true))
        return;
    if (failure) {
        authorizer->failure = *failure;
        authorizer->failure.code = failure->code ?: -EIO;
    }
    timer_start(authorizer->turn, 0);
}

static void tell_outcome(Authorizer *authorizer)
{
    Error failure = authorizer->failure;
    /* A client of `serve` is a stranger to this host, whose paths and options a cause may name. */
    if (failure.code < 0 && authorizer->purpose == AUTHORIZE_SESSION &&
        authorizer->net->policy.principal) {
        console_write_error(authorizer->commons->console, &failure);
        error_record(&failure, -EACCES, "this service is not logged in to the server");
        error_advise(&failure, "Tell its operator. The log of this service has the cause.");
    }
    authorizer->on_done(authorizer->context, authorizer->login.token,
                        failure.code < 0 ? &failure : NULL);
}

static void on_limit(void *context)
{
    Error failure;
    error_record(&failure, -ETIMEDOUT, "the login was not finished within 10 minutes");
    error_advise(&failure, "To try again, run: fourwalls login %s",
                 ((Authorizer *)context)->setup.selector);
    finish(context, &failure);
}

static void go_on(const Authorizer *authorizer, uint32_t number, int fd)
{
    AUTO_BUF Buf answer = {0};
    put_u32(&answer, number);
    worker_send(authorizer->program, OAUTH_GO_ON, buf_span(&answer), fd);
}

static int broke_protocol(Error *err)
{
    return error_set(err, -EBADMSG, "the login broke its protocol");
}

static int take_tie(Authorizer *authorizer, const char *issuer, Error *err)
{
    int r = login_store_tie(&authorizer->net->policy, issuer, authorizer->place, err);
    if (r == 0)
        go_on(authorizer, 0, -1);
    return r;
}

static int take_listen(Authorizer *authorizer, Error *err)
{
    uint16_t port = authorizer->net->policy.remote.callback_port;
    Address address = {.v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}};
    socklen_t size = sizeof(address.v4);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, size) < 0 || listen(fd, CALLBACK_BACKLOG) < 0 ||
        getsockname(fd, &address.any, &size) < 0) {
        int r = error_sys(err, -errno, "cannot await the login at 127.0.0.1:%u", port);
        return error_fix(err, r, "End what uses that port, or change --callback-port.");
    }
    go_on(authorizer, ntohs(address.v4.sin_port), MOVE_FD(fd));
    return 0;
}

static void on_probed(void *context, const Error *failure)
{
    const Authorizer *authorizer = context;
    if (!authorizer->finished)
        login_page_settle(authorizer->page, failure);
}

static int take_show(Authorizer *authorizer, const OauthRequest *request, Error *err)
{
    const LoginPageSpec spec = {
        .commons = authorizer->commons,
        .net = authorizer->net,
        .setup = &authorizer->setup,
        .program = authorizer->program,
        .owns_input = authorizer->purpose != AUTHORIZE_SESSION,
        .on_failure = finish,
        .context = authorizer,
    };
    int r = login_page_new(&spec, request, &authorizer->page, err);
    if (r < 0)
        return r;
    authorizer->commons->login_pages++;
    const Endpoint *doubt = login_page_doubt(authorizer->page);
    if (doubt)
        login_dialer_probe(authorizer->dialer, doubt);
    else
        login_page_settle(authorizer->page, NULL);
    return 0;
}

static int take_done(Authorizer *authorizer, OauthRequest *request, Error *err)
{
    StoredLogin *login = &authorizer->login;
    stored_login_free(login);
    login->token = MOVE_PTR(request->token);
    login->expires_s = request->life_s ? time(NULL) + request->life_s : 0;
    login->state = MOVE_PTR(request->state);
    bool revokes = authorizer->purpose == AUTHORIZE_LOGOUT;
    if (!revokes && !login->token[0])
        return broke_protocol(err);
    int r = revokes ? 0 : login_store_set(&authorizer->net->policy, login, authorizer->place, err);
    if (r < 0 && authorizer->purpose != AUTHORIZE_SESSION)
        return r;
    if (r < 0) {
        error_prefix(err, "the login lasts only for this session");
        error_advise(err, "Run: fourwalls login %s --store file", authorizer->setup.selector);
        console_write_error(authorizer->commons->console, err);
    }
    finish(authorizer, NULL);
    return 0;
}

static int take_message(Authorizer *authorizer, uint32_t type, Reader *payload, Error *err)
{
    OauthTask task = authorizer->setup.task;
    bool has_user = task == OAUTH_BROWSER || task == OAUTH_NO_BROWSER;
    AUTO(oauth_request_free) OauthRequest request = {0};
    if (oauth_request_read(type, payload, &request) < 0 || authorizer->requests_seen & (1U << type))
        return broke_protocol(err);
    authorizer->requests_seen |= 1U << type;
    if (type == OAUTH_TIE && task != OAUTH_REVOKE)
        return take_tie(authorizer, request.issuer, err);
    if (type == OAUTH_LISTEN && has_user)
        return take_listen(authorizer, err);
    if (type == OAUTH_SHOW && has_user)
        return take_show(authorizer, &request, err);
    if (type == OAUTH_DONE)
        return take_done(authorizer, &request, err);
    if (type != OAUTH_FAILED)
        return broke_protocol(err);
    *err = request.failure;
    return -EACCES;
}

static int on_message(void *context, uint32_t type, Reader *payload)
{
    Authorizer *authorizer = context;
    Error err;
    if (!authorizer->finished && take_message(authorizer, type, payload, &err) < 0)
        finish(authorizer, &err);
    return 0;
}

static int on_own_report(void *context, uint32_t type, Reader *payload, Buf *answer, Error *err)
{
    return login_dialer_take_report(((Authorizer *)context)->dialer, type, payload, answer, err);
}

static int start_program(Authorizer *authorizer, Error *err)
{
    static const LoginDialerEvents EVENTS = {finish, on_probed};
    static const WorkerKind PROGRAM = {
        .program = "fourwalls-oauth",
        .title = "the login",
        .reports = REPORT_BIT(REPORT_NET) | REPORT_BIT(REPORT_NET_END) | REPORT_BIT(REPORT_NOTICE),
        .max_message_bytes = OAUTH_MAX_MESSAGE_BYTES,
        .on_message = on_message,
        .on_own_report = on_own_report,
        .on_failure = finish,
    };
    AUTO_CLOSE int dial_fd = -1;
    int r = login_dialer_start(authorizer->commons, authorizer->net, &EVENTS, authorizer,
                               &authorizer->dialer, &dial_fd, err);
    r = r
            ?: worker_start(authorizer->commons, &PROGRAM, (WorkerFds){-1, -1, {dial_fd}, 1},
                            authorizer, &authorizer->program, err);
    if (r < 0)
        return r;
    OauthSetup borrowed = authorizer->setup;
    borrowed.token = borrowed.task == OAUTH_REVOKE ? authorizer->login.token : "";
    borrowed.state = authorizer->login.state;
    AUTO_BUF Buf message = {0};
    login_plan_put(authorizer->net, &borrowed, &message);
    worker_send(authorizer->program, OAUTH_SETUP, buf_span(&message), -1);
    explicit_bzero(message.data, message.size);
    return 0;
}

/* One at a time: an issuer that sees a refresh token twice may revoke the whole login. */
static int take_turn(Authorizer *authorizer, Error *err)
{
    if (flock(authorizer->lock_fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_sys(err, -errno, "cannot lock the stored login");
        if (!MOVE_VALUE(authorizer->has_waited, true))
            console_write_text(authorizer->commons->console,
                               span_of("fourwalls: waiting for another session's login.\n"
                                       "  If that one is stuck, find it with: fourwalls ps\n"));
        timer_start(authorizer->turn, LOCK_RETRY_MS);
        return 0;
    }
    StoredLogin *login = &authorizer->login;
    int r = login_store_get(&authorizer->net->policy, login, err);
    if (r < 0)
        return r;
    if (authorizer->purpose != AUTHORIZE_SESSION || !stored_login_is_live(login) ||
        strcmp(login->token, authorizer->refused_token) == 0)
        return start_program(authorizer, err);
    finish(authorizer, NULL);
    return 0;
}

static void on_turn(void *context)
{
    Authorizer *authorizer = context;
    Error err;
    if (authorizer->finished)
        tell_outcome(authorizer);
    else if (take_turn(authorizer, &err) < 0)
        finish(authorizer, &err);
}

static OauthTask choose_task(const Commons *commons, const AuthorizerSpec *spec)
{
    if (spec->purpose == AUTHORIZE_LOGOUT)
        return OAUTH_REVOKE;
    if (spec->purpose != AUTHORIZE_SESSION)
        return spec->purpose == AUTHORIZE_LOGIN && browser_program() ? OAUTH_BROWSER
                                                                     : OAUTH_NO_BROWSER;
    bool may_ask = commons->login_pages < MAX_LOGIN_PAGES;
    return may_ask && browser_program() ? OAUTH_BROWSER : OAUTH_REFRESH;
}

static int prepare(Authorizer *authorizer, Error *err)
{
    int r = login_plan_fill(authorizer->net, &authorizer->setup, err);
    r = r ?: login_store_open_lock(&authorizer->net->policy, err);
    if (r >= 0)
        authorizer->lock_fd = r;
    return r;
}

Authorizer *authorizer_start(Commons *commons, const AuthorizerSpec *spec, Authorized *on_done,
                             void *context)
{
    Authorizer *authorizer = NEW(Authorizer);
    *authorizer = (Authorizer){
        .commons = commons,
        .net = spec->net,
        .purpose = spec->purpose,
        .place = spec->place,
        .refused_token = xstrdup(spec->refused_token ?: ""),
        .on_done = on_done,
        .context = context,
        .limit = timer_new(commons->loop, on_limit, authorizer),
        .turn = timer_new(commons->loop, on_turn, authorizer),
        .lock_fd = -1,
        .setup.task = choose_task(commons, spec),
        .setup.status = spec->status,
        .setup.challenge = xstrndup(spec->challenge.data ?: "", spec->challenge.size),
    };
    timer_start(authorizer->limit, OAUTH_LIMIT_MS);
    timer_start(authorizer->turn, 0);
    Error err;
    if (prepare(authorizer, &err) < 0)
        finish(authorizer, &err);
    return authorizer;
}

void authorizer_free(Authorizer *authorizer)
{
    if (!authorizer)
        return;
    worker_free(authorizer->program);
    login_dialer_free(authorizer->dialer);
    login_page_free(authorizer->page);
    timer_free(authorizer->limit);
    timer_free(authorizer->turn);
    close_fd(&authorizer->lock_fd);
    stored_login_free(&authorizer->login);
    oauth_setup_free(&authorizer->setup);
    free(authorizer->refused_token);
    free(authorizer);
}
