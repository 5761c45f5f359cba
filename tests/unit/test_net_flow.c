/* The net broker's streams: relays, back-pressure, time limits, and a guest that breaks the rules.
 */
#include <arpa/inet.h>

#include "credential/postgres_scram.h"
#include "net/dials.h"
#include "net/mux.h"
#include "net_checks.h"

enum {
    LARGE_BYTES = 4 * 1024 * 1024
};

static Buf large(void)
{
    Buf bytes = {0};
    for (uint32_t i = 0; bytes.size < LARGE_BYTES; i++)
        put_u32(&bytes, i);
    return bytes;
}

TEST(a_relay_keeps_each_direction_to_its_end)
{
    start_allowing("tcp://db.test:1");
    Peer *guest = rig_open("DB.test.", 1);
    settle();
    say(last_server(), "hello");
    assert_took(&guest->got, "hello");
    say(guest, "bye");
    end(guest);
    assert_true(last_server()->ended && !guest->ended);
    say(last_server(), "!");
    end(last_server());
    assert_took(&guest->got, "!");
    assert_true(guest->closed && !guest->reset);
    assert_took(&rig.record, "allow tcp db.test:1\nend 0 3 6\n");
}

TEST(what_the_guest_sent_before_it_closed_is_delivered)
{
    rig.manual_dials = true;
    start_allowing("tcp://db.test:1");
    Peer *guest = rig_open("db.test", 1);
    say(guest, "last words");
    leave(guest, false);
    rig_answer(last_server(), DIALER_CONNECTED);
    settle();
    assert_took(&last_server()->got, "last words");
    assert_int_equal(rig.open_records, 0);
}

TEST(a_servers_reset_reaches_the_guest)
{
    start_allowing("tcp://db.test:1");
    Peer *guest = rig_open("db.test", 1);
    settle();
    last_server()->stalls = true;
    say(guest, "unread");
    leave(last_server(), true);
    assert_true(guest->reset && !guest->ended);
}

TEST(a_slow_reader_slows_the_sender_and_nobody_else)
{
    AUTO_BUF Buf bytes = large();
    start_allowing("a.test");
    Peer *guest = ask_tls(POST_WITH("Content-Length: 4194304\r\n"));
    Peer *server = last_server();
    say(server, OK_WITH("Content-Length: 4194304\r\n"));
    buf_free(&guest->got);
    buf_free(&server->got);
    guest->stalls = server->stalls = true;
    peer_queue(guest, buf_span(&bytes));
    peer_queue(server, buf_span(&bytes));
    settle();
    assert_true(guest->got.size <= NET_FIRST_CREDIT_BYTES);
    assert_true(guest->unsent.size > LARGE_BYTES / 2 && server->unsent.size > LARGE_BYTES / 2);

    Peer *other = ask(GET("/"));
    say(last_server(), OK);
    assert_took(&other->got, OK);

    guest->stalls = server->stalls = false;
    settle();
    assert_true(span_equal(buf_span(&guest->got), buf_span(&bytes)));
    assert_true(span_equal(buf_span(&server->got), buf_span(&bytes)));
    assert_has(&rig.record, "end 200 4194304 4194304\n");
}

TEST(credit_grows_with_use_and_within_one_budget)
{
    AUTO_BUF Buf bytes = large();
    start_allowing("tcp://db.test:1");
    Peer *idle = rig_open("db.test", 1);
    size_t extra = 0;
    for (int i = 0; i < 80; i++) {
        Peer *guest = rig_open("db.test", 1);
        peer_queue(guest, (Span){bytes.data, MUX_MAX_WINDOW_BYTES});
        settle();
        assert_int_equal(last_server()->got.size, MUX_MAX_WINDOW_BYTES);
        buf_free(&last_server()->got);
        extra += MAX(guest->credit, (size_t)NET_FIRST_CREDIT_BYTES) - NET_FIRST_CREDIT_BYTES;
    }
    assert_int_equal(idle->credit, NET_FIRST_CREDIT_BYTES);
    assert_in_range(extra, MUX_SHARED_CREDIT_BYTES / 4, MUX_SHARED_CREDIT_BYTES);
    assert_true(rig.guests[80]->credit <= NET_FIRST_CREDIT_BYTES);
}

