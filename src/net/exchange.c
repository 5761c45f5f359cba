/* A request, from its first byte until it is on record and has a connection to its server. */
#include "net/exchange.h"

#include <errno.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"
#include "credential/scrub.h"

void exchange_show_hint(Connection *connection)
{
    Error *hint = &connection->exchange->swap.hint;
    if (hint->code)
        connection->broker->spec.reporter->hint(hint);
    hint->code = 0;
}

void exchange_clear(Connection *connection)
{
    transfer_free(&connection->up);
    transfer_free(&connection->down);
    connection->up = connection->down = (Transfer){0};
    free(MOVE_PTR(connection->method));
    free(MOVE_PTR(connection->target));
    Exchange *exchange = MOVE_PTR(connection->exchange);
    if (!exchange)
        return;
    filter_free(exchange->swap.body);
    head_free(&exchange->request.head);
    buf_free(&exchange->held);
    connection->broker->held_bytes -= exchange->held_share;
    free(exchange);
}

static bool refuse(Connection *connection, unsigned status, const Error *why)
{
    return connection_refuse(connection, NET_REFUSED, status, why);
}

static bool await_server(Connection *connection)
{
    Error err;
    int r = connection_dialed(connection, &err);
    if (r < 0)
        return connection_fail_dial(connection, true, r, &err);
    if (r > 0 && connection->guest.ssl) {
        if (!connection->server.ssl) {
            SSL *ssl = tls_connect(connection->broker->spec.tls, connection->to.host, true);
            if (!ssl)
                return connection_abort(connection, "TLS could not be started");
            duplex_start_tls(&connection->server, ssl);
        }
        r = connection_secured(connection, &err);
        if (r < 0)
            return connection_fail(connection, true, &err);
    }
    if (r == 0 && connection->guest.transport->failed)
        return connection_abort(connection, "the guest reset the connection");
    return r > 0 && reply_begin(connection);
}

/* Between requests a server has nothing to say. Bytes from it would pass for the next reply. */
static void check_idle_server(Connection *connection)
{
    Duplex *server = &connection->server;
    duplex_fill(server, 1);
    if (server->input.size > 0 || duplex_is_spent(server) || server->write_error)
        connection_drop_server(connection, false);
}

/* The guest's connection has one scheme for life, and so has the server's. */
static bool may_reuse_server(const Connection *connection)
{
    /* A server that skips a body reads it as a request. Half of one would take in the next head. */
    if (connection->server_got_body && connection->exchange->swap.used)
        return false;
    /* One that was dialed for a rule that names the host may lead to a private address. */
    return connection->server.transport &&
           endpoint_equal(&connection->server_is, &connection->to) &&
           (connection->server_as_public || !connection->as_public);
}

static bool find_server(Connection *connection)
{
    check_idle_server(connection);
    if (may_reuse_server(connection)) {
        connection->exchange->reused = true;
        return reply_begin(connection);
    }
    connection_dial(connection);
    return connection_enter(connection, await_server, connection->broker->spec.limits->dial_ms);
}

/* Refuses the request unless the grants in force now allow it. */
static bool is_allowed(Connection *connection, NetVerdict *ret_verdict)
{
    Exchange *exchange = connection->exchange;
    const NetJudge *judge = connection->broker->judge;
    bool tls = connection->guest.ssl != NULL;
    const NetQuestion question = {
        .request = {connection->to, tls, connection->method, connection->target},
        .override = exchange->facts.override[0] ? exchange->facts.override : NULL,
        .websocket = exchange->facts.websocket,
    };
    Error why;
    *ret_verdict = connection_ask(connection, &question, &why);
    exchange->scope = net_judge_scope(judge, &connection->to, tls);
    if (net_verdict_allows(*ret_verdict))
        return true;
    connection_refuse(connection, *ret_verdict, 403, &why);
    return false;
}

static bool dispatch(Connection *connection, NetVerdict verdict)
{
    Exchange *exchange = connection->exchange;
    HttpMessage *request = &exchange->request;
    if (exchange->facts.websocket)
        websocket_offer(&request->head, &exchange->offer);
    scrub_prepare_request(&exchange->scope, &request->head);
    Error why;
    Buf *body = exchange->holds_body ? &exchange->held : NULL;
    if (swap_request(&exchange->scope, &request->head, body, &exchange->swap, &why) < 0 ||
        connection_allow(connection, verdict, exchange->swap.used, &why) < 0)
        return refuse(connection, 403, &why);
    exchange_show_hint(connection);

    if (body && request->body == BODY_NONE && body->size > 0)
        request->body = BODY_SIZED;
    if (body) {
        request->length = body->size;
        request_set_framing(request);
    }
    HttpHead trailers = connection->up.trailers;
    connection->up = transfer_of(body ? BODY_SIZED : request->body, request->length,
                                 MOVE_PTR(exchange->swap.body), request->body);
    connection->up.trailers = trailers;
    return find_server(connection);
}

