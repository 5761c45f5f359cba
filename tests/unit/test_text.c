#include "base/error.h"
#include "base/text.h"
#include "unit.h"

static void assert_escapes_to(const char *text, TextMode mode, const char *expected)
{
    AUTO_BUF Buf out = {0};
    text_escape(&out, span_of(text), mode);
    assert_string_equal(out.data, expected);
}

TEST(every_character_but_a_surrogate_survives_utf8)
{
    AUTO_BUF Buf bytes = {0};
    for (uint32_t point = 0; point <= 0x10ffff; point++) {
        uint32_t decoded = point;
        buf_truncate(&bytes, 0);
        utf8_encode(&bytes, point);
        bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
        assert_int_equal(utf8_decode(buf_span(&bytes), &decoded), is_surrogate ? 0 : bytes.size);
        assert_int_equal(decoded, point);
    }
}

TEST(bad_utf8_is_refused)
{
    static const char *const CASES[] = {
        "",
        "\x80",
        "\xc0\xaf",
        "\xe0\x80\xaf",
        "\xf0\x80\x80\xaf",
        "\xf4\x90\x80\x80",
        "\xe2\x82",
        "\xe2\x28\xa1",
        "\xff",
    };
    uint32_t point;
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_int_equal(utf8_decode(span_of(CASES[i]), &point), 0);
}

TEST(a_character_that_was_cut_is_held_back)
{
    static const size_t WHOLE[] = {0, 1, 1, 3, 3, 3, 3, 7};
    for (size_t size = 0; size < COUNT_OF(WHOLE); size++)
        assert_int_equal(utf8_whole_prefix((Span){"aé🧱", size}), WHOLE[size]);
    assert_int_equal(utf8_whole_prefix(span_of("a\xff")), 2);
}

TEST(what_steers_a_terminal_is_escaped)
{
    assert_escapes_to("plain é 🧱", TEXT_ONE_LINE, "plain é 🧱");
    assert_escapes_to("\x1b[2J\x7f\xff", TEXT_LINES, "\\x1b[2J\\x7f\\xff");
    assert_escapes_to("\xc2\x9b\xe2\x80\x8f", TEXT_LINES, "\\u{9b}\\u{200f}");
    assert_escapes_to("a\tb\r\n", TEXT_ONE_LINE, "a\\x09b\\x0d\\x0a");
    assert_escapes_to("a\tb\r\n", TEXT_LINES, "a\tb\r\n");
    assert_escapes_to("true\rlie", TEXT_LINES, "true\\x0dlie");
}

TEST(escaped_bytes_are_always_one_printable_line)
{
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char bytes[12];
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (char)random_below(&seed, 256);
        AUTO_BUF Buf out = {0};
        text_escape(&out, (Span){bytes, sizeof(bytes)}, TEXT_ONE_LINE);
        for (size_t at = 0; at < out.size;) {
            uint32_t point = 0;
            at += utf8_decode((Span){out.data + at, out.size - at}, &point);
            assert_true((point >= 0x20 && point < 0x7f) || point > 0x9f);
        }
    }
}

TEST(a_word_is_quoted_only_where_a_shell_would_read_into_it)
{
    static const char *const CASES[][2] = {
        {"/a/b-c@1.0", "/a/b-c@1.0"}, {"", "''"},   {"a b", "'a b'"},       {"$(x)", "'$(x)'"},
        {"it's", "'it'\\''s'"},       {"~", "'~'"}, {"a\\b", "'a'\\\\'b'"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *word = text_shell_word(CASES[i][0]);
        assert_string_equal(word, CASES[i][1]);
    }
}

TEST(a_size_has_the_largest_unit_that_is_exact)
{
    AUTO_FREE char *zero = text_size(0);
    AUTO_FREE char *exact = text_size(2ULL << 30);
    AUTO_FREE char *between = text_size(1536ULL << 20);
    assert_string_equal(zero, "0");
    assert_string_equal(exact, "2G");
    assert_string_equal(between, "1536M");
}

TEST(an_error_shows_its_context_cause_and_fix_as_text)
{
    Error err;
    int r = error_sys(&err, -2, "cannot open %s", "a\nfourwalls: b");
    r = error_wrap(&err, r, "policy");
    r = error_fix(&err, r, "Make it.");
    assert_int_equal(r, -2);
    assert_int_equal(err.status, STATUS_SANDBOX);
    AUTO_BUF Buf out = {0};
    error_format(&err, &out);
    assert_string_equal(out.data, "fourwalls: policy: cannot open a\\x0afourwalls: b: "
                                  "No such file or directory.\n  Make it.\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_character_but_a_surrogate_survives_utf8),
        cmocka_unit_test(bad_utf8_is_refused),
        cmocka_unit_test(a_character_that_was_cut_is_held_back),
        cmocka_unit_test(what_steers_a_terminal_is_escaped),
        cmocka_unit_test(escaped_bytes_are_always_one_printable_line),
        cmocka_unit_test(a_word_is_quoted_only_where_a_shell_would_read_into_it),
        cmocka_unit_test(a_size_has_the_largest_unit_that_is_exact),
        cmocka_unit_test(an_error_shows_its_context_cause_and_fix_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