TEST(abandoned_connections_are_never_dialed_or_kept)
{
    rig.manual_dials = true;
    start_allowing("tcp://db.test:1");
    for (int i = 0; i < 1000; i++)
        rig_open("db.test", 1);
    settle();
    for (uint32_t id = 0; id < 1000; id++) {
        rig_number(NET_CLOSE, id, true);
        rig.guests[id]->closing = true;
    }
    settle();
    assert_int_equal(rig.open_records, 0);
    for (size_t i = 0; i < DIALS_MAX_PER_ENDPOINT; i++)
        rig_answer(rig.servers[i], DIALER_CONNECTED);
    settle();
    assert_int_equal(rig.server_count, DIALS_MAX_PER_ENDPOINT);
    assert_true(rig.servers[0]->ended && last_server()->ended);
}

TEST(reusing_an_id_cannot_pile_up_connections)
{
    rig.manual_dials = true;
    start_allowing("tcp://db.test:1");
    AUTO_BUF Buf open = {0};
    put_u32(&open, 1);
    put_string(&open, "db.test");
    for (int i = 0; i < NET_MAX_CONNECTIONS + 1; i++) {
        rig_frame(NET_OPEN, 0, buf_span(&open));
        rig_number(NET_CLOSE, 0, false);
    }
    settle();
    assert_int_equal(rig.lines, NET_MAX_CONNECTIONS);
    rig_answer(rig.servers[0], DIALER_FAILED);
    rig_answer(rig.servers[1], DIALER_FAILED);
    settle();
    assert_int_equal(rig.lines, NET_MAX_CONNECTIONS + 1);
}

TEST(only_a_start_has_a_time_limit)
{
    start_allowing("a.test");
    Peer *stream = ask(GET("/events"));
    Peer *source = last_server();
    say(source, OK_WITH(CHUNKED));
    rig.manual_dials = true;
    rig.limits.dial_ms = 1;
    Peer *dialing = ask(GET("/"));
    AWAIT(dialing->ended);
    assert_has(&dialing->got, "did not answer");

    rig.limits.head_ms = rig.limits.linger_ms = 1;
    Peer *slow = ask("GET / HTTP/1.1\r\n");
    AWAIT(slow->closed);
    assert_has(&slow->got, "HTTP/1.1 408 ");
    assert_false(slow->reset);
    say(source, "1\r\na\r\n");
    assert_took(&stream->got, OK_WITH(CHUNKED) "1\r\na\r\n");
}

TEST(a_bad_frame_ends_the_broker)
{
    static char too_much[NET_FIRST_CREDIT_BYTES + 1];
    static const struct {
        NetType type;
        uint32_t id;
        Span rest;
    } FRAMES[] = {
        {NET_DATA, 0, {too_much, sizeof(too_much)}},
        {NET_DATA, 1, {"x", 1}},
        {NET_OPEN, 0, {"\x50\0\0\0\1\0\0\0a", 9}},
        {NET_OPEN, NET_MAX_CONNECTIONS, {"\x50\0\0\0\1\0\0\0a", 9}},
        {NET_CREDIT, 0, {"\0\0\x40\0", 4}},
        {NET_END, 0, {"x", 1}},
        {NET_CLOSE, 0, {"\2\0\0\0", 4}},
        {NET_CLOSE + 1, 0, {"", 0}},
    };
    for (size_t i = 0; i < COUNT_OF(FRAMES); i++) {
        if (i > 0) {
            rig_stop();
            rig_begin();
        }
        start_allowing("tcp://db.test:1");
        rig_open("db.test", 1);
        settle();
        assert_false(rig.ended);
        rig_frame(FRAMES[i].type, FRAMES[i].id, FRAMES[i].rest);
        settle();
        assert_true(rig.failed);
    }
}

static void say_bytes(Peer *peer, const char *bytes, size_t size)
{
    peer_queue(peer, (Span){bytes, size});
    settle();
}

#define SAY(peer, literal) say_bytes(peer, literal, sizeof(literal) - 1)

static void say_password_message(Peer *guest, const char *prefix, size_t prefix_size, Buf *rest)
{
    uint32_t length = htonl((uint32_t)(4 + prefix_size + rest->size));
    peer_queue(guest, span_of("p"));
    peer_queue(guest, (Span){(const char *)&length, 4});
    peer_queue(guest, (Span){prefix, prefix_size});
    buf_free(&guest->got);
    say(guest, rest->data);
}

