#include "net/connection.h"

#include <assert.h>
#include <errno.h>

#include "base/alloc.h"
#include "credential/swap.h"
#include "net/fetched.h"

enum {
    STEPS_PER_RUN = 16,
    /* How often the guest may put off the close by sending more. */
    MAX_LINGERS = 12,
};

static void on_late(void *context)
{
    Connection *connection = context;
    connection->late = true;
    connection_wake(connection);
}

Connection *connection_new(NetBroker *broker, Transport *guest)
{
    Connection *connection = NEW(Connection);
    connection->broker = broker;
    connection->protocol = "tcp";
    connection->guest.transport = guest;
    connection->timer = timer_new(broker->loop, on_late, connection);
    guest->wake = connection_wake;
    guest->owner = connection;
    return connection;
}

void connection_free(Connection *connection)
{
    connection_drop_server(connection, true);
    duplex_close(&connection->guest, true);
    exchange_clear(connection);
    postgres_login_free(connection->login);
    timer_free(connection->timer);
    timer_free(connection->orphan_timer);
    free(connection->refusal);
    free(connection);
}

void connection_set_limit(Connection *connection, uint64_t ms)
{
    connection->late = false;
    if (ms > 0)
        timer_start(connection->timer, ms);
    else
        timer_stop(connection->timer);
}

bool connection_enter(Connection *connection, Phase *phase, uint64_t limit_ms)
{
    connection->phase = phase;
    connection_set_limit(connection, limit_ms);
    return true;
}

static void on_orphaned(void *context)
{
    Connection *connection = context;
    /* A denial is never lost. Its turn comes soon enough. */
    if (connection->refusal)
        return;
    connection_abort(connection, "the guest closed the connection");
    connection_wake(connection);
}

bool connection_run(Connection *connection)
{
    NetBroker *broker = connection->broker;
    if (connection->phase && connection->guest.transport->gone && !connection->orphan_timer) {
        connection->orphan_timer = timer_new(broker->loop, on_orphaned, connection);
        timer_start(connection->orphan_timer, broker->spec.limits->orphan_ms);
    }
    bool changed = true;
    for (int i = 0; i < STEPS_PER_RUN && changed && connection->phase; i++) {
        changed = connection->phase(connection);
        changed |= duplex_flush(&connection->server);
        changed |= duplex_flush(&connection->guest);
    }
    duplex_trim(&connection->guest);
    duplex_trim(&connection->server);
    if (changed)
        connection_wake(connection);
    return connection->phase != NULL;
}

uint64_t connection_report(const Connection *connection, SecretSet secrets, const char *denial)
{
    const NetBrokerSpec *spec = &connection->broker->spec;
    const Secrets *all = &spec->setup->secrets;
    AUTO_BUF Buf names = {0};
    for (size_t i = 0; i < all->count; i++)
        if (secrets & SECRET_BIT(i))
            buf_printf(&names, "%s%s", names.size ? " " : "", all->items[i].name);

    const char *target = connection->target ?: "";
    Span path = {target, strcspn(target, "?")};
    AUTO_BUF Buf query = {0};
    if (target[path.size])
        swap_redact_query(all, span_of(target + path.size + 1), &query);
    return spec->reporter->net(&(NetReport){
        .protocol = span_of(connection->protocol),
        .host = span_of(connection->to.host),
        .port = connection->to.port,
        .method = span_of(connection->method),
        .path = path,
        .query = buf_span(&query),
        .secrets = buf_span(&names),
        .denial = span_of(denial),
    });
}

NetVerdict connection_ask(Connection *connection, const NetQuestion *question, Error *why)
{
    const NetJudge *judge = connection->broker->judge;
    const NetQuestion raw = {.request.to = connection->to};
    question = question ?: &raw;
    NetVerdict verdict = net_judge_ask(judge, question, why);
    connection->as_public =
        net_verdict_allows(verdict) && net_judge_allows_as_public(judge, question, verdict);
    return verdict;
}

int connection_allow(Connection *connection, NetVerdict verdict, SecretSet secrets, Error *why)
{
    assert(net_verdict_allows(verdict) && !connection->recorded);
    NetJudge *judge = connection->broker->judge;
    bool on_grant = verdict == NET_BY_GRANT || net_judge_needs_grant(judge, secrets);
    int r = net_judge_spend(judge, on_grant, why);
    if (r < 0)
        return r;

    /* This work may outlast the call, and what was opened for the call must not. */
    if (connection->server_on_grant && !on_grant)
        connection_drop_server(connection, true);
    connection->on_grant = connection->server_on_grant = on_grant;
    connection->end = (NetEndReport){.net = connection_report(connection, secrets, NULL)};
    connection->judged = connection->recorded = true;
    return 0;
}