static bool refuse_large_body(Connection *connection, const char *what, size_t limit)
{
    AUTO_FREE char *size = text_size(limit);
    Error why;
    error_record(&why, -EMSGSIZE, "its body must be held to add a credential, and %s at most %s",
                 what, size);
    error_advise(&why, "Send smaller bodies, or fewer at once.");
    return refuse(connection, 413, &why);
}

static bool hold_body(Connection *connection)
{
    Exchange *exchange = connection->exchange;
    NetBroker *broker = connection->broker;
    const NetLimits *limits = broker->spec.limits;
    Error why;
    int r = duplex_transfer(&connection->guest, &connection->up, &exchange->held, 64 * 1024, &why);
    if (r < 0)
        return refuse(connection, 400, &why);
    size_t others = broker->held_bytes - exchange->held_share;
    bool too_large = MAX(exchange->held.size, exchange->request.length) > SWAP_MAX_BODY_BYTES;
    if (too_large || others + exchange->held.size > limits->held_bytes) {
        buf_free(&exchange->held);
        return too_large
                   ? refuse_large_body(connection, "may be", SWAP_MAX_BODY_BYTES)
                   : refuse_large_body(connection, "all such together may be", limits->held_bytes);
    }
    exchange->held_share = exchange->held.size;
    broker->held_bytes = others + exchange->held_share;

    NetVerdict verdict;
    if (transfer_is_done(&connection->up))
        return !is_allowed(connection, &verdict) || dispatch(connection, verdict);
    if (r > 0)
        connection_set_limit(connection, limits->head_ms);
    if (!connection->late)
        return r > 0;
    error_record(&why, -ETIMEDOUT, "its body stopped coming");
    return refuse(connection, 408, &why);
}

static bool begin_holding(Connection *connection)
{
    HttpMessage *request = &connection->exchange->request;
    if (http_lists(&request->head, "Expect", "100-continue") &&
        request->length <= SWAP_MAX_BODY_BYTES)
        buf_add_text(&connection->guest.output, "HTTP/1.1 100 Continue\r\n\r\n");
    head_remove(&request->head, "Expect");
    connection->exchange->holds_body = true;
    connection->up = transfer_of(request->body, request->length, NULL, BODY_UNTIL_CLOSE);
    return connection_enter(connection, hold_body, connection->broker->spec.limits->head_ms);
}

static bool take_request(Connection *connection, int r, Error *why)
{
    Exchange *exchange = connection->exchange;
    HttpHead *head = &exchange->request.head;
    if (r > 0)
        r = request_prepare(&exchange->request, &connection->to, connection->guest.ssl,
                            &exchange->facts, why);
    if (head->method)
        connection->method = xstrdup(head->method);
    /* Any other form may hold a password. */
    if (head->target && head->target[0] == '/')
        connection->target = xstrdup(head->target);
    if (r < 0)
        return refuse(connection, r == -EACCES ? 403 : r == -EMSGSIZE ? 431 : 400, why);

    connection->to = exchange->facts.to;
    NetVerdict verdict;
    if (!is_allowed(connection, &verdict))
        return true;
    return swap_needs_body(&exchange->scope, head) ? begin_holding(connection)
                                                   : dispatch(connection, verdict);
}

static bool read_head(Connection *connection)
{
    Exchange *exchange = connection->exchange;
    Duplex *guest = &connection->guest;
    Error why;
    int r = http_read_request(&guest->input, &exchange->scanned, &exchange->request, &why);
    if (r != 0)
        return take_request(connection, r, &why);
    if (!connection->late && duplex_fill(guest, CONNECTION_READ_BYTES))
        return true;
    if (!connection->late && !duplex_is_spent(guest))
        return false;
    if (guest->input.size == 0)
        return connection_close(connection);
    error_record(&why, -EPIPE, "its head did not come to an end");
    return refuse(connection, connection->late ? 408 : 400, &why);
}

static bool await_request(Connection *connection)
{
    Duplex *guest = &connection->guest;
    check_idle_server(connection);
    /* Replies must not pile up for a guest that sends requests and reads nothing. */
    if (!duplex_is_flushed(guest))
        return false;
    if (guest->input.size == 0)
        duplex_fill(guest, CONNECTION_READ_BYTES);
    if (guest->input.size == 0)
        return duplex_is_spent(guest) && connection_close(connection);
    connection->exchange = NEW(Exchange);
    connection_enter(connection, read_head, connection->broker->spec.limits->head_ms);
    read_head(connection);
    return true;
}

bool exchange_begin(Connection *connection)
{
    exchange_clear(connection);
    connection->protocol = connection->guest.ssl ? "https" : "http";
    connection->on_grant = false;
    return connection_enter(connection, await_request, 0);
}
