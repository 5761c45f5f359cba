/* The bridge's clocks, limits and logins. tests/e2e/remote.test.mjs has the ordinary cases. */
#include "../../fuzz/remote_play.h"
#include "remote/marked.h"
#include "unit.h"

#define GREETED "\"result\":{\"protocolVersion\":\"2025-11-25\"}"
#define EMPTY "\"result\":{}"
#define PING "data: {\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"ping\"}\n\n"

enum {
    MEBIBYTE = 1024 * 1024
};

static int set_up(void **state __attribute__((unused)))
{
    rig_start(TRANSPORT_AUTO);
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    rig_stop();
    return 0;
}

static Wire *expect(const char *method, const char *part)
{
    Wire *wire = rig_next_request();
    if (!wire) {
        fail_msg("no request came: %s %s", method, part);
        abort();
    }
    assert_string_equal(wire->request.head.method, method);
    assert_contains(buf_span(&wire->body).data, part);
    return wire;
}

static const char *header(const Wire *wire, const char *name)
{
    return head_get(&wire->request.head, name) ?: "";
}

static const char *latest(void)
{
    rig_run();
    return rig.delivered.count > 0 ? rig.delivered.items[rig.delivered.count - 1] : "";
}

static void send_call(unsigned id)
{
    AUTO_FREE char *members = xasprintf("\"id\":%u,\"method\":\"tools/call\",\"params\":{}", id);
    rig_send(members);
}

static Wire *call(unsigned id)
{
    send_call(id);
    return expect("POST", "tools/call");
}

/* Returns the GET. */
static Wire *shake_hands(const char *headers)
{
    wire_answer(expect("POST", "\"initialize\""), 200, headers, GREETED);
    wire_reply(expect("POST", "initialized"), 202, "", "");
    return expect("GET", "");
}

static Wire *greet(void)
{
    rig_send("\"id\":0,\"method\":\"initialize\",\"params\":{}");
    rig_send("\"method\":\"notifications/initialized\"");
    return shake_hands("Mcp-Session-Id: one\r\n");
}

static void end_stream(Wire *wire, const char *events)
{
    buf_printf(&wire->unread, RIG_STREAM "%s", events);
    wire->has_ended = true;
}

/* Exactly that long, and not a millisecond less. */
static Wire *expect_get_after(uint64_t ms)
{
    rig_wait(ms - 1);
    assert_null(rig_next_request());
    rig_wait(1);
    return expect("GET", "");
}

TEST(nothing_overtakes_the_handshake_but_an_answer)
{
    rig_send("\"id\":0,\"method\":\"initialize\",\"params\":{}");
    rig_send("\"method\":\"notifications/initialized\"");
    send_call(1);
    Wire *greeting = expect("POST", "\"initialize\"");
    assert_null(rig_next_request());
    wire_answer(greeting, 200, "Mcp-Session-Id: one\r\n", GREETED);
    Wire *initialized = expect("POST", "initialized");
    assert_null(rig_next_request());
    rig_send("\"id\":9," EMPTY);
    assert_string_equal(header(expect("POST", "\"id\":9"), "Mcp-Session-Id"), "one");
    wire_reply(initialized, 202, "", "");
    expect("GET", "");
    expect("POST", "tools/call");
}

TEST(a_connection_is_kept_for_less_than_the_server_keeps_it)
{
    static const struct {
        const char *headers;
        uint64_t kept_ms;
    } CASES[] = {{"", 4000},
                 {"Keep-Alive: max=9, timeout=10\r\n", 9000},
                 {"Keep-Alive: timeout=99999999999999999999\r\n", 60000}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Wire *wire = call(1);
        wire_answer(wire, 200, CASES[i].headers, EMPTY);
        rig_wait(CASES[i].kept_ms - 1);
        assert_false(wire->is_closed);
        rig_wait(1);
        assert_true(wire->is_closed);
    }
}

TEST(a_call_is_never_sent_twice_after_a_lost_connection)
{
    Wire *wire = call(1);
    wire_answer(wire, 200, "", EMPTY);
    rig_run();
    assert_ptr_equal(call(2), wire);
    wire->has_ended = true;
    assert_contains(latest(), "server.test did not answer");
    rig_wait(60000);
    assert_null(rig_next_request());
}

