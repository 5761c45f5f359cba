/* What the monitor makes of the lines on QEMU's control socket. */
#include "machine/qmp.h"
#include "unit.h"

#define MIGRATION(status) "{\"event\": \"MIGRATION\", \"data\": {\"status\": \"" status "\"}}"

static QmpNews news_of(const char *line)
{
    return qmp_read(span_of(line));
}

TEST(events_are_read_as_qemu_writes_them)
{
    assert_int_equal(news_of("{\"timestamp\": {\"seconds\": 1, \"microseconds\": 2}, "
                             "\"event\": \"RESUME\"}\r"),
                     QMP_RESUMED);
    assert_int_equal(news_of(MIGRATION("completed") "\r"), QMP_MIGRATED);
    assert_int_equal(news_of(MIGRATION("failed") "\r"), QMP_FAILED);
    assert_int_equal(news_of("{\"error\": {\"class\": \"GenericError\", \"desc\": \"no\"}}\r"),
                     QMP_FAILED);
}

TEST(what_only_mentions_an_event_is_no_news)
{
    static const char *const LINES[] = {
        "{\"QMP\": {\"version\": {}, \"capabilities\": [\"oob\"]}}",
        "{\"return\": {}}",
        "{\"return\": {\"event\": \"RESUME\", \"error\": 1}}",
        "{\"event\": \"STOP\"}",
        "{\"event\": \"RESUMED\"}",
        "{\"event\": [\"RESUME\"]}",
        "{\"event\": \"MIGRATION\"}",
        "{\"event\": \"MIGRATION\", \"data\": \"completed\"}",
        "{\"event\": \"MIGRATION\", \"status\": \"completed\"}",
        "{\"event\": \"MIGRATION_PASS\", \"data\": {\"status\": \"completed\"}}",
        "[\"event\", \"RESUME\"]",
    };
    for (size_t i = 0; i < COUNT_OF(LINES); i++)
        if (news_of(LINES[i]) != QMP_OTHER)
            fail_msg("%s was taken for news", LINES[i]);
    assert_int_equal(news_of(MIGRATION("active")), QMP_OTHER);
}

TEST(a_line_that_is_cut_or_joined_is_a_failure)
{
    static const char WHOLE[] = MIGRATION("completed");
    for (size_t size = 0; size < strlen(WHOLE); size++)
        assert_int_equal(qmp_read((Span){WHOLE, size}), QMP_FAILED);
    assert_int_equal(news_of(MIGRATION("completed") MIGRATION("completed")), QMP_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_are_read_as_qemu_writes_them),
        cmocka_unit_test(what_only_mentions_an_event_is_no_news),
        cmocka_unit_test(a_line_that_is_cut_or_joined_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