void connection_report_end(Connection *connection, const char *error)
{
    if (!MOVE_VALUE(connection->recorded, false))
        return;
    NetEndReport end = connection->end;
    end.bytes_sent = connection->up.given;
    end.bytes_received = connection->down.taken;
    end.error = span_of(error);
    Fetched fetched;
    if (!error && end.status == 200 && strcmp(connection->method, "GET") == 0 &&
        fetched_identify(connection->target, &fetched)) {
        end.registry = span_of(fetched.registry);
        end.package = span_of(fetched.name);
        end.version = span_of(fetched.version);
    }
    connection->broker->spec.reporter->net_end(&end);
}

static void on_dialed(void *context, int fd, const Error *err)
{
    Connection *connection = context;
    connection->dial = NULL;
    connection_wake(connection);
    Transport *socket = fd < 0 ? NULL : transport_of_socket(connection->broker->loop, fd);
    if (socket) {
        socket->wake = connection_wake;
        socket->owner = connection;
        connection->server.transport = socket;
        return;
    }
    connection->dial_error = NEW(Error);
    *connection->dial_error = *err;
    connection->dial_error->code = fd;
    if (fd >= 0)
        error_record(connection->dial_error, -ENOTSOCK, "the dialer passed no socket");
}

void connection_dial(Connection *connection)
{
    assert(connection->recorded);
    connection_drop_server(connection, false);
    connection->server_on_grant = connection->on_grant;
    connection->server_as_public = connection->as_public;
    connection->server_got_body = false;
    connection->server_is = connection->to;
    connection->dial = dials_start(connection->broker->dials, &connection->to,
                                   connection->as_public, on_dialed, connection);
}

static int wait_or_time_out(const Connection *connection, Error *err)
{
    if (!connection->late)
        return 0;
    return error_set(err, -ETIMEDOUT, "%s did not answer within %llu seconds", connection->to.host,
                     (unsigned long long)connection->broker->spec.limits->dial_ms / 1000);
}

int connection_dialed(Connection *connection, Error *err)
{
    if (connection->dial_error) {
        *err = *connection->dial_error;
        return err->code;
    }
    return connection->server.transport ? 1 : wait_or_time_out(connection, err);
}

int connection_secured(Connection *connection, Error *err)
{
    int r = duplex_handshake(&connection->server);
    if (r < 0)
        return tls_explain(connection->server.ssl, connection->to.host, err);
    return r > 0 ? 1 : wait_or_time_out(connection, err);
}

void connection_drop_server(Connection *connection, bool reset)
{
    dials_cancel(connection->broker->dials, MOVE_PTR(connection->dial));
    free(MOVE_PTR(connection->dial_error));
    /* After an orderly close the kernel goes on sending, which a withdrawal could not stop. */
    duplex_close(&connection->server, MOVE_VALUE(connection->server_on_grant, false) || reset);
}

bool connection_abort(Connection *connection, const char *error)
{
    connection_report_end(connection, error);
    exchange_clear(connection);
    connection_drop_server(connection, true);
    duplex_close(&connection->guest, true);
    connection->on_grant = false;
    return connection_enter(connection, NULL, 0);
}

static bool discard_input(Duplex *guest)
{
    bool changed = duplex_fill(guest, SIZE_MAX);
    buf_consume(&guest->input, guest->input.size);
    return changed;
}

/* A guest that is still sending would get a reset from a close, and might lose our last words. */
static bool linger(Connection *connection)
{
    Duplex *guest = &connection->guest;
    bool changed = discard_input(guest);
    connection->still_sending |= changed;
    if (connection->late && MOVE_VALUE(connection->still_sending, false) &&
        ++connection->lingered < MAX_LINGERS)
        connection_set_limit(connection, connection->broker->spec.limits->linger_ms);
    if (!connection->late && !duplex_is_spent(guest))
        return changed;
    duplex_close(guest, guest->write_error != 0);
    return connection_enter(connection, NULL, 0);
}

static bool send_the_rest(Connection *connection)
{
    if (!connection->guest.end_sent)
        return discard_input(&connection->guest);
    return connection_enter(connection, linger, connection->broker->spec.limits->linger_ms);
}

bool connection_close(Connection *connection)
{
    exchange_clear(connection);
    connection_drop_server(connection, false);
    connection->on_grant = false;
    duplex_end(&connection->guest);
    return connection_enter(connection, send_the_rest, 0);
}
