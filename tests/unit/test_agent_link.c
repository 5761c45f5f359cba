/* The monitor's end of the control stream, with the test as the guest. */
#include <errno.h>
#include <signal.h>

#include "base/file.h"
#include "base/sys.h"
#include "monitor/agent_link.h"
#include "unit.h"
#include "wire/frame.h"
#include "wire/report.h"

#define NOTHING ((Span){0})
#define WORDS(...) \
    ((Span){(const char *)(uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__})})

/* How far a machine has come. */
typedef enum {
    BOOTING,
    BOOTED,
    WAKING,
    AWAKE,
    LAUNCHING,
    RUNNING,
    PARKING,
    PARKED,
    PHASE_COUNT,
} Phase;

static uv_loop_t loop;
static AgentLink *agent;
static int guest_fd = -1;
static Buf heard;
static Error failure;

static void on_booted(void *log)
{
    buf_add_text(log, "booted ");
}

static void on_awake(void *log)
{
    buf_add_text(log, "awake ");
}

static void on_started(void *log)
{
    buf_add_text(log, "started ");
}

static void on_parked(void *log, ParkOutcome outcome)
{
    buf_printf(log, "parked:%d ", outcome);
}

static void on_stderr(void *log, Span bytes)
{
    buf_printf(log, "stderr:%zu ", bytes.size);
}

static void on_exited(void *log, int status, bool out_of_memory)
{
    buf_printf(log, "exited:%d,%d ", status, out_of_memory);
}

static void on_shortage(void *log, Shortage shortage)
{
    buf_printf(log, "shortage:%d ", shortage);
}

static void on_failure(void *log, const Error *cause)
{
    buf_add_text(log, "failure ");
    failure = *cause;
    agent_link_free(MOVE_PTR(agent));
}

static int hang_up(void **state)
{
    (void)state;
    agent_link_free(MOVE_PTR(agent));
    close_fd(&guest_fd);
    buf_free(&heard);
    return uv_run(&loop, UV_RUN_DEFAULT);
}

static void link_up(AgentOrigin origin)
{
    static const AgentEvents EVENTS = {on_booted, on_awake,  on_started, on_parked,
                                       on_stderr, on_exited, on_failure, on_shortage};
    hang_up(NULL);
    int fd;
    assert_int_equal(sys_socketpair(&fd, &guest_fd), 0);
    agent = agent_link_new(&loop, fd, origin, &EVENTS, &heard);
}

/* Returns the events that what has been sent leads to. */
static const char *events(void)
{
    buf_truncate(&heard, 0);
    uv_run(&loop, UV_RUN_NOWAIT);
    return buf_span(&heard).data;
}

static const char *say(uint32_t type, Span payload)
{
    assert_int_equal(frame_send(guest_fd, type, payload, -1), 0);
    return events();
}

static void reach(Phase phase)
{
    link_up(AGENT_BOOTING);
    if (phase >= BOOTED)
        assert_string_equal(say(CONTROL_BOOTED, NOTHING), "booted ");
    if (phase >= WAKING)
        agent_wake(agent);
    if (phase >= AWAKE)
        assert_string_equal(say(CONTROL_AWAKE, NOTHING), "awake ");
    if (phase >= LAUNCHING)
        agent_launch(agent, true, span_of("launch"));
    if (phase >= RUNNING)
        assert_string_equal(say(CONTROL_STARTED, NOTHING), "started ");
    if (phase >= PARKING)
        agent_park(agent, 7);
    if (phase >= PARKED)
        assert_string_equal(say(CONTROL_PARKED, WORDS(1)), "parked:1 ");
}

static uint32_t next_order(Buf *payload)
{
    uint32_t type;
    assert_int_equal(frame_receive(guest_fd, 4096, &type, payload, NULL), 0);
    return type;
}

static bool is_in_turn(Phase phase, uint32_t type)
{
    return (type == CONTROL_BOOTED && phase == BOOTING) ||
           (type == CONTROL_AWAKE && phase == WAKING) ||
           (type == CONTROL_STARTED && phase == LAUNCHING) ||
           (type == CONTROL_PARKED && phase == PARKING) ||
           ((type == CONTROL_STDERR || type == CONTROL_EXITED || type == CONTROL_SHORTAGE) &&
            phase >= RUNNING);
}