TEST(resuming_obeys_retry_backs_off_and_gives_up)
{
    wire_reply(greet(), 405, "", "");
    rig_run();
    end_stream(call(1), "id: a\nretry: 500\ndata:\n\n");
    end_stream(expect_get_after(500), "id: b\nretry: 0\ndata:\n\n");
    for (uint64_t ms = 100; ms <= 1600; ms *= 2) {
        Wire *wire = expect_get_after(ms);
        assert_string_equal(header(wire, "Last-Event-ID"), "b");
        wire_reply(wire, 503, "", "");
    }
    assert_contains(latest(), "status 503");
}

TEST(an_id_that_no_header_can_carry_is_not_resumed)
{
    end_stream(call(1), "id: a\x01\ndata:\n\n");
    assert_contains(latest(), "ended its reply without an answer");
}

TEST(a_stream_that_keeps_failing_rests_until_the_next_call)
{
    end_stream(greet(), "");
    for (uint64_t ms = 1000; ms <= 16000; ms *= 2)
        end_stream(expect_get_after(ms), "");
    rig_wait(3600 * 1000);
    assert_null(rig_next_request());
    wire_answer(call(1), 200, "", EMPTY);
    end_stream(expect("GET", ""), "retry: 999999999\nid: a\ndata:\n\n");
    wire_reply(expect_get_after(5 * 60 * 1000), 400, "", "");
    assert_string_equal(header(expect_get_after(5 * 60 * 1000), "Last-Event-ID"), "");
}

TEST(a_request_starts_one_new_session_at_most)
{
    Wire *stream = greet();
    wire_reply(call(1), 404, "", "");
    Wire *greeting = expect("POST", "\"initialize\"");
    assert_true(stream->is_closed && !header(greeting, "Mcp-Session-Id")[0]);
    wire_answer(greeting, 200, "Mcp-Session-Id: two\r\n", GREETED);
    wire_reply(expect("POST", "initialized"), 202, "", "");
    expect("GET", "");
    Wire *again = expect("POST", "tools/call");
    assert_string_equal(header(again, "Mcp-Session-Id"), "two");
    wire_reply(again, 404, "", "");
    assert_contains(latest(), "status 404");
    assert_null(rig_next_request());

    send_call(2);
    wire_answer(expect("POST", "\"initialize\""), 200, "",
                "\"result\":{\"protocolVersion\":\"x\"}");
    assert_contains(latest(), "now speaks another version");
    assert_int_equal(rig.delivered.count, 3);
}

TEST(a_server_that_forgets_each_session_at_once_is_not_greeted_without_end)
{
    greet();
    wire_reply(call(1), 404, "", "");
    wire_answer(expect("POST", "\"initialize\""), 200, "Mcp-Session-Id: two\r\n", GREETED);
    wire_reply(expect("POST", "initialized"), 404, "", "");
    assert_null(rig_next_request());
    assert_contains(latest(), "\"id\":1,\"error\"");
    assert_contains(latest(), "has ended the session");

    send_call(2);
    shake_hands("Mcp-Session-Id: three\r\n");
    wire_reply(expect("POST", "\"id\":2"), 404, "", "");
    shake_hands("Mcp-Session-Id: four\r\n");
    wire_answer(expect("POST", "\"id\":2"), 200, "", EMPTY);
    assert_contains(latest(), "\"id\":2,\"result\"");
}

TEST(requests_share_one_login_and_then_carry_its_token)
{
    Wire *first = call(1), *second = call(2), *late = call(3);
    wire_reply(first, 401, "WWW-Authenticate: Basic\r\nWWW-Authenticate: Bearer a=b\r\n", "");
    wire_reply(second, 401, "", "");
    send_call(4);
    rig_send("\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":4}");
    assert_null(rig_next_request());
    assert_string_equal(rig.challenge.data, "401 Basic, Bearer a=b");
    send_call(5);
    rig_wait(3600 * 1000);
    assert_null(rig_next_request());
    rig_give_token("the-new-token");
    wire_reply(late, 401, "", "");
    for (int i = 0; i < 4; i++) {
        Wire *wire = expect("POST", "tools/call");
        assert_string_equal(header(wire, "Authorization"), "Bearer the-new-token");
        wire_answer(wire, 200, "", "\"result\":{\"seen\":\"the-new-token\"}");
    }
    assert_contains(latest(), "\"seen\":\"REDACTED_____\"");
    assert_null(rig_next_request());
    assert_int_equal(rig.challenge_count, 1);
}

