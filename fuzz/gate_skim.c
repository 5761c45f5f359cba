#include "base/jspan.h"
#include "fuzz.h"
#include "gate/skim.h"

static void on_found(void *context, Message *message)
{
    buf_printf(context, "%d", message->kind);
    buf_add_span(context, message->id);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Span input = {(const char *)data, size};
    AUTO_BUF Buf found = {0};
    Skim skim = {.found = on_found, .context = &found};
    skim_feed(&skim, input);
    skim_end(&skim);

    /* Where the real parser can read a line with plainly spelled keys, the guess is right. */
    Span value;
    Error err;
    if (jspan_check(input, &value, &err) < 0 || jspan_kind(value) != JSPAN_OBJECT ||
        memchr(data, '\n', size) || memchr(data, '\\', size))
        return 0;
    Message message = message_read(value, false);
    AUTO_BUF Buf expected = {0};
    on_found(&expected, &message);
    REQUIRE(span_equal(buf_span(&found), buf_span(&expected)));
    return 0;
}