TEST(each_message_is_taken_in_its_turn_and_in_no_other)
{
    for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
        for (uint32_t type = 0; type < 64; type++) {
            reach(phase);
            Span payload = WORDS(0, 0);
            bool has_word = type == CONTROL_PARKED || type == CONTROL_SHORTAGE;
            payload.size = type == CONTROL_EXITED ? 8 : has_word ? 4 : 0;
            const char *seen = say(type, payload);
            if (!seen[0] || (strcmp(seen, "failure ") != 0) != is_in_turn(phase, type))
                fail_msg("message %u in phase %u led to \"%s\"", type, phase, seen);
        }
    }
}

static const char *say_data(const char *path, size_t count)
{
    AUTO_STRLIST StrList paths = {0};
    while (paths.count < count)
        strlist_add(&paths, path);
    AUTO_BUF Buf payload = {0};
    put_strlist(&payload, &paths);
    return say(CONTROL_DATA, buf_span(&payload));
}

TEST(a_list_of_data_is_short_and_normal_and_replaces_the_last)
{
    reach(RUNNING);
    assert_string_equal(say_data("/a/b", CONTROL_MAX_DATA_PATHS), "");
    assert_int_equal(agent_link_data_paths(agent)->count, CONTROL_MAX_DATA_PATHS);
    assert_string_equal(say_data("", 0), "");
    assert_int_equal(agent_link_data_paths(agent)->count, 0);
    assert_string_equal(say_data("/a/b", CONTROL_MAX_DATA_PATHS + 1), "failure ");

    static const char *const ODD[] = {"", "--write", "/a/../b", "/a/"};
    for (size_t i = 0; i < COUNT_OF(ODD); i++) {
        reach(RUNNING);
        assert_string_equal(say_data(ODD[i], 1), "failure ");
    }
    reach(LAUNCHING);
    assert_string_equal(say_data("/a/b", 1), "failure ");
}

TEST(a_malformed_message_is_a_failure)
{
    const struct {
        Phase phase;
        uint32_t type;
        Span payload;
    } cases[] = {
        {BOOTING, CONTROL_BOOTED, WORDS(0)},       {WAKING, CONTROL_AWAKE, WORDS(0)},
        {LAUNCHING, CONTROL_STARTED, WORDS(0)},    {PARKING, CONTROL_PARKED, NOTHING},
        {PARKING, CONTROL_PARKED, WORDS(3)},       {PARKING, CONTROL_PARKED, WORDS(1, 0)},
        {RUNNING, CONTROL_EXITED, WORDS(0)},       {RUNNING, CONTROL_EXITED, WORDS(256, 0)},
        {RUNNING, CONTROL_EXITED, WORDS(0, 2)},    {RUNNING, CONTROL_EXITED, WORDS(0, 0, 0)},
        {RUNNING, CONTROL_SHORTAGE, NOTHING},      {RUNNING, CONTROL_SHORTAGE, WORDS(3)},
        {LAUNCHING, CONTROL_FAILED, WORDS(1, 99)}, {LAUNCHING, CONTROL_FAILED, WORDS(1, 4, 0, 0)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        reach(cases[i].phase);
        assert_string_equal(say(cases[i].type, cases[i].payload), "failure ");
        assert_int_equal(failure.code, -EBADMSG);
        assert_int_equal(failure.status, STATUS_SANDBOX);
    }
}

TEST(a_message_past_the_limit_is_refused_by_its_header)
{
    static const char LONGEST[CONTROL_MAX_TO_MONITOR_BYTES];
    reach(RUNNING);
    assert_string_equal(say(CONTROL_STDERR, (Span){LONGEST, sizeof(LONGEST)}), "stderr:16384 ");
    const FrameHeader header = {CONTROL_STDERR, sizeof(LONGEST) + 1};
    assert_int_equal(write_all(guest_fd, &header, sizeof(header)), 0);
    assert_string_equal(events(), "failure ");
    assert_int_equal(failure.code, -EMSGSIZE);
}

TEST(a_restored_guest_has_a_command_only_if_it_was_saved_with_one)
{
    link_up(AGENT_RESTORED);
    assert_string_equal(say(CONTROL_BOOTED, NOTHING), "failure ");
    link_up(AGENT_RESTORED);
    assert_string_equal(say(CONTROL_EXITED, WORDS(0, 0)), "failure ");

    link_up(AGENT_RESTORED_WITH_COMMAND);
    agent_wake(agent);
    assert_string_equal(say(CONTROL_AWAKE, NOTHING), "awake ");
    assert_string_equal(say(CONTROL_STDERR, span_of("text")), "stderr:4 ");
    assert_string_equal(say(CONTROL_STARTED, NOTHING), "failure ");
}

TEST(a_failure_to_launch_is_never_a_success)
{
    const int statuses[][2] = {{STATUS_NOT_FOUND, STATUS_NOT_FOUND}, {0, STATUS_SANDBOX}};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        AUTO_BUF Buf message = {0};
        put_error(&message, &(Error){.status = statuses[i][0], .text = "no such program"});
        reach(LAUNCHING);
        assert_string_equal(say(CONTROL_FAILED, buf_span(&message)), "failure ");
        assert_int_equal(failure.status, statuses[i][1]);
        assert_non_null(strstr(failure.text, "no such program"));
    }
}