TEST(a_request_meets_two_challenges_at_most)
{
    static const char NARROW[] = "WWW-Authenticate: Bearer error=\"insufficient_scope\"\r\n";
    wire_reply(call(1), 403, "", "");
    assert_contains(latest(), "status 403");
    assert_int_equal(rig.challenge_count, 0);
    wire_reply(call(2), 401, "", "");
    for (int i = 0; i < 2; i++) {
        rig_run();
        rig_give_token("token");
        wire_reply(expect("POST", "\"id\":2"), 403, NARROW, "");
    }
    assert_contains(latest(), "\"id\":2,\"error\"");
    assert_contains(rig.challenge.data, "403 Bearer");
}

TEST(a_failed_login_is_the_requests_error_and_ten_a_minute_are_the_most)
{
    for (unsigned id = 0; id < 10; id++) {
        wire_reply(call(id), 401, "", "");
        rig_run();
        rig_give_token(id % 2 ? NULL : "a\r\nb: c");
        assert_contains(latest(), id % 2 ? "the login was declined" : "does not fit a header");
    }
    wire_reply(call(10), 401, "", "");
    assert_contains(latest(), "status 401");
    rig_wait(60 * 1000);
    wire_reply(call(11), 401, "", "");
    rig_run();
    assert_int_equal(rig.challenge_count, 11);
}

TEST(a_refused_stream_starts_no_login)
{
    wire_reply(greet(), 401, "", "");
    rig_wait(60 * 1000);
    assert_int_equal(rig.challenge_count, 0);
}

TEST(calls_past_the_connections_wait_but_an_answer_does_not)
{
    Wire *first = call(0);
    for (unsigned id = 1; id < 256; id++)
        call(id);
    send_call(256);
    send_call(257);
    assert_null(rig_next_request());
    rig_send("\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":256}");
    rig_send("\"id\":0," EMPTY);
    expect("POST", EMPTY);
    wire_answer(first, 200, "", EMPTY);
    expect("POST", "\"id\":257");
    assert_null(rig_next_request());
}

TEST(too_many_waiting_messages_are_refused_at_once)
{
    for (unsigned id = 0; id < 8192; id++)
        send_call(id);
    assert_int_equal(rig.delivered.count, 0);
    send_call(8192);
    assert_contains(rig.delivered.items[0], "too much is waiting");
}

TEST(the_server_is_not_read_while_the_gate_or_its_answers_lag)
{
    Wire *stream = greet();
    buf_add_text(&stream->unread, RIG_STREAM);
    rig_run();
    rig.backlog = MEBIBYTE + 1;
    buf_add_text(&stream->unread, PING);
    rig_run();
    assert_int_not_equal(stream->unread.size, 0);
    rig.backlog = MEBIBYTE;
    assert_contains(latest(), "ping");

    for (int i = 0; i < 257; i++)
        rig_send("\"id\":0," EMPTY);
    buf_add_text(&stream->unread, PING);
    Wire *answer = expect("POST", EMPTY);
    assert_int_not_equal(stream->unread.size, 0);
    wire_reply(answer, 202, "", "");
    rig_run();
    assert_int_equal(stream->unread.size, 0);
}

static void flood(Wire *wire, size_t mebibytes)
{
    for (size_t i = 0; i < mebibytes; i++) {
        memset(buf_reserve(&wire->unread, MEBIBYTE), ' ', MEBIBYTE);
        buf_commit(&wire->unread, MEBIBYTE);
        rig_run();
    }
}

