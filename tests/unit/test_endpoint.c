#include "base/alloc.h"
#include "base/endpoint.h"
#include "unit.h"

TEST(every_spelling_of_a_host_reads_the_same)
{
    static const char *const CASES[][2] = {
        {"Example.COM.", "example.com:443"},    {"a_b.test:8080", "a_b.test:8080"},
        {"10.0.0.1", "10.0.0.1:443"},           {"[0:0::1]:80", "[::1]:80"},
        {"[2001:DB8::A]", "[2001:db8::a]:443"}, {"1e100.net:65535", "1e100.net:65535"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Endpoint endpoint;
        assert_true(endpoint_parse(span_of(CASES[i][0]), 443, &endpoint));
        AUTO_FREE char *text = endpoint_text(&endpoint);
        assert_string_equal(text, CASES[i][1]);
    }
}

TEST(what_resolvers_read_differently_is_refused)
{
    static const char *const CASES[] = {
        "",      ".",         "a..b", "a.b..", "2130706433",   "0x7f.1", "0X7F000001",
        "127.1", "010.0.0.1", "::1",  "[::1",  "[fe80::1%lo]", "a:0",    "a:65536",
        "a:",    "a:+1",      "a b",  "a/b",   "b\xc3\xbc.de",
    };
    Endpoint endpoint;
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_false(endpoint_parse(span_of(CASES[i]), 443, &endpoint));
    assert_false(endpoint_parse((Span){"a.com\0.b", 8}, 443, &endpoint));
    assert_false(endpoint_parse(span_of("a.com"), 0, &endpoint));
}

TEST(an_address_names_the_host_after_its_last_at_sign)
{
    HttpUrl url;
    assert_true(http_url_parse(span_of("HTTPS://a@b:c@Host/x@y"), &url));
    assert_string_equal(url.endpoint.host, "host");
    assert_int_equal(url.endpoint.port, 443);
    assert_true(span_equal(url.userinfo, span_of("a@b:c")));
    assert_true(span_equal(url.rest, span_of("/x@y")));
    assert_false(http_url_parse(span_of("http://good\\@bad/"), &url));
    assert_false(http_url_parse(span_of("ftp://host/"), &url));
}

TEST(whatever_is_accepted_reads_back_unchanged)
{
    static const char *const PIECES[] = {"a", "B", ".", ":", "1", "80", "[", "]", "::", "0x", "-"};
    uint64_t seed = 1;
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF Buf text = {0};
        for (uint32_t left = random_below(&seed, 7); left > 0; left--)
            buf_add_text(&text, PIECES[random_below(&seed, COUNT_OF(PIECES))]);
        Endpoint first;
        Endpoint second;
        if (!endpoint_parse(buf_span(&text), 80, &first))
            continue;
        AUTO_FREE char *spelled = endpoint_text(&first);
        assert_true(endpoint_parse(span_of(spelled), 0, &second));
        assert_true(endpoint_equal(&first, &second));
        accepted++;
    }
    assert_true(accepted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_host_reads_the_same),
        cmocka_unit_test(what_resolvers_read_differently_is_refused),
        cmocka_unit_test(an_address_names_the_host_after_its_last_at_sign),
        cmocka_unit_test(whatever_is_accepted_reads_back_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
