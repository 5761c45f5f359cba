/* The input is a transcript, from which a restored machine then answers. */
#include <errno.h>

#include "base/jspan.h"
#include "fuzz.h"
#include "gate/greeter.h"

static void ignore(void *context __attribute__((unused)), uint32_t number __attribute__((unused)),
                   Span bytes __attribute__((unused)))
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const MachineHost HOST = {.want = ignore, .write = ignore};
    static const char INITIALIZE[] =
        "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":{}}";
    Span bytes = {(const char *)data, size};
    AUTO(transcript_free) Transcript transcript = {0};
    bool accepted = transcript_read(bytes, &transcript) == 0;
    AUTO_BUF Buf again = {0};
    transcript_put(&again, &transcript);
    REQUIRE(!accepted || span_equal(buf_span(&again), bytes));

    Message initialize = message_read(span_of(INITIALIZE), false);
    AUTO(opening_free) Opening opening = opening_of(&initialize);
    Greeter *greeter = greeter_new(&HOST, 0, &opening);
    greeter_send(greeter, initialize.text);
    greeter_attach(greeter, MACHINE_GREETED, bytes);
    REQUIRE(greeter->ended == !accepted);
    if (accepted) {
        Span output = buf_span(&greeter->output);
        Span line;
        Error err;
        REQUIRE(lines_next(&output, &line));
        /* The envelope may take an answer one level past the limit on nesting. */
        REQUIRE(jspan_check(line, &line, &err) == -E2BIG ||
                span_equal(message_read(line, false).id, initialize.id));
    }
    greeter_send(greeter, span_of("{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/list\"}"));
    greeter_free(greeter);
    return 0;
}
