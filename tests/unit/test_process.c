/* How the end of a jailed child is told. The children are this program, started again. */
#include <signal.h>

#include "base/file.h"
#include "base/socket.h"
#include "base/sys.h"
#include "jail/process.h"
#include "unit.h"

enum {
    FD_SOCKET = 3
};

static void on_end(void *context, const Error *cause)
{
    *(Error *)context = *cause;
}

static Error end_of(const char *deed)
{
    AUTO_CLOSE int unread_fd = -1;
    AUTO_CLOSE int its_fd = -1;
    assert_int_equal(sys_socketpair(&unread_fd, &its_fd), 0);
    const ChildSpec spec = {
        .program = "/proc/self/exe",
        .argv = (char *[]){"child", (char *)deed, NULL},
        .fds = {-1, -1, -1, [FD_SOCKET] = its_fd},
        .fd_count = FD_SOCKET + 1,
    };
    uv_loop_t loop;
    uv_loop_init(&loop);
    Error cause = {0};
    Process *process = NULL;
    if (process_start(&loop, &spec, "the child", on_end, &cause, &process, &cause) < 0)
        fail_msg("%s", cause.text);
    while (cause.code == 0)
        uv_run(&loop, UV_RUN_ONCE);
    process_free(process, &(Usage){0});
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    return cause;
}

static _Noreturn void be_child(const char *deed)
{
    if (strcmp(deed, "fail") == 0)
        child_fail(&(Error){.status = STATUS_USAGE, .text = "the cause", .fix = "the fix"});
    if (strcmp(deed, "send-stderr") == 0 &&
        socket_send(FD_SOCKET, span_of("x"), STDERR_FILENO, 0) == 1)
        (void)write_all(STDERR_FILENO, "sent\n", 5);
    _exit(3);
}

TEST(our_own_program_says_why_it_failed)
{
    Error cause = end_of("fail");
    assert_string_equal(cause.text, "the cause");
    assert_string_equal(cause.fix, "the fix");
    assert_int_equal(cause.status, STATUS_USAGE);
}

TEST(a_stderr_that_outlives_the_child_does_not_block_us)
{
    Error cause = end_of("send-stderr");
    assert_string_equal(cause.text, "the child stopped: sent");
}

TEST(the_status_is_known_even_if_we_were_started_ignoring_children)
{
    signal(SIGCHLD, SIG_IGN);
    Error cause = end_of("exit");
    assert_string_equal(cause.text, "the child stopped with status 3");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        be_child(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_own_program_says_why_it_failed),
        cmocka_unit_test(a_stderr_that_outlives_the_child_does_not_block_us),
        cmocka_unit_test(the_status_is_known_even_if_we_were_started_ignoring_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