TEST(one_message_and_all_unfinished_ones_have_limits)
{
    Wire *wires[5];
    for (unsigned i = 0; i < COUNT_OF(wires); i++) {
        wires[i] = call(i);
        buf_add_text(&wires[i]->unread, "HTTP/1.1 200 OK\r\n\r\n");
        flood(wires[i], i < 4 ? 64 : 1);
        assert_int_equal(rig.delivered.count, i == 4);
    }
    assert_contains(latest(), "more than 256 MiB");
    buf_add_text(&wires[0]->unread, " ");
    assert_contains(latest(), "more than 64 MiB");
    assert_true(wires[0]->is_closed && !wires[1]->is_closed);
}

TEST(mirrored_headers_have_a_limit)
{
    AUTO_FREE char *members = xasprintf(
        "\"id\":1,\"method\":\"resources/read\",\"params\":{\"uri\":\"%033000d\"," RIG_MODERN "}",
        0);
    rig_send(members);
    assert_contains(latest(), "longer than 32 KiB");
    assert_int_equal(rig.wire_count, 0);
}

TEST(a_search_for_marks_ends_after_a_hundred_pages)
{
    static const char MISMATCH[] = "\"error\":{\"code\":-32020,\"message\":\"\"}";
    rig_send("\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"t\"," RIG_MODERN "}");
    wire_answer(expect("POST", "tools/call"), 400, "", MISMATCH);
    for (int i = 0; i < 100; i++)
        wire_answer(expect("POST", i ? "\"cursor\":\"\"" : "tools/list"), 200, "",
                    "\"result\":{\"tools\":[],\"nextCursor\":\"\"}");
    wire_answer(expect("POST", "tools/call"), 400, "", MISMATCH);
    assert_contains(latest(), "-32020");
    assert_int_equal(rig.delivered.count, 1);
}

TEST(a_notification_that_is_not_accepted_in_time_is_reported)
{
    rig_send("\"method\":\"notifications/initialized\"");
    send_call(1);
    expect("POST", "initialized");
    rig_wait(30 * 1000 - 1);
    assert_null(rig_next_request());
    rig_wait(1);
    expect("POST", "tools/call");
    assert_int_equal(rig.notice_count, 1);
}

TEST(a_modern_notification_is_reported_only_if_it_is_refused)
{
    rig_send("\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"t\"," RIG_MODERN "}");
    wire_answer(expect("POST", "tools/call"), 200, "", EMPTY);
    for (unsigned is_refused = 0; is_refused <= 1; is_refused++) {
        rig_send("\"method\":\"notifications/other\",\"params\":{" RIG_MODERN "}");
        wire_reply(expect("POST", "notifications/other"), is_refused ? 500 : 202, "", "");
        assert_null(rig_next_request());
        assert_int_equal(rig.notice_count, is_refused);
    }
}

TEST(without_an_endpoint_the_first_refusal_is_the_error)
{
    rig_send("\"id\":0,\"method\":\"initialize\",\"params\":{}");
    wire_reply(expect("POST", "initialize"), 400, "", "no such thing");
    buf_add_text(&expect("GET", "")->unread, RIG_STREAM);
    rig_wait(30 * 1000);
    assert_contains(latest(), "no such thing");
    greet();
}

TEST(leaving_waits_for_notifications_unless_it_is_at_once)
{
    greet();
    Wire *request = call(1);
    rig_send("\"method\":\"notifications/roots/list_changed\"");
    bridge_leave(rig.bridge, false);
    expect("POST", "list_changed");
    assert_null(rig_next_request());
    assert_true(request->is_closed);
    bridge_leave(rig.bridge, true);
    Wire *farewell = expect("DELETE", "");
    assert_string_equal(header(farewell, "Mcp-Session-Id"), "one");
    assert_false(rig.has_ended);
    wire_reply(farewell, 405, "", "");
    rig_run();
    assert_true(rig.has_ended);
}

TEST(each_request_gets_one_answer_whatever_happens)
{
    for (uint64_t round = 0; round < 600; round++) {
        uint64_t seed = round;
        char bytes[600];
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (char)random_below(&seed, 256);
        play_session((Span){bytes, sizeof(bytes)});
    }
}

