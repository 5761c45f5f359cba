/* A request on its way to the server, and the reply on its way back. Either may end first. */
#include <errno.h>

#include "credential/scrub.h"
#include "net/exchange.h"

static const char GUEST_LEFT[] = "the guest closed the connection";

static int send_body(Connection *connection, size_t room, Error *err)
{
    Exchange *exchange = connection->exchange;
    Transfer *up = &connection->up;
    Duplex *server = &connection->server;
    if (transfer_is_done(up) || server->write_error)
        return 0;
    int r = exchange->holds_body
                ? transfer_run(up, &exchange->held, true, &server->output, room, err)
                : duplex_transfer(&connection->guest, up, &server->output, room, err);
    exchange_show_hint(connection);
    if (r >= 0 && transfer_is_done(up)) {
        request_clean_trailers(&up->trailers);
        transfer_finish(up, &server->output);
    }
    return r;
}

static bool is_sent(const Connection *connection)
{
    return transfer_is_done(&connection->up) && duplex_is_flushed(&connection->server) &&
           !connection->server.write_error;
}

static bool fail_request(Connection *connection, Error *err)
{
    Duplex *guest = &connection->guest;
    if (err->code == -EPIPE || guest->read_error)
        return connection_abort(connection, GUEST_LEFT);
    error_prefix(err, "the request was cut off");
    if (connection->exchange->replying)
        return connection_abort(connection, err->text);
    connection_report_end(connection, err->text);
    connection->broker->spec.reporter->hint(err);
    connection_drop_server(connection, true);
    connection_answer(connection, 400, err);
    return connection_close(connection);
}

static bool fail_reply(Connection *connection, Error *err)
{
    const Exchange *exchange = connection->exchange;
    /* The server closed a kept connection just as we used it. Clients know to try that again. */
    if (exchange->reused && !exchange->heard_server) {
        connection_report_end(connection, "the server closed a kept-alive connection");
        return connection_close(connection);
    }
    error_prefix(err, "the server's reply cannot be passed on");
    if (!exchange->replying)
        return connection_fail(connection, true, err);
    /* The framing lacks its end, so no client takes this for the whole. */
    connection_report_end(connection, err->text);
    if (connection->down.to != BODY_UNTIL_CLOSE)
        return connection_close(connection);
    return connection_abort(connection, NULL);
}

static void frame_reply(Connection *connection, HttpMessage *reply, const Scrub *scrub)
{
    Exchange *exchange = connection->exchange;
    HttpHead *head = &reply->head;
    BodyKind framing = reply->body;
    /* In chunks, even a reply that ends with its connection shows whether it is whole. */
    if (framing != BODY_NONE && (framing != BODY_SIZED || scrub->resized)) {
        framing = exchange->request.is_old ? BODY_UNTIL_CLOSE : BODY_CHUNKED;
        head_remove(head, "Content-Length");
    }
    if (framing == BODY_CHUNKED)
        head_set(head, "Transfer-Encoding", "chunked");
    if (exchange->request.is_old)
        head_remove(head, "Transfer-Encoding");

    /* A server that agrees early still wants the body. One that refuses does not. */
    exchange->finish_request = head->status < 300 && reply->keep_alive;
    exchange->server_stays = reply->keep_alive;
    exchange->guest_stays = exchange->request.keep_alive &&
                            (transfer_is_done(&connection->up) || exchange->finish_request);
    if (!exchange->guest_stays)
        head_set(head, "Connection", "close");
    connection->down = transfer_of(reply->body, reply->length, scrub->body, framing);
    exchange->replying = true;
}

static int pass_head(Connection *connection, HttpMessage *reply, Error *err)
{
    Exchange *exchange = connection->exchange;
    HttpHead *head = &reply->head;
    bool upgrades = head->status == 101;
    if (upgrades && !(exchange->facts.websocket && websocket_is_accepted(&exchange->offer, head)))
        return error_set(err, -EPROTO,
                         "it switches protocols, but not to a WebSocket we asked for");
    http_drop_hop_headers(head);
    if (upgrades)
        websocket_confirm(&exchange->offer, head);
    Scrub scrub = {0};
    int r = scrub_reply(&exchange->scope, head, reply->body != BODY_NONE, &scrub, err);
    if (r < 0) {
        filter_free(scrub.body);
        return r;
    }

    if (upgrades || head->status >= 200)
        connection->end.status = head->status;
    if (head->status >= 200)
        frame_reply(connection, reply, &scrub);
    if (head->status >= 200 || !exchange->request.is_old)
        head_write(head, &connection->guest.output);
    if (upgrades)
        relay_begin(connection, scrub.body);
    else if (head->status < 200)
        filter_free(scrub.body);
    return 1;
}

