/* Event streams, MCP's mirrored headers, and the addresses that a remote server names. */
#include <errno.h>

#include "../../fuzz/web_checks.h"
#include "unit.h"

static void check_at_random(void (*check)(Span), const char *const *pieces, uint32_t count)
{
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round;
        AUTO_BUF Buf text = {0};
        for (uint32_t left = random_below(&seed, 14); left > 0; left--)
            buf_add_text(&text, pieces[random_below(&seed, count)]);
        check(buf_span(&text));
    }
}

TEST(events_are_read_as_browsers_read_them)
{
    static const char *const CASES[][2] = {
        {"data: a\n\ndata:b\r\n\r\ndata:  c\r\r", "message||a;message||b;message|| c;"},
        {"data: a\ndata\ndata: b\n\n", "message||a\n\nb;"},
        {"\xEF\xBB\xBF"
         "data: a\n\n\xEF\xBB\xBF"
         "data: b\n\n",
         "message||a;"},
        {": comment\nother: x\nData: y\n\n", ""},
        {"event: e\nid: 1\ndata:\n\ndata: a\n\nid\ndata: b\n\n", "e|1|;message|1|a;message||b;"},
        {"event: e\nid: 1\n\ndata: a\n\n", "message|1|a;"},
        {"data: unfinished\n", ""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_BUF Buf seen = {0};
        describe_events(span_of(CASES[i][0]), 1, &seen);
        assert_string_equal(buf_span(&seen).data, CASES[i][1]);
    }
}

TEST(a_new_stream_keeps_only_the_place_of_a_whole_event)
{
    AUTO(sse_reader_free) SseReader reader = {.max_bytes = 100};
    SseEvent event;
    Span input = span_of("retry: 99999999999\nretry: 1x\nid: 1\n\nid: 2\ndata: cut");
    assert_int_equal(sse_read(&reader, &input, &event), 0);
    sse_reader_restart(&reader);
    input = span_of("data: next\n\n");
    assert_int_equal(sse_read(&reader, &input, &event), 1);
    assert_true(span_equal(event.data, span_of("next")));
    assert_string_equal(reader.last_id.data, "1");
    assert_int_equal(reader.retry_ms, UINT32_MAX);
}

TEST(an_event_and_its_fields_have_limits)
{
    static const struct {
        const char *field;
        int most;
    } CASES[] = {{"data", CHECK_MAX_EVENT_BYTES}, {"id", 4096}, {"event", 4096}};
    for (size_t i = 0; i < 2 * COUNT_OF(CASES); i++) {
        AUTO_FREE char *text =
            xasprintf("%s: %0*d\n\n", CASES[i / 2].field, CASES[i / 2].most + (int)(i % 2), 0);
        AUTO_BUF Buf seen = {0};
        describe_events(span_of(text), 64, &seen);
        assert_int_equal(text_ends_with(buf_span(&seen).data, "!"), i % 2);
    }
}

TEST(any_stream_reads_alike_wherever_it_is_cut)
{
    static const char *const PIECES[] = {"data", "id", "event", "retry", ":",     " ",
                                         "\n",   "\r", "\n\n",  "7",     "data:", "\xEF\xBB\xBF"};
    check_at_random(check_sse, PIECES, COUNT_OF(PIECES));
}

TEST(any_value_survives_a_header)
{
    static const char *const CASES[][2] = {
        {"eu west", "eu west"},           {" a", "=?base64?IGE=?="},
        {"a\n", "=?base64?YQo=?="},       {"é", "=?base64?w6k=?="},
        {"=?BASE64?a?=", "=?BASE64?a?="}, {"=?base64?\?=", "=?base64?PT9iYXNlNjQ/Pz0=?="},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_BUF Buf value = {0};
        mcp_header_encode(span_of(CASES[i][0]), &value);
        assert_string_equal(value.data, CASES[i][1]);
    }
    AUTO_BUF Buf value = {0};
    assert_false(mcp_header_decode("=?base64?*?=", &value) || mcp_header_decode("é", &value));
    static const char *const PIECES[] = {"=?base64?", "?=", "=", " ", "\t", "\r\n", "é", "YQ=="};
    check_at_random(check_mcp_headers, PIECES, COUNT_OF(PIECES));
}

/* JSON is easier to read here with single quotes. */
static char *json(const char *text)
{
    char *copy = xstrdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

#define MARKED(type, name) "{'type':" type ",'x-mcp-header':" name "}"
#define GOOD MARKED("'string'", "'A'")

TEST(a_mark_is_valid_only_on_a_primitive_that_properties_lead_to)
{
    static const char *const VALID[] = {
        "{'properties':{'a':" GOOD "}}",
        "{'properties':{'a':{'properties':{'b':" MARKED("['integer','null']", "'B'") "}}}}",
        "{'properties':{'x-mcp-header':{'type':'string'}},'default':{'x-mcp-header':1}}",
    };
    static const char *const INVALID[] = {
        GOOD,
        "{'properties':{'a':" MARKED("'number'", "'A'") "}}",
        "{'properties':{'a':" MARKED("'string'", "''") "}}",
        "{'properties':{'a':" MARKED("'string'", "'A: b'") "}}",
        "{'properties':{'a':" MARKED("'string'", "'A\\u0000'") "}}",
        "{'properties':{'a':" GOOD ",'b':" MARKED("'string'", "'a'") "}}",
        "{'properties':{'a':{'items':" GOOD "}}}",
        "{'anyOf':[{'properties':{'a':" GOOD "}}]}",
        "{'$defs':{'a':" GOOD "}}",
    };
    for (size_t i = 0; i < COUNT_OF(VALID) + COUNT_OF(INVALID); i++) {
        AUTO_FREE char *schema =
            json(i < COUNT_OF(VALID) ? VALID[i] : INVALID[i - COUNT_OF(VALID)]);
        if (mcp_marks_are_valid(span_of(schema)) != (i < COUNT_OF(VALID)))
            fail_msg("%s", schema);
        check_mcp_headers(span_of(schema));
    }
}

TEST(a_marked_argument_is_spelled_as_its_type_says)
{
    static const char *const CASES[][2] = {
        {"'\\u0061'", "a"}, {"true", "true"},         {"-4.2e1", "-42"}, {"1.5", ""},
        {"null", ""},       {"9007199254740992", ""}, {"[1]", ""},       {"1e999", ""},
    };
    AUTO_FREE char *schema = json("{'properties':{'o':{'properties':{'a':" GOOD "}}}}");
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *value = json(CASES[i][0]);
        AUTO_FREE char *arguments = xasprintf("{\"a\":0,\"o\":{\"a\":%s}}", value);
        AUTO_STRLIST StrList pairs = {0};
        AUTO_BUF Buf text = {0};
        mcp_marks_find(span_of(schema), span_of(arguments), &pairs);
        if (pairs.count == 2 && mcp_marks_spell(span_of(pairs.items[1]), &text))
            assert_string_equal(pairs.items[0], "Mcp-Param-A");
        assert_string_equal(buf_span(&text).data, CASES[i][1]);
    }
}

/* A pass over these arguments for each property would outlast any run of the tests. */
TEST(properties_that_only_mention_a_mark_cost_no_pass_over_the_arguments)
{
    AUTO_BUF Buf text = {0};
    buf_add_text(&text, "{'properties':{");
    for (int i = 0; i < 100000; i++)
        buf_printf(&text, "'p%d':{'title':'x-mcp-header'},", i);
    buf_add_text(&text, "'a':" GOOD "}}");
    AUTO_FREE char *schema = json(text.data);
    AUTO_BUF Buf arguments = {0};
    buf_add_byte(&arguments, '{');
    for (int i = 0; i < 200000; i++)
        buf_printf(&arguments, "\"%d\":0,", i);
    buf_add_text(&arguments, "\"a\":true}");

    AUTO_STRLIST StrList pairs = {0};
    mcp_marks_find(span_of(schema), buf_span(&arguments), &pairs);
    assert_int_equal(pairs.count, 2);
    assert_string_equal(pairs.items[1], "true");
}

TEST(an_address_never_leads_to_another_origin)
{
    static const char *const CASES[][2] = {
        {"", "/b/c?d"},
        {"?e", "/b/c?e"},
        {"e?f/../g#h", "/b/e?f/../g"},
        {"./e/..", "/b/"},
        {"../../../e", "/e"},
        {"/e", "/e"},
        {"https://A.test:443", "/"},
        {"//a.test?e", "/?e"},
        {"http://a.test/"},
        {"http://a.test:443/"},
        {"https://a.test:444/"},
        {"//b.test/"},
        {"https://a.test@b.test/"},
        {"https://u@a.test/"},
        {"https://a.test.b.test/"},
        {"javascript:1"},
        {"/\\b.test"},
        {"/a b"},
        {"/a\r\nb"},
    };
    HttpUrl server;
    assert_true(http_url_parse(span_of("https://a.test/b/c?d"), &server));
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *target = NULL;
        const int r = remote_target_resolve(&server, "/b/c?d", span_of(CASES[i][0]), &target);
        assert_string_equal(r < 0 ? "refused" : target, CASES[i][1] ?: "refused");
    }
    static const char *const PIECES[] = {"https://a.test", "/", "/", "..", ".", "?", "#", "@", "b"};
    check_at_random(check_remote_target, PIECES, COUNT_OF(PIECES));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_are_read_as_browsers_read_them),
        cmocka_unit_test(a_new_stream_keeps_only_the_place_of_a_whole_event),
        cmocka_unit_test(an_event_and_its_fields_have_limits),
        cmocka_unit_test(any_stream_reads_alike_wherever_it_is_cut),
        cmocka_unit_test(any_value_survives_a_header),
        cmocka_unit_test(a_mark_is_valid_only_on_a_primitive_that_properties_lead_to),
        cmocka_unit_test(a_marked_argument_is_spelled_as_its_type_says),
        cmocka_unit_test(properties_that_only_mention_a_mark_cost_no_pass_over_the_arguments),
        cmocka_unit_test(an_address_never_leads_to_another_origin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