TEST(other_messages_get_32_connections_and_16_stay_idle)
{
    Wire *wires[33];
    for (size_t i = 0; i < COUNT_OF(wires); i++)
        rig_send("\"id\":0," EMPTY);
    for (size_t i = 0; i < 32; i++)
        wires[i] = expect("POST", EMPTY);
    assert_null(rig_next_request());
    wire_reply(wires[0], 202, "", "");
    wires[32] = expect("POST", EMPTY);
    for (size_t i = 1; i < COUNT_OF(wires); i++)
        wire_reply(wires[i], 202, "", "");
    rig_run();
    size_t open_count = 0;
    for (size_t i = 0; i < rig.wire_count; i++)
        open_count += !rig.wires[i]->is_closed;
    assert_int_equal(open_count, 16);
}

/* Unlike rig_wait(), it answers no dial. */
static void run_at(uint64_t now_us)
{
    rig.now_us = now_us;
    while (bridge_run(rig.bridge, now_us) <= now_us)
        ;
}

TEST(connecting_may_take_60_seconds)
{
    send_call(1);
    run_at(1);
    assert_int_equal(rig.dial_count, 1);
    run_at(60 * 1000 * 1000);
    assert_int_equal(rig.delivered.count, 0);
    run_at(60 * 1000 * 1000 + 1);
    assert_int_equal(rig.delivered.count, 1);
    assert_contains(latest(), "did not answer in time");
}

TEST(the_endpoint_event_may_take_30_seconds)
{
    rig_send("\"id\":0,\"method\":\"initialize\",\"params\":{}");
    wire_reply(expect("POST", "initialize"), 400, "", "");
    buf_add_text(&expect("GET", "")->unread, RIG_STREAM);
    rig_wait(30 * 1000 - 1);
    assert_int_equal(rig.delivered.count, 0);
    rig_wait(1);
    assert_contains(latest(), "\"error\"");
}

TEST(a_head_an_event_and_a_session_have_limits)
{
    const int frame = strlen("HTTP/1.1 200 X\r\nContent-Length: 36\r\nX: \r\n\r\n");
    for (int more = 0; more < 2; more++) {
        AUTO_FREE char *large = xasprintf("X: %0*d\r\n", 64 * 1024 - frame + more, 0);
        wire_answer(call(1), 200, large, EMPTY);
        assert_contains(latest(), more ? "longer than 65536 bytes" : EMPTY);

        for (int is_id = 0; is_id < 2; is_id++) {
            AUTO_FREE char *events =
                xasprintf("%s: %0*d\n\ndata: {\"jsonrpc\":\"2.0\",\"id\":2," EMPTY "}\n\n",
                          is_id ? "id" : "event", 4096 + more, 0);
            end_stream(call(2), events);
            assert_contains(latest(), more ? "more than 4 KiB" : "\"id\":2," EMPTY);
        }
    }
    for (int more = 1; more >= 0; more--) {
        AUTO_FREE char *id = xasprintf("Mcp-Session-Id: %0*d\r\n", 4096 + more, 0);
        rig_send("\"id\":0,\"method\":\"initialize\",\"params\":{}");
        wire_answer(expect("POST", "\"initialize\""), 200, id, GREETED);
        assert_contains(latest(), more ? "up to 4 KiB" : GREETED);
    }
}

TEST(a_refusal_is_read_for_256_kib_or_10_seconds)
{
    static const char ENDLESS[] = "HTTP/1.1 500 X\r\n\r\n";
    Wire *large = call(1);
    buf_printf(&large->unread, "%s%*s", ENDLESS, 256 * 1024, "");
    assert_string_equal(latest(), "");
    buf_add_text(&large->unread, " ");
    assert_contains(latest(), "status 500");
    assert_true(large->is_closed);

    buf_add_text(&call(2)->unread, ENDLESS);
    rig_wait(10 * 1000 - 1);
    assert_int_equal(rig.delivered.count, 1);
    rig_wait(1);
    assert_contains(latest(), "\"id\":2");
    assert_contains(latest(), "status 500");
}

