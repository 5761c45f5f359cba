/* The input is the body of every response. Nothing in it may reach a terminal as a command. */
#include "base/jspan.h"
#include "base/text.h"
#include "fuzz.h"
#include "gate/caller.h"
#include "gate/message.h"

static void answer(Caller *caller, bool is_error, Span body)
{
    AUTO_BUF Buf response = {0};
    message_put_response(&response, span_of("1"), is_error, body);
    caller_receive(caller, buf_span(&response));
}

static void play(GateMode mode, bool json, Span body)
{
    GateSetup setup = {mode, .json = json, .to_terminal = true, .tool = "t", .arguments = "{}"};
    Caller *caller = caller_new(&setup);
    answer(caller, false, span_of("{}"));
    answer(caller, false, body);
    answer(caller, true, body);
    REQUIRE(caller->outcome != OUTCOME_NONE);
    AUTO_BUF Buf escaped = {0};
    text_escape(&escaped, buf_span(&caller->printed), TEXT_LINES);
    REQUIRE(span_equal(buf_span(&escaped), buf_span(&caller->printed)));
    caller_free(caller);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The input as it is, and in each place that is shown. */
    static const char *const FRAMES[][2] = {
        {"", ""},
        {"{\"content\":[{\"type\":\"text\",\"text\":\"", "\"}]}"},
        {"{\"content\":[{\"type\":\"image\",\"uri\":\"", "\"}]}"},
        {"{\"structuredContent\":", "}"},
        {"{\"tools\":[{\"name\":\"t\",\"description\":\"", "\"}]}"},
        {"{\"tools\":[{\"inputSchema\":{\"required\":[\"a\"],\"properties\":", "}}]}"},
    };
    for (size_t i = 0; i < COUNT_OF(FRAMES); i++) {
        AUTO_BUF Buf text = {0};
        AUTO_BUF Buf body = {0};
        buf_add_text(&text, FRAMES[i][0]);
        buf_add(&text, data, size);
        buf_add_text(&text, FRAMES[i][1]);
        Span value;
        Error err;
        if (jspan_check(buf_span(&text), &value, &err) < 0)
            continue;
        jspan_compact(&body, value);
        for (int variant = 0; variant < 4; variant++)
            play(variant & 1 ? GATE_CALL : GATE_LIST, variant & 2, buf_span(&body));
    }
    return 0;
}
