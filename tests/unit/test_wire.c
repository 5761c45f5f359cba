#include <errno.h>
#include <fcntl.h>

#include "base/sys.h"
#include "unit.h"
#include "wire/files.h"
#include "wire/frame.h"

TEST(fields_are_read_as_they_were_put)
{
    AUTO_BUF Buf out = {0};
    AUTO_STRLIST StrList list = {0};
    strlist_add_all(&list, (char *[]){"one", "", NULL});
    put_u64(&out, UINT64_MAX - 1);
    put_bytes(&out, (Span){"a\0b", 3});
    put_strlist(&out, &list);

    Reader reader = reader_of(buf_span(&out));
    AUTO_STRLIST StrList copy = {0};
    assert_int_equal(reader_u64(&reader), UINT64_MAX - 1);
    assert_true(span_equal(reader_bytes(&reader, 3), (Span){"a\0b", 3}));
    assert_int_equal(reader_finish(&reader), -EBADMSG);
    reader_strlist(&reader, 2, 3, &copy);
    assert_int_equal(reader_finish(&reader), 0);
    assert_int_equal(copy.count, 2);
    assert_string_equal(copy.items[0], "one");
}

TEST(after_one_bad_field_nothing_more_is_read)
{
    AUTO_BUF Buf out = {0};
    put_u32(&out, 5);
    put_u32(&out, 7);
    for (uint32_t limit = 5; limit <= 6; limit++) {
        Reader reader = reader_of(buf_span(&out));
        bool fits = limit > 5;
        assert_int_equal(reader_below(&reader, limit), fits ? 5 : 0);
        assert_int_equal(reader_u32(&reader), fits ? 7 : 0);
        assert_int_equal(reader_finish(&reader), fits ? 0 : -EBADMSG);
    }
}

static int read_string(Span content, size_t max_size)
{
    AUTO_BUF Buf out = {0};
    put_bytes(&out, content);
    Reader reader = reader_of(buf_span(&out));
    free(reader_string(&reader, max_size));
    return reader_finish(&reader);
}

TEST(a_string_is_bounded_and_has_no_nul)
{
    assert_int_equal(read_string(span_of("abc"), 3), 0);
    assert_int_equal(read_string(span_of("abc"), 2), -EBADMSG);
    assert_int_equal(read_string((Span){"a\0c", 3}, 3), -EBADMSG);
}

TEST(a_message_that_is_cut_or_padded_is_refused)
{
    AUTO(files_setup_free) FilesSetup setup = {0};
    files_setup_add(&setup, SHARE_WRITE, "/source", "/target");
    strlist_add(&setup.private_paths, "/private");
    AUTO_BUF Buf out = {0};
    put_files_setup(&out, &setup);

    /* The buffer's final NUL serves as the padding. */
    for (size_t size = 0; size <= out.size + 1; size++) {
        AUTO(files_setup_free) FilesSetup copy = {0};
        Reader reader = reader_of((Span){out.data, size});
        assert_int_equal(files_setup_read(&reader, &copy), size == out.size ? 0 : -EBADMSG);
        if (size != out.size)
            continue;
        assert_int_equal(copy.shares[0].kind, SHARE_WRITE);
        assert_string_equal(copy.shares[0].target, "/target");
        assert_true(strlist_has(&copy.private_paths, "/private"));
    }
}

TEST(a_child_cannot_pass_a_failure_off_as_success)
{
    static const int CASES[][2] = {{STATUS_USAGE, STATUS_USAGE}, {0, STATUS_SANDBOX}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_BUF Buf out = {0};
        put_error(&out, &(Error){.status = CASES[i][0], .text = "100%s", .fix = "Mend it."});
        Reader reader = reader_of(buf_span(&out));
        Error err;
        reader_error(&reader, &err);
        assert_int_equal(reader_finish(&reader), 0);
        assert_int_equal(err.status, CASES[i][1]);
        assert_string_equal(err.text, "100%s");
        assert_string_equal(err.fix, "Mend it.");
    }
}

TEST(a_frame_is_seen_once_whole_and_refused_by_its_header)
{
    AUTO_BUF Buf out = {0};
    frame_put(&out, 9, span_of("hello"));
    uint32_t type = 0;
    Span payload = {0};
    for (size_t size = 0; size <= out.size; size++) {
        Span start = {out.data, size};
        bool has_header = size >= sizeof(FrameHeader);
        assert_int_equal(frame_peek(start, 4, &type, &payload), has_header ? -EMSGSIZE : 0);
        assert_int_equal(frame_peek(start, 5, &type, &payload), size == out.size);
    }
    assert_int_equal(type, 9);
    assert_true(span_equal(payload, span_of("hello")));
}

TEST(a_descriptor_arrives_with_its_own_frame)
{
    AUTO_CLOSE int near = -1;
    AUTO_CLOSE int far = -1;
    assert_int_equal(sys_socketpair(&near, &far), 0);
    AUTO_CLOSE int sent = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (uint32_t type = 1; type <= 3; type++)
        assert_int_equal(frame_send(near, type, span_of("body"), type == 2 ? sent : -1), 0);
    close_fd(&near);

    AUTO_BUF Buf payload = {0};
    uint32_t type;
    for (uint32_t expected = 1; expected <= 3; expected++) {
        AUTO_CLOSE int fd = -1;
        assert_int_equal(frame_receive(far, 4, &type, &payload, &fd), 0);
        assert_int_equal(type, expected);
        assert_string_equal(payload.data, "body");
        assert_int_equal(fd >= 0, expected == 2);
    }
    assert_int_equal(frame_receive(far, 4, &type, &payload, NULL), -ENODATA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_read_as_they_were_put),
        cmocka_unit_test(after_one_bad_field_nothing_more_is_read),
        cmocka_unit_test(a_string_is_bounded_and_has_no_nul),
        cmocka_unit_test(a_message_that_is_cut_or_padded_is_refused),
        cmocka_unit_test(a_child_cannot_pass_a_failure_off_as_success),
        cmocka_unit_test(a_frame_is_seen_once_whole_and_refused_by_its_header),
        cmocka_unit_test(a_descriptor_arrives_with_its_own_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