TEST(twenty_notices_are_shown)
{
    for (unsigned count = 1; count <= 21; count++) {
        rig_send("\"method\":\"notifications/roots/list_changed\"");
        wire_reply(expect("POST", "list_changed"), 500, "", "");
        rig_run();
        assert_int_equal(rig.notice_count, MIN(count, 20));
    }
}

static void learn_marked_tools(MarkedTools *tools, int first, int count)
{
    AUTO_BUF Buf list = {0};
    AUTO_BUF Buf out = {0};
    for (int i = 0; i < count; i++)
        buf_printf(&list,
                   "%s{\"name\":\"%05d\",\"inputSchema\":{\"properties\":{\"a\":"
                   "{\"type\":\"string\",\"x-mcp-header\":\"A\"}}}}",
                   i ? "," : "{\"tools\":[", first + i);
    buf_add_text(&list, "]}");
    marked_tools_learn(tools, &(Message){.text = buf_span(&list), .body = buf_span(&list)}, &out);
}

TEST(past_10000_tools_or_16_mib_the_marks_are_learned_anew)
{
    AUTO(marked_tools_free) MarkedTools tools = {0};
    learn_marked_tools(&tools, 0, 10000);
    assert_int_equal(pending_count(&tools.schemas), 10000);
    learn_marked_tools(&tools, 10000, 1);
    assert_int_equal(pending_count(&tools.schemas), 1);

    tools.bytes = 16 * MEBIBYTE - tools.bytes;
    learn_marked_tools(&tools, 1, 1);
    assert_int_equal(pending_count(&tools.schemas), 2);
    learn_marked_tools(&tools, 2, 1);
    assert_int_equal(pending_count(&tools.schemas), 1);
}

#define WITH_RIG(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(nothing_overtakes_the_handshake_but_an_answer),
        WITH_RIG(a_connection_is_kept_for_less_than_the_server_keeps_it),
        WITH_RIG(a_call_is_never_sent_twice_after_a_lost_connection),
        WITH_RIG(resuming_obeys_retry_backs_off_and_gives_up),
        WITH_RIG(an_id_that_no_header_can_carry_is_not_resumed),
        WITH_RIG(a_stream_that_keeps_failing_rests_until_the_next_call),
        WITH_RIG(a_request_starts_one_new_session_at_most),
        WITH_RIG(a_server_that_forgets_each_session_at_once_is_not_greeted_without_end),
        WITH_RIG(requests_share_one_login_and_then_carry_its_token),
        WITH_RIG(a_request_meets_two_challenges_at_most),
        WITH_RIG(a_failed_login_is_the_requests_error_and_ten_a_minute_are_the_most),
        WITH_RIG(a_refused_stream_starts_no_login),
        WITH_RIG(calls_past_the_connections_wait_but_an_answer_does_not),
        WITH_RIG(too_many_waiting_messages_are_refused_at_once),
        WITH_RIG(the_server_is_not_read_while_the_gate_or_its_answers_lag),
        WITH_RIG(one_message_and_all_unfinished_ones_have_limits),
        WITH_RIG(mirrored_headers_have_a_limit),
        WITH_RIG(a_search_for_marks_ends_after_a_hundred_pages),
        WITH_RIG(a_notification_that_is_not_accepted_in_time_is_reported),
        WITH_RIG(a_modern_notification_is_reported_only_if_it_is_refused),
        WITH_RIG(without_an_endpoint_the_first_refusal_is_the_error),
        WITH_RIG(leaving_waits_for_notifications_unless_it_is_at_once),
        cmocka_unit_test(each_request_gets_one_answer_whatever_happens),
        WITH_RIG(other_messages_get_32_connections_and_16_stay_idle),
        WITH_RIG(connecting_may_take_60_seconds),
        WITH_RIG(the_endpoint_event_may_take_30_seconds),
        WITH_RIG(a_head_an_event_and_a_session_have_limits),
        WITH_RIG(a_refusal_is_read_for_256_kib_or_10_seconds),
        WITH_RIG(twenty_notices_are_shown),
        WITH_RIG(past_10000_tools_or_16_mib_the_marks_are_learned_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
