/*
 * What comes back from a replica's address. A stranger's bytes never pass for a reply. A replica's
 * replies, which lie between bytes of 0xff, each reach their own call and read as they would alone.
 * The linker takes the stand-ins below for `serve`, the socket and the clock.
 */
#include "front/replica_line.h"

#include <errno.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/timer.h"
#include "choices.h"
#include "front/replica_tls.h"
#include "front/replica_words.h"
#include "fuzz.h"
#include "http/transfer.h"
#include "net/transport.h"

enum {
    MAX_CALLS = 4,
    MAX_HEARD_BYTES = 1024,
};

struct Timer {
    void (*on_time)(void *context);
    void *context;
    bool is_due;
};

/* The other end. There is one connection at a time, and it has two timers. */
static struct {
    Transport transport;
    SSL *ssl; /* NULL between connections */
    bool is_stranger;
    bool has_closed;
    size_t piece_bytes;
    UplinkSocket *on_dialed;
    void *dial_context;
    Timer *timers[2];
} peer;

typedef struct {
    unsigned status;
    Buf body;
    bool has_ended;
    ReplicaEnd end;
} Outcome;

static void outcome_free(Outcome *outcome)
{
    buf_free(&outcome->body);
}

Timer *timer_new(uv_loop_t *loop __attribute__((unused)), void (*on_time)(void *context),
                 void *context)
{
    Timer **place = &peer.timers[peer.timers[0] != NULL];
    REQUIRE(!*place);
    *place = NEW(Timer);
    **place = (Timer){on_time, context};
    return *place;
}

void timer_free(Timer *timer)
{
    free(MOVE_PTR(peer.timers[timer == peer.timers[1]]));
}

/* No time limit ever passes. */
void timer_start(Timer *timer, uint64_t delay_ms)
{
    timer->is_due = delay_ms <= 1;
}

void timer_stop(Timer *timer)
{
    timer->is_due = false;
}

UplinkQuestion *uplink_dial(Uplink *uplink __attribute__((unused)),
                            const char *peer_address __attribute__((unused)),
                            UplinkSocket *on_answer, void *context)
{
    peer.on_dialed = on_answer;
    peer.dial_context = context;
    return NULL;
}

void uplink_cancel(UplinkQuestion *question __attribute__((unused)))
{
}

static ssize_t receive(Transport *transport __attribute__((unused)), void *data, size_t size)
{
    int n = BIO_read(SSL_get_wbio(peer.ssl), data, (int)MIN(size, peer.piece_bytes));
    return n > 0 ? n : peer.has_closed ? 0 : -EAGAIN;
}

static ssize_t send_some(Transport *transport, Span bytes)
{
    REQUIRE(BIO_write(SSL_get_rbio(peer.ssl), bytes.data, (int)bytes.size) > 0);
    if (!peer.is_stranger)
        SSL_do_handshake(peer.ssl);
    transport->wake(transport->owner);
    return (ssize_t)bytes.size;
}

static size_t room(const Transport *transport __attribute__((unused)))
{
    return SIZE_MAX;
}

static void hang_up(Transport *transport __attribute__((unused)),
                    bool reset __attribute__((unused)))
{
    SSL_free(MOVE_PTR(peer.ssl));
}

static SSL_CTX *keyed_tls(void)
{
    static SSL_CTX *tls;
    Error err;
    REQUIRE(tls || replica_tls_new(span_of("the key"), &tls, &err) == 0);
    return tls;
}

