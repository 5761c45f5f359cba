#include "base/buf.h"
#include "base/strlist.h"
#include "unit.h"

TEST(a_buffer_holds_what_a_plain_array_would)
{
    static char model[64 * 1024];
    size_t size = 0;
    uint64_t seed = 1;
    AUTO_BUF Buf buf = {0};
    for (int round = 0; round < 20000; round++) {
        uint32_t action = random_below(&seed, 8);
        size_t count = random_below(&seed, 300);
        if (action < 4 && size + count <= sizeof(model)) {
            for (size_t i = 0; i < count; i++)
                model[size + i] = (char)random_below(&seed, 256);
            buf_add(&buf, model + size, count);
            size += count;
            continue;
        }
        count = count < size ? count : size;
        size -= count;
        if (action < 7) {
            buf_consume(&buf, count);
            memmove(model, model + count, size);
        } else {
            buf_truncate(&buf, size);
        }
        assert_true(span_equal(buf_span(&buf), (Span){model, size}));
        assert_int_equal(buf_span(&buf).data[size], '\0');
    }
}

TEST(a_queue_does_not_grow_with_what_passed_through_it)
{
    static const char CHUNK[1000];
    AUTO_BUF Buf buf = {0};
    buf_add_byte(&buf, 'x');
    for (int round = 0; round < 10000; round++) {
        buf_add(&buf, CHUNK, sizeof(CHUNK));
        buf_consume(&buf, sizeof(CHUNK));
    }
    assert_in_range(buf.capacity, 1, 4 * sizeof(CHUNK));
}

TEST(emptying_a_large_buffer_gives_its_memory_back)
{
    size_t size = 8 * 1024 * 1024;
    AUTO_BUF Buf buf = {0};
    memset(buf_reserve(&buf, size), 'x', size);
    buf_commit(&buf, size);
    buf_consume(&buf, size);
    assert_in_range(buf.capacity, 0, size / 8);
}

TEST(taking_gives_what_was_not_consumed)
{
    Buf buf = {0};
    buf_printf(&buf, "%s-%d", "ab", 12);
    buf_consume(&buf, 3);
    AUTO_FREE char *text = buf_take(&buf);
    AUTO_FREE char *nothing = buf_take(&buf);
    assert_string_equal(text, "12");
    assert_string_equal(nothing, "");
}

TEST(a_variable_replaces_only_its_own_name)
{
    AUTO_STRLIST StrList list = {0};
    strlist_set_variable(&list, "PATHS=1");
    strlist_set_variable(&list, "PATH=2");
    strlist_set_variable(&list, "PATH=a=b");
    assert_int_equal(list.count, 2);
    assert_null(list.items[2]);
    assert_string_equal(strlist_get_variable(&list, "PATH"), "a=b");
    assert_string_equal(strlist_get_variable(&list, "PATHS"), "1");
    assert_null(strlist_get_variable(&list, "PAT"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_holds_what_a_plain_array_would),
        cmocka_unit_test(a_queue_does_not_grow_with_what_passed_through_it),
        cmocka_unit_test(emptying_a_large_buffer_gives_its_memory_back),
        cmocka_unit_test(taking_gives_what_was_not_consumed),
        cmocka_unit_test(a_variable_replaces_only_its_own_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
