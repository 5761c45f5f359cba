/* The real file broker in its real jail, with this test as its monitor and its guest. */
#include <poll.h>

#include "base/sys.h"
#include "files_guest.h"
#include "jail/child.h"
#include "wire/frame.h"

enum {
    PATIENCE_MS = 60000
};

static struct {
    Child child;
    int monitor_fd;
    int report_fd;
    int files_fd;
} rig = {.monitor_fd = -1, .report_fd = -1, .files_fd = -1};

static void stop(void)
{
    child_end(&rig.child);
    close_fd(&rig.monitor_fd);
    close_fd(&rig.report_fd);
    close_fd(&rig.files_fd);
}

static int tear_down(void **state)
{
    stop();
    return guest_tear_down(state);
}

/* Takes reports until `fd` has something to read. */
static void await(int fd)
{
    while (true) {
        struct pollfd watched[] = {{fd, POLLIN, 0}, {rig.report_fd, POLLIN, 0}};
        assert_true(poll(watched, COUNT_OF(watched), PATIENCE_MS) > 0);
        if (watched[0].revents)
            return;
        AUTO_BUF Buf payload = {0};
        uint32_t type;
        FileReport report = {0};
        assert_ok(frame_receive(rig.report_fd, REPORT_MAX_BYTES, &type, &payload, NULL));
        Reader reader = reader_of(buf_span(&payload));
        assert_true(type == REPORT_FILE && report_read_file(&reader, &report) == 0);
        on_file(&report);
        assert_ok(frame_send(rig.report_fd, REPORT_DONE, NOTHING, -1));
    }
}

static void expect(FilesType expected, Buf *payload)
{
    uint32_t type;
    await(rig.monitor_fd);
    assert_ok(frame_receive(rig.monitor_fd, FILES_MAX_MESSAGE_BYTES, &type, payload, NULL));
    assert_int_equal(type, expected);
}

/* Returns what FILES_READY says. */
static uint32_t begin(bool noting, Span state)
{
    stop();
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *program = path_absolute(self, "../../../fourwalls-files");
    ChildSpec spec = {.program = program, .fds = {-1, -1, STDERR_FILENO}, .fd_count = FD_FILES + 1};
    assert_ok(sys_socketpair(&rig.monitor_fd, &spec.fds[FD_MONITOR]));
    assert_ok(sys_socketpair(&rig.report_fd, &spec.fds[FD_REPORT]));
    assert_ok(sys_socketpair(&rig.files_fd, &spec.fds[FD_FILES]));
    Error err;
    if (child_spawn(&spec, &rig.child, &err) < 0)
        fail_msg("%s", err.text);
    for (size_t i = FD_MONITOR; i < spec.fd_count; i++)
        close_fd(&spec.fds[i]);

    AUTO_BUF Buf payload = {0};
    put_files_setup(&payload, &guest.setup);
    assert_ok(frame_send(rig.monitor_fd, FILES_SETUP, buf_span(&payload), -1));
    buf_truncate(&payload, 0);
    put_u32(&payload, noting);
    put_bytes(&payload, state);
    assert_ok(frame_send(rig.monitor_fd, FILES_BEGIN, buf_span(&payload), -1));
    expect(FILES_READY, &payload);
    Reader reader = reader_of(buf_span(&payload));
    uint32_t serves = reader_u32(&reader);
    assert_ok(reader_finish(&reader));
    return serves;
}

static bool save_and_rest(Buf *state)
{
    assert_ok(frame_send(rig.monitor_fd, FILES_SAVE, NOTHING, -1));
    expect(FILES_SAVED, state);
    return state->size > 0;
}

static bool save(Buf *state)
{
    bool saved = save_and_rest(state);
    assert_ok(frame_send(rig.monitor_fd, FILES_RESUME, NOTHING, -1));
    return saved;
}

static void serve_in_jail(Span request, Buf *out)
{
    struct fuse_out_header header;
    assert_ok(write_all(rig.files_fd, request.data, request.size));
    await(rig.files_fd);
    assert_ok(read_exact(rig.files_fd, &header, sizeof(header)));
    buf_add_span(out, BYTES_OF(header));
    size_t size = header.len - sizeof(header);
    assert_ok(read_exact(rig.files_fd, buf_reserve(out, size), size));
    buf_commit(out, size);
}

TEST(a_saved_broker_goes_on_in_another_process)
{
    AUTO_BUF Buf saved = {0};
    AUTO_BUF Buf again = {0};
    share(SHARE_WRITE, "p");
    host_write("p/a", "one");
    guest.serve = serve_in_jail;
    assert_true(begin(true, NOTHING));
    guest_greet();
    uint64_t handle = handle_of("0/a", O_RDONLY);
    assert_guest_lists("0", "a ");
    assert_true(save(&saved));
    assert_guest_reads("0/a", "one");
    buf_free(&guest.record);

    assert_true(begin(true, buf_span(&saved)));
    assert_record("read p/a\nlist p\n");
    assert_ok(read_from(FUSE_ROOT_ID, handle));
    assert_string_equal(guest.reply.data, "one");
    assert_true(save(&again));
    assert_ok(write_all(rig.files_fd, "\x40", 1));
    assert_false(save(&again));

    assert_true(begin(true, buf_span(&saved)));
    assert_ok(frame_send(rig.monitor_fd, FILES_STOP_NOTING, NOTHING, -1));
    assert_false(save(&again));
    assert_true(begin(false, buf_span(&saved)));
    assert_false(save(&again));
    assert_ok(guest_write("0/a", "two"));
    assert_false(begin(true, buf_span(&saved)));
    assert_false(begin(true, span_of("damaged")));
}

TEST(a_guest_learns_nothing_between_the_state_and_its_snapshot)
{
    AUTO_BUF Buf saved = {0};
    share(SHARE_READ, "p");
    guest.serve = serve_in_jail;
    assert_true(begin(true, NOTHING));
    guest_greet();
    assert_true(save_and_rest(&saved));

    const struct fuse_in_header request = {sizeof(request), FUSE_STATFS, 2, FUSE_ROOT_ID};
    assert_ok(write_all(rig.files_fd, &request, sizeof(request)));
    assert_int_equal(poll(&(struct pollfd){rig.files_fd, POLLIN, 0}, 1, 200), 0);
    assert_ok(frame_send(rig.monitor_fd, FILES_RESUME, NOTHING, -1));
    await(rig.files_fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_saved_broker_goes_on_in_another_process, guest_set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_guest_learns_nothing_between_the_state_and_its_snapshot,
                                        guest_set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