Transport *transport_of_socket(uv_loop_t *loop __attribute__((unused)),
                               int fd __attribute__((unused)))
{
    static const TransportCalls CALLS = {receive, send_some, room, .close = hang_up};
    REQUIRE(!peer.ssl);
    peer.ssl = SSL_new(keyed_tls());
    SSL_set_bio(peer.ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(peer.ssl);
    peer.has_closed = false;
    peer.transport = (Transport){&CALLS};
    return &peer.transport;
}

static void settle(void)
{
    if (peer.on_dialed)
        MOVE_PTR(peer.on_dialed)(peer.dial_context, 0, NULL);
    if (peer.ssl)
        peer.transport.wake(peer.transport.owner);
    for (size_t i = 0; i < COUNT_OF(peer.timers); i++)
        while (peer.timers[i] && MOVE_VALUE(peer.timers[i]->is_due, false))
            peer.timers[i]->on_time(peer.timers[i]->context);
}

static void on_head(void *context, HttpMessage *reply)
{
    Outcome *outcome = context;
    REQUIRE(!peer.is_stranger && !outcome->has_ended && outcome->status == 0);
    outcome->status = reply->head.status;
    /* As it would go on to the client, in a framing of our own. */
    replica_trim_reply(&reply->head);
    REQUIRE(!head_get(&reply->head, "Content-Length") &&
            !head_get(&reply->head, "Transfer-Encoding"));
}

static void on_body(void *context, Span bytes)
{
    Outcome *outcome = context;
    REQUIRE(outcome->status != 0 && !outcome->has_ended);
    buf_add_span(&outcome->body, bytes);
}

static void on_end(void *context, ReplicaEnd end)
{
    Outcome *outcome = context;
    REQUIRE(!MOVE_VALUE(outcome->has_ended, true));
    outcome->end = end;
}

static void read_alone(Span bytes, Outcome *outcome)
{
    AUTO_BUF Buf input = {0};
    buf_add_span(&input, bytes);
    HttpMessage reply = {0};
    Error err;
    outcome->end = REPLICA_BROKEN;
    while (outcome->status < 200) {
        int r = http_read_reply(&input, &(size_t){0}, false, &reply, &err);
        outcome->status = r > 0 ? reply.head.status : 0;
        head_free(&reply.head);
        if (r <= 0)
            return;
    }
    AUTO(transfer_free)
    Transfer body = transfer_of(reply.body, reply.length, NULL, BODY_UNTIL_CLOSE);
    while (!transfer_is_done(&body))
        if (transfer_run(&body, &input, true, &outcome->body, bytes.size + 1, &err) <= 0)
            return;
    outcome->end = REPLICA_ANSWERED;
}

static void answer_as_replica(const HttpHead *request, Span reply)
{
    AUTO_BUF Buf expected = {0};
    head_write(request, &expected);
    char heard[MAX_HEARD_BYTES];
    int size = SSL_read(peer.ssl, heard, sizeof(heard));
    REQUIRE(size > 0 && span_equal((Span){heard, (size_t)size}, buf_span(&expected)));
    while (reply.size > 0 && peer.ssl) {
        size_t piece = MIN(reply.size, peer.piece_bytes);
        REQUIRE(SSL_write(peer.ssl, reply.data, (int)piece) > 0);
        reply = (Span){reply.data + piece, reply.size - piece};
        settle();
    }
}

static void call(ReplicaLine *line, Span reply)
{
    static const ReplicaCallEvents EVENTS = {on_head, on_body, on_end};
    AUTO(head_free) HttpHead request = {0};
    AUTO(outcome_free) Outcome got = {0};
    replica_write_question(NULL, &request);
    replica_call(line, &request, span_of(""), &EVENTS, &got);
    settle();
    REQUIRE(!got.has_ended);
    if (peer.is_stranger)
        BIO_write(SSL_get_wbio(peer.ssl), reply.data, (int)reply.size);
    else
        answer_as_replica(&request, reply);
    settle();
    peer.has_closed = !got.has_ended;
    settle();
    REQUIRE(got.has_ended);
    if (peer.is_stranger) {
        REQUIRE(got.end == REPLICA_STRANGER || got.end == REPLICA_SILENT);
        return;
    }
    AUTO(outcome_free) Outcome alone = {0};
    read_alone(reply, &alone);
    REQUIRE(got.end == alone.end && got.status == alone.status);
    REQUIRE(got.end == REPLICA_BROKEN || span_equal(buf_span(&got.body), buf_span(&alone.body)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* So that bodies, and a second call on one connection, are within a short run's reach. */
    static const char *const STARTS[] = {
        "",
        "HTTP/1.1 200 OK\r\n",
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n",
    };
    Reader input = reader_of((Span){(const char *)data, size});
    peer.is_stranger = next_byte(&input) % 4 == 3;
    peer.piece_bytes = 1 + next_byte(&input) + size / 16;
    ReplicaLine *line = replica_line_new(NULL, NULL, keyed_tls(), "replica");
    if (peer.is_stranger)
        call(line, input.rest);
    for (int i = 0; i < MAX_CALLS && !peer.is_stranger && input.rest.size > 0; i++) {
        AUTO_BUF Buf reply = {0};
        buf_add_text(&reply, STARTS[next_byte(&input) % COUNT_OF(STARTS)]);
        for (unsigned byte; input.rest.size > 0 && (byte = next_byte(&input)) != 0xff;)
            buf_add_byte(&reply, (char)byte);
        call(line, buf_span(&reply));
        /* A new connection would be as a new input, and a handshake is slow. */
        if (!peer.ssl)
            break;
    }
    replica_line_release(line);
    REQUIRE(!peer.ssl && !peer.timers[0] && !peer.timers[1]);
    return 0;
}