static int receive_head(Connection *connection, Error *err)
{
    Exchange *exchange = connection->exchange;
    Duplex *server = &connection->server;
    exchange->heard_server |= server->input.size > 0;

    HttpMessage reply = {0};
    int r = http_read_reply(&server->input, &exchange->scanned,
                            strcmp(connection->method, "HEAD") == 0, &reply, err);
    if (r > 0)
        r = pass_head(connection, &reply, err);
    head_free(&reply.head);
    if (r != 0)
        return r;
    if (duplex_fill(server, CONNECTION_READ_BYTES))
        return 1;
    return duplex_is_spent(server) ? duplex_explain(server, err) : 0;
}

static int receive_body(Connection *connection, size_t room, Error *err)
{
    Transfer *down = &connection->down;
    Buf *out = &connection->guest.output;
    if (transfer_is_done(down))
        return 0;
    int r = duplex_transfer(&connection->server, down, out, room, err);
    if (r < 0 || !transfer_is_done(down))
        return r;
    Scrub scrub = {0};
    if (down->trailers.count > 0)
        r = scrub_reply(&connection->exchange->scope, &down->trailers, false, &scrub, err);
    filter_free(scrub.body);
    if (r < 0)
        return r;
    transfer_finish(down, out);
    return 1;
}

/* The reply's last bytes are still in the guest's buffer, so the record is ahead of them. */
static bool finish(Connection *connection)
{
    const Exchange *exchange = connection->exchange;
    connection_report_end(connection, NULL);
    if (!exchange->server_stays || !is_sent(connection) || connection->server.ending)
        connection_drop_server(connection, false);
    return exchange->guest_stays && transfer_is_done(&connection->up)
               ? exchange_begin(connection)
               : connection_close(connection);
}

/* A server learns that its client has left, or has only stopped sending, as it would without us. */
static bool watch_guest(Connection *connection)
{
    Duplex *guest = &connection->guest;
    if (!is_sent(connection) && !connection->server.write_error)
        return false;
    if (guest->transport->gone || (guest->ended && connection->late)) {
        connection_report_end(connection, GUEST_LEFT);
        connection_drop_server(connection, false);
        return connection_abort(connection, NULL);
    }
    if (guest->input.size > 0 || connection->server.ending)
        return false;
    duplex_fill(guest, CONNECTION_READ_BYTES);
    if (guest->read_error)
        return connection_abort(connection, GUEST_LEFT);
    if (!guest->ended || guest->input.size > 0)
        return false;
    duplex_end(&connection->server);
    connection_set_limit(connection, connection->broker->spec.limits->head_ms);
    return true;
}

static bool forward(Connection *connection)
{
    Exchange *exchange = connection->exchange;
    Error err;
    int sent = send_body(connection, duplex_room(&connection->server), &err);
    if (sent < 0)
        return fail_request(connection, &err);

    size_t room = duplex_room(&connection->guest);
    int head = room > 0 && !exchange->replying ? receive_head(connection, &err) : 0;
    if (connection->phase != forward)
        return true;
    int body = head >= 0 && exchange->replying ? receive_body(connection, room, &err) : 0;
    if (head < 0 || body < 0)
        return fail_reply(connection, &err);

    bool must_send_on =
        exchange->finish_request && !is_sent(connection) && !connection->server.write_error;
    if (exchange->replying && transfer_is_done(&connection->down) && !must_send_on)
        return finish(connection);
    if ((head || body) && connection->server.ending)
        connection_set_limit(connection, connection->broker->spec.limits->head_ms);
    return watch_guest(connection) || sent || head || body;
}

bool reply_begin(Connection *connection)
{
    Exchange *exchange = connection->exchange;
    Duplex *server = &connection->server;
    connection->server_got_body |=
        exchange->request.body == BODY_CHUNKED || exchange->request.length > 0;
    head_write(&exchange->request.head, &server->output);
    head_free(&exchange->request.head);
    connection_enter(connection, forward, 0);

    /* The start of the body goes in one write with the head. */
    Error err;
    return send_body(connection, CONNECTION_READ_BYTES, &err) >= 0 ||
           fail_request(connection, &err);
}
