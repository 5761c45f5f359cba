/* The agent's relay on the host, between sockets on loopback and this file's stand-in broker. */
#include "../../guest/flows.c" /* NOLINT(bugprone-suspicious-include) */

#include <fcntl.h>

#include "unit.h"

enum {
    IDS = 4,
    MAX_TURNS = 20000,
};

/* What the broker has heard on one id, and may still send. */
typedef struct {
    Buf data;
    size_t credit;
    bool ended;
    bool closed;
    bool failed;
} Heard;

static Flows flows;
static Heard heard[IDS];

static int set_up(void **state __attribute__((unused)))
{
    flows = (Flows){.epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    flows_clear(&flows);
    for (size_t i = 0; i < IDS; i++)
        buf_free(&heard[i].data);
    return close(flows.epoll_fd) || flows.lent_bytes;
}

static void hear(uint32_t type, Reader *payload)
{
    Heard *id = &heard[reader_below(payload, IDS)];
    assert_false(payload->failed || (type != NET_OPEN && id->closed));
    if (type == NET_OPEN) {
        buf_free(&id->data);
        *id = (Heard){.credit = NET_FIRST_CREDIT_BYTES};
        assert_int_equal(reader_u32(payload), 443);
        assert_true(span_equal(reader_bytes(payload, 99), span_of("example.com")));
    } else if (type == NET_DATA) {
        assert_false(id->ended);
        buf_add_span(&id->data, payload->rest);
    } else if (type == NET_CREDIT) {
        id->credit += reader_u32(payload);
        assert_in_range(id->credit, 1, NET_MAX_CREDIT_BYTES);
    } else {
        id->ended |= type == NET_END;
        id->closed = type == NET_CLOSE;
        id->failed = id->closed && reader_u32(payload);
    }
}

static void turn(void)
{
    struct epoll_event events[IDS];
    int count = epoll_wait(flows.epoll_fd, events, IDS, flows.queue ? 0 : 1);
    for (int i = 0; i < count; i++)
        flows_notice(&flows, events[i].data.u32, events[i].events);
    flows_pump(&flows);
    uint32_t type;
    Span payload;
    while (frame_peek(buf_span(&flows.output), NET_MAX_FRAME_BYTES, &type, &payload) > 0) {
        Reader reader = reader_of(payload);
        hear(type, &reader);
        buf_consume(&flows.output, sizeof(FrameHeader) + payload.size);
    }
    assert_int_equal(flows.output.size, 0);
}

#define UNTIL(condition) \
    for (int turns = 0; !(condition); turn()) \
    assert_true(turns++ < MAX_TURNS)

static void settle(void)
{
    for (int i = 0; i < 20; i++)
        turn();
}

static bool say(NetType type, uint32_t id, Span rest)
{
    AUTO_BUF Buf payload = {0};
    AUTO_BUF Buf frame = {0};
    put_u32(&payload, id);
    buf_add_span(&payload, rest);
    frame_put(&frame, type, buf_span(&payload));
    return flows_receive(&flows, &frame);
}

static void say_number(NetType type, uint32_t id, uint32_t number)
{
    assert_true(say(type, id, (Span){(const char *)&number, sizeof(number)}));
}

/* Returns the guest's end, which does not block. */
static int open_flow(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    AUTO_CLOSE int listener_fd = socket(AF_INET, SOCK_STREAM, 0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener_fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener_fd, 1), 0);
    assert_int_equal(getsockname(listener_fd, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    flows_open(&flows, accept4(listener_fd, NULL, NULL, SOCK_NONBLOCK), "example.com", 443);
    turn();
    return fd;
}

/* Returns 0 at the end, -EAGAIN, or another failure. */
static int take(int fd, Buf *got)
{
    ssize_t n;
    while ((n = read(fd, buf_reserve(got, READ_BYTES), READ_BYTES)) > 0)
        buf_commit(got, (size_t)n);
    return n < 0 ? -errno : 0;
}

/* Sends on `id`, whose guest does not read, until no more credit comes. Returns how much. */
static size_t fill(uint32_t id)
{
    static const char ZEROES[NET_MAX_DATA_BYTES];
    size_t total = 0;
    for (; heard[id].credit > 0; settle()) {
        size_t size = heard[id].credit < sizeof(ZEROES) ? heard[id].credit : sizeof(ZEROES);
        assert_true(say(NET_DATA, id, (Span){ZEROES, size}));
        heard[id].credit -= size;
        total += size;
        assert_in_range(total, 0, 16 << 20);
    }
    return total;
}

TEST(each_direction_ends_on_its_own_and_then_the_id_is_free)
{
    AUTO_CLOSE int fd = open_flow();
    assert_int_equal(write(fd, "ping", 4), 4);
    shutdown(fd, SHUT_WR);
    UNTIL(heard[0].ended);
    assert_string_equal(heard[0].data.data, "ping");
    assert_int_equal(flows.waiting_count, 1);

    assert_true(say(NET_DATA, 0, span_of("pong")));
    assert_int_equal(flows.waiting_count, 0);
    assert_true(say(NET_END, 0, (Span){0}));
    AUTO_BUF Buf got = {0};
    UNTIL(take(fd, &got) == 0 && heard[0].closed);
    assert_string_equal(got.data, "pong");
    assert_false(heard[0].failed);
    assert_int_equal(flows.open_count, 1);
    say_number(NET_CLOSE, 0, false);
    UNTIL(!flows.by_id[0]);
    assert_int_equal(flows.open_count + flows.waiting_count, 0);
}

TEST(the_guest_sends_no_more_than_its_credit_but_its_end_needs_none)
{
    static const char BYTES[NET_FIRST_CREDIT_BYTES + 10];
    AUTO_CLOSE int fd = open_flow();
    assert_int_equal(write(fd, BYTES, sizeof(BYTES)), sizeof(BYTES));
    shutdown(fd, SHUT_WR);
    UNTIL(heard[0].data.size == NET_FIRST_CREDIT_BYTES);
    settle();
    assert_false(heard[0].ended || heard[0].data.size > NET_FIRST_CREDIT_BYTES || flows.queue);
    say_number(NET_CREDIT, 0, 10);
    UNTIL(heard[0].ended);
    assert_int_equal(heard[0].data.size, sizeof(BYTES));
}

TEST(a_reader_that_stalls_holds_up_no_other)
{
    AUTO_CLOSE int slow_fd = open_flow();
    AUTO_CLOSE int fd = open_flow();
    size_t total = fill(0);
    assert_in_range(flows.by_id[0]->pending.size, 1, MAX_WINDOW_BYTES);
    assert_true(say(NET_DATA, 1, span_of("quick")));
    AUTO_BUF Buf got = {0};
    UNTIL(take(fd, &got) == -EAGAIN && got.size == 5);
    UNTIL(take(slow_fd, &got) == -EAGAIN && got.size == 5 + total && heard[0].credit > 0);
}

TEST(quick_readers_earn_large_windows_and_leave_some_for_others)
{
    static const char ZEROES[NET_FIRST_CREDIT_BYTES / 2];
    int fds[IDS];
    for (uint32_t id = 0; id < IDS; id++) {
        fds[id] = open_flow();
        for (size_t total = 0; total < MAX_WINDOW_BYTES; total += sizeof(ZEROES)) {
            UNTIL(heard[id].credit >= sizeof(ZEROES));
            heard[id].credit -= sizeof(ZEROES);
            assert_true(say(NET_DATA, id, (Span){ZEROES, sizeof(ZEROES)}));
            AUTO_BUF Buf got = {0};
            UNTIL(take(fds[id], &got) == -EAGAIN && got.size == sizeof(ZEROES));
        }
        assert_int_equal(flows.by_id[id]->window, id < 2 ? MAX_WINDOW_BYTES : FAIR_WINDOW_BYTES);
    }
    for (size_t id = 0; id < IDS; id++)
        close(fds[id]);
}

TEST(what_the_broker_sent_before_its_close_arrives_before_the_end_or_reset)
{
    for (uint32_t failed = 0; failed < 2; failed++) {
        AUTO_CLOSE int fd = open_flow();
        size_t total = fill(0);
        say_number(NET_CLOSE, 0, failed);
        settle();
        assert_true(heard[0].closed && flows.open_count == 0);
        AUTO_BUF Buf got = {0};
        int r;
        UNTIL((r = take(fd, &got)) != -EAGAIN);
        assert_int_equal(r, failed ? -ECONNRESET : 0);
        assert_int_equal(got.size, total);
        assert_null(flows.by_id[0]);
    }
}

TEST(a_reset_by_the_guest_follows_its_data_and_crossing_frames_are_ignored)
{
    int fd = open_flow();
    assert_int_equal(write(fd, "last", 4), 4);
    reset_socket(&fd);
    UNTIL(heard[0].closed);
    assert_true(heard[0].failed && !heard[0].ended);
    assert_string_equal(heard[0].data.data, "last");
    assert_true(say(NET_DATA, 0, span_of("late")));
    say_number(NET_CLOSE, 0, false);
    UNTIL(!flows.by_id[0]);
}

TEST(data_for_a_socket_that_was_closed_ends_the_flow)
{
    close(open_flow());
    UNTIL(heard[0].ended);
    assert_true(say(NET_DATA, 0, span_of("anyone?")));
    UNTIL(heard[0].closed);
    assert_true(heard[0].failed);
}

TEST(at_the_finish_what_was_written_goes_out_before_the_close)
{
    static const char BYTES[2 * NET_FIRST_CREDIT_BYTES];
    AUTO_CLOSE int fd = open_flow();
    assert_int_equal(write(fd, BYTES, sizeof(BYTES)), sizeof(BYTES));
    flows_finish(&flows);
    settle();
    assert_false(heard[0].closed);
    say_number(NET_CREDIT, 0, NET_FIRST_CREDIT_BYTES);
    UNTIL(heard[0].closed);
    assert_false(heard[0].failed);
    assert_int_equal(heard[0].data.size, sizeof(BYTES));
}

TEST(a_connection_past_the_limit_is_reset)
{
    for (int i = 0; i < NET_MAX_CONNECTIONS; i++)
        flows_open(&flows, -1, "localhost", 1);
    buf_free(&flows.output);
    AUTO_CLOSE int fd = open_flow();
    AUTO_BUF Buf got = {0};
    UNTIL(take(fd, &got) == -ECONNRESET);

    say_number(NET_CLOSE, 2, false);
    turn();
    AUTO_CLOSE int next_fd = open_flow();
    assert_int_equal(write(next_fd, "x", 1), 1);
    UNTIL(heard[2].data.size == 1);
}

TEST(a_broker_that_breaks_the_protocol_is_noticed)
{
    static const char BYTES[NET_FIRST_CREDIT_BYTES];
    AUTO_CLOSE int fd = open_flow();
    assert_false(say(NET_END, 1, (Span){0}));
    assert_false(say(NET_END, NET_MAX_CONNECTIONS, (Span){0}));
    assert_false(say(NET_CREDIT, 0, (Span){0}));
    assert_false(say(NET_OPEN, 0, (Span){0}));
    assert_true(say(NET_DATA, 0, (Span){BYTES, sizeof(BYTES)}));
    assert_false(say(NET_DATA, 0, (Span){BYTES, 1}));
}

TEST(an_echo_in_pieces_of_any_size_comes_back_intact)
{
    uint64_t seed = 1;
    AUTO_BUF Buf sent = {0};
    AUTO_BUF Buf got = {0};
    while (sent.size < 3 << 20)
        put_u32(&sent, random_below(&seed, UINT32_MAX));
    AUTO_CLOSE int fd = open_flow();
    size_t written = 0;
    for (int turns = 0; got.size < sent.size; turn()) {
        assert_true(turns++ < MAX_TURNS);
        size_t size = random_below(&seed, 100000) % (sent.size - written + 1);
        ssize_t n = write(fd, sent.data + written, size);
        written += n > 0 ? (size_t)n : 0;

        Heard *id = &heard[0];
        size = random_below(&seed, NET_MAX_DATA_BYTES);
        size = size < id->credit ? size : id->credit;
        size = size < id->data.size ? size : id->data.size;
        assert_true(say(NET_DATA, 0, (Span){id->data.data, size}));
        say_number(NET_CREDIT, 0, (uint32_t)size);
        buf_consume(&id->data, size);
        id->credit -= size;
        if (random_below(&seed, 8) == 0)
            assert_int_equal(take(fd, &got), -EAGAIN);
    }
    assert_true(span_equal(buf_span(&got), buf_span(&sent)));
}

#define FLOW_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FLOW_TEST(each_direction_ends_on_its_own_and_then_the_id_is_free),
        FLOW_TEST(the_guest_sends_no_more_than_its_credit_but_its_end_needs_none),
        FLOW_TEST(a_reader_that_stalls_holds_up_no_other),
        FLOW_TEST(quick_readers_earn_large_windows_and_leave_some_for_others),
        FLOW_TEST(what_the_broker_sent_before_its_close_arrives_before_the_end_or_reset),
        FLOW_TEST(a_reset_by_the_guest_follows_its_data_and_crossing_frames_are_ignored),
        FLOW_TEST(data_for_a_socket_that_was_closed_ends_the_flow),
        FLOW_TEST(at_the_finish_what_was_written_goes_out_before_the_close),
        FLOW_TEST(a_connection_past_the_limit_is_reset),
        FLOW_TEST(a_broker_that_breaks_the_protocol_is_noticed),
        FLOW_TEST(an_echo_in_pieces_of_any_size_comes_back_intact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