TEST(nothing_is_heard_after_the_exit)
{
    reach(RUNNING);
    assert_int_equal(frame_send(guest_fd, CONTROL_EXITED, WORDS(137, 1), -1), 0);
    assert_string_equal(say(CONTROL_EXITED, WORDS(0, 0)), "exited:137,1 ");
    agent_link_pause(agent, false);
    assert_string_equal(say(CONTROL_STDERR, span_of("late")), "");
}

TEST(a_pause_holds_messages_back_and_loses_none)
{
    reach(RUNNING);
    agent_link_pause(agent, true);
    assert_string_equal(say(CONTROL_STDERR, span_of("held")), "");
    agent_link_pause(agent, false);
    assert_string_equal(events(), "stderr:4 ");
}

TEST(a_parked_guest_is_sent_nothing_but_a_new_seed)
{
    reach(PARKED);
    agent_set_clock(agent);
    assert_false(agent_terminate(agent));
    agent_wake(agent);
    assert_string_equal(say(CONTROL_AWAKE, NOTHING), "awake ");
    agent_set_clock(agent);
    assert_true(agent_terminate(agent));

    AUTO_BUF Buf first_seed = {0};
    AUTO_BUF Buf order = {0};
    assert_int_equal(next_order(&first_seed), CONTROL_WAKE);
    assert_int_equal(next_order(&order), CONTROL_LAUNCH);
    assert_int_equal(next_order(&order), CONTROL_PARK);
    assert_int_equal(next_order(&order), CONTROL_WAKE);
    assert_memory_not_equal(first_seed.data, order.data, CONTROL_SEED_BYTES);
    assert_int_equal(next_order(&order), CONTROL_CLOCK);
    assert_int_equal(next_order(&order), CONTROL_TERMINATE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_message_is_taken_in_its_turn_and_in_no_other),
        cmocka_unit_test(a_malformed_message_is_a_failure),
        cmocka_unit_test(a_list_of_data_is_short_and_normal_and_replaces_the_last),
        cmocka_unit_test(a_message_past_the_limit_is_refused_by_its_header),
        cmocka_unit_test(a_restored_guest_has_a_command_only_if_it_was_saved_with_one),
        cmocka_unit_test(a_failure_to_launch_is_never_a_success),
        cmocka_unit_test(nothing_is_heard_after_the_exit),
        cmocka_unit_test(a_pause_holds_messages_back_and_loses_none),
        cmocka_unit_test(a_parked_guest_is_sent_nothing_but_a_new_seed),
    };
    signal(SIGPIPE, SIG_IGN);
    uv_loop_init(&loop);
    int failed = cmocka_run_group_tests(tests, NULL, hang_up);
    return uv_loop_close(&loop) || failed;
}