static void prove_password(Peer *guest, const char *password)
{
    AUTO(scram_free) Scram scram = {0};
    AUTO_BUF Buf first = {0};
    AUTO_BUF Buf final = {0};
    scram_client_first(&scram, &(ScramClient){"", "nonce"}, &first);
    char mechanism[] = SCRAM_PLAIN "\0\0\0\0?";
    mechanism[sizeof(mechanism) - 2] = (char)first.size;
    say_password_message(guest, mechanism, sizeof(mechanism) - 1, &first);
    assert_int_equal(rig.server_count, 0);

    Error err;
    Span challenge = {guest->got.data + 9, guest->got.size - 9};
    assert_int_equal(scram_client_final(&scram, password, challenge, &final, &err), 0);
    say_password_message(guest, "", 0, &final);
}

TEST(postgres_is_logged_in_to_over_tls_on_both_sides)
{
    rig_add_secret("PG", "db.test", PLACEHOLDER, REAL_TOKEN)->type = SECRET_POSTGRES;
    start_allowing("tcp://db.test:5432");
    Peer *guest = rig_open("db.test", 5432);
    SAY(guest, "\0\0\0\x08\x04\xd2\x16\x2f");
    assert_took(&guest->got, "S");
    rig_start_client_tls(guest, "db.test");
    SAY(guest, "\0\0\0\x10\0\3\0\0user\0u\0\0");
    prove_password(guest, PLACEHOLDER);
    assert_took(&rig.record, "allow postgres db.test:5432 PG\n");

    Peer *server = last_server();
    buf_free(&server->got);
    say(server, "S");
    assert_non_null(server->ssl);
    SAY(server, "R\0\0\0\x08\0\0\0\3");
    assert_has(&server->got, REAL_TOKEN);
    SAY(server, "R\0\0\0\x08\0\0\0\0ready");
    say(guest, "query");
    assert_has(&guest->got, "ready");
    assert_has(&server->got, "query");
}

TEST(a_server_that_does_not_answer_holds_up_no_other)
{
    rig.manual_dials = true;
    start_allowing("tcp://*:1");
    for (int i = 0; i < 2 * DIALS_MAX_ASKED; i++)
        rig_open("dead.test", 1);
    say(rig_open("live.test", 1), "hello");
    assert_string_equal(last_server()->to.host, "live.test");
    rig_answer(last_server(), DIALER_CONNECTED);
    settle();
    assert_took(&last_server()->got, "hello");

    assert_int_equal(rig.server_count, DIALS_MAX_PER_ENDPOINT + 1);
    rig_answer(rig.servers[0], DIALER_FAILED);
    settle();
    assert_int_equal(rig.server_count, DIALS_MAX_PER_ENDPOINT + 2);
}

TEST(what_a_closed_connection_left_is_not_kept_for_ever)
{
    assert_int_equal(NET_LIMITS.orphan_ms, 30 * 1000);
    rig.manual_dials = true;
    start_allowing("tcp://db.test:1");
    rig.limits.orphan_ms = 1;
    Peer *guest = rig_open("db.test", 1);
    say(guest, "last words");
    assert_int_equal(rig.open_records, 1);
    leave(guest, false);
    AWAIT(rig.open_records == 0);
}

TEST(a_quiet_reply_is_closed_once_the_guest_has_ended)
{
    assert_int_equal(NET_LIMITS.head_ms, 120 * 1000);
    start_allowing("a.test");
    Peer *guest = ask(GET("/events"));
    say(last_server(), OK_WITH(CHUNKED));
    rig.limits.head_ms = 1;
    assert_int_equal(rig.open_records, 1);
    end(guest);
    AWAIT(rig.open_records == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_relay_keeps_each_direction_to_its_end),
        RIGGED(what_the_guest_sent_before_it_closed_is_delivered),
        RIGGED(a_servers_reset_reaches_the_guest),
        RIGGED(a_slow_reader_slows_the_sender_and_nobody_else),
        RIGGED(credit_grows_with_use_and_within_one_budget),
        RIGGED(abandoned_connections_are_never_dialed_or_kept),
        RIGGED(reusing_an_id_cannot_pile_up_connections),
        RIGGED(only_a_start_has_a_time_limit),
        RIGGED(a_bad_frame_ends_the_broker),
        RIGGED(postgres_is_logged_in_to_over_tls_on_both_sides),
        RIGGED(a_server_that_does_not_answer_holds_up_no_other),
        RIGGED(what_a_closed_connection_left_is_not_kept_for_ever),
        RIGGED(a_quiet_reply_is_closed_once_the_guest_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
