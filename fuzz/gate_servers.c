/*
 * The input is a session with its machines: a byte for `fresh_calls` and whether there is a policy,
 * then steps with a NUL between. A step is a byte for what happens to which machine, and the text
 * that goes with it.
 */
#include "base/jspan.h"
#include "fuzz.h"
#include "gate/servers.h"
#include "gate_policy.h"

typedef struct {
    bool attached;
    bool frozen;
    bool released;
    Buf last_id;
} Machine;

enum {
    MAX_INPUT_BYTES = 2048
};

static Servers *servers;
static Relay *relay;
static bool fresh_calls;
static bool has_policy;
static Machine machines[MAX_INPUT_BYTES + 2];
static uint32_t machine_count;
static uint32_t live_count;
static uint64_t clock_us;
static int open_calls;

static Message checked(Span text)
{
    Error err;
    REQUIRE(!memchr(text.data, '\n', text.size) && jspan_check(text, &text, &err) == 0);
    Message message = message_read(text, false);
    REQUIRE(!message.problem || text.data[0] == '[');
    return message;
}

static uint64_t now_us(void)
{
    return clock_us;
}

static void on_want(void *context __attribute__((unused)), uint32_t number,
                    Span opening __attribute__((unused)))
{
    REQUIRE(number == machine_count++ && number < COUNT_OF(machines));
    REQUIRE(++live_count <= (fresh_calls ? GATE_MAX_MACHINES : 1));
}

static void on_greeted(void *context __attribute__((unused)), uint32_t number, bool save)
{
    machines[number].frozen = save;
}

static void on_transcript(void *context __attribute__((unused)),
                          uint32_t number __attribute__((unused)), Span bytes)
{
    AUTO(transcript_free) Transcript transcript = {0};
    REQUIRE(transcript_read(bytes, &transcript) == 0);
}

static void on_release(void *context __attribute__((unused)), uint32_t number)
{
    REQUIRE(number != 0 && !MOVE_VALUE(machines[number].released, true));
    live_count--;
}

static void on_write(void *context __attribute__((unused)), uint32_t number, Span text)
{
    Machine *machine = &machines[number];
    REQUIRE(machine->attached && !machine->frozen && !machine->released);
    Message message = checked(text);
    REQUIRE(!fresh_calls || number != 0 || !message_is(&message, "tools/call"));
    relay_note_entry(relay, number, text);
    if (has_policy)
        policed_check(number, text);
    if (message.kind == MESSAGE_REQUEST) {
        buf_free(&machine->last_id);
        buf_add_span(&machine->last_id, message.id);
    }
}

static size_t backlog(void *context __attribute__((unused)),
                      uint32_t number __attribute__((unused)))
{
    return 0;
}

static void on_call(const CallReport *report)
{
    open_calls += report->denial.size == 0;
}

static void on_result(const ResultReport *report)
{
    REQUIRE(open_calls-- > 0);
    policed.may_be_late |= report->is_error;
}

static void on_notice(const Error *notice)
{
    REQUIRE(notice->text[0]);
}

static void on_output(Span bytes)
{
    REQUIRE(bytes.size > 0);
}

static void to_client(void *context __attribute__((unused)), Span text,
                      bool is_own __attribute__((unused)))
{
    checked(text);
}

static void to_server(void *context __attribute__((unused)), Span text,
                      bool is_own __attribute__((unused)))
{
    servers_send(servers, text);
}

#define RPC "{\"jsonrpc\":\"2.0\","

/* Each byte from 2 up stands for a phrase, and 1 for the start of an answer to the last request. */
static void expand(Buf *out, Span bytes, const Machine *machine)
{
    static const char *const PHRASES[] = {
        RPC "\"id\":0,\"method\":\"initialize\",\"params\":{}}\n",
        RPC "\"method\":\"notifications/initialized\"}\n",
        RPC "\"id\":0,\"method\":\"server/discover\",\"params\":{\"_meta\":"
            "{\"io.modelcontextprotocol/protocolVersion\":1}}}\n",
        RPC "\"method\":\"tools/call\",\"params\":{\"name\":\"t\"},\"id\":",
        RPC
        "\"method\":\"tools/call\",\"params\":{\"name\":\"t\",\"requestState\":\"fw1.\"},\"id\":",
        RPC "\"method\":\"tools/list\",\"id\":",
        RPC "\"method\":\"roots/list\",\"id\":",
        RPC "\"method\":\"m\",\"params\":{\"_meta\":{\"progressToken\":1}},\"id\":",
        RPC "\"method\":\"tasks/list\",\"id\":",
        RPC "\"method\":\"tasks/get\",\"params\":{\"taskId\":\"fw1.\"},\"id\":",
        RPC "\"method\":\"tasks/result\",\"params\":{\"taskId\":\"fw1.\"},\"id\":",
        RPC "\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":1}}\n",
        RPC "\"method\":\"notifications/progress\",\"params\":{\"progressToken\":1}}\n",
        RPC "\"method\":\"notifications/tools/list_changed\"}\n",
        RPC "\"method\":\"notifications/roots/list_changed\"}\n",
        RPC "\"result\":{},\"id\":",
        "{\"capabilities\":{\"tools\":{}},\"supportedVersions\":[1]}}\n",
        "{\"task\":{\"taskId\":\"\"}}}\n",
        "{\"tasks\":[{\"taskId\":\"\"}],\"status\":\"cancelled\"}}\n",
        "{\"resultType\":\"input_required\",\"requestState\":\"\"}}\n",
        "1}\n",
        "2}\n",
        RPC "\"method\":\"tools/call\",\"params\":{\"name\":\"t\",\"task\":{}},\"id\":",
        RPC "\"method\":\"tools/call\",\"params\":{\"name\":\"u\",\"arguments\":{\"a\":",
        "1}},\"id\":",
        "1,\"b\":",
        "{\"task\":{\"taskId\":\"\",\"status\":\"working\"}}}\n",
    };
    for (size_t i = 0; i < bytes.size; i++) {
        size_t index = (unsigned char)bytes.data[i] - 2U;
        if (bytes.data[i] == 1)
            buf_printf(out, RPC "\"id\":%s,\"result\":", buf_span(&machine->last_id).data);
        else if (index < COUNT_OF(PHRASES))
            buf_add_text(out, PHRASES[index]);
        else
            buf_add_byte(out, bytes.data[i]);
    }
}

static void attach(Greeter *greeter, MachineState state, Span rest)
{
    AUTO(transcript_free) Transcript transcript = {0};
    AUTO_BUF Buf bytes = {0};
    buf_add_text(&transcript.answers[TOPIC_HANDSHAKE], "{}");
    buf_add_text(&transcript.answers[TOPIC_TOOLS], "{}");
    buf_add_span(&transcript.rest, rest);
    transcript_put(&bytes, &transcript);
    machines[greeter->number].attached = true;
    greeter_attach(greeter, state, buf_span(&bytes));
}

static void step(unsigned code, Span text)
{
    uint32_t back = code / 8 % 4;
    uint32_t number = back < machine_count && back < 3 ? machine_count - 1 - back : 0;
    Greeter *greeter = servers_find(servers, number);
    AUTO_BUF Buf bytes = {0};
    expand(&bytes, text, &machines[number]);
    if (code % 8 < 2) {
        relay_from_client(relay, buf_span(&bytes));
    } else if (code % 8 == 2 || !greeter) {
        clock_us += code * 100ULL * 1000;
    } else if (greeter->stage == GREETER_WANTED) {
        attach(greeter, code % MACHINE_STATE_COUNT, buf_span(&bytes));
    } else if (code % 8 == 3) {
        greeter_mark(greeter);
    } else if (code % 8 == 4) {
        machines[number].frozen = false;
        greeter_resume(greeter);
    } else if (code % 8 == 5 && code > 128) {
        greeter_end(greeter, NULL);
    } else {
        greeter_feed(greeter, buf_span(&bytes));
    }
    relay_expire(relay);
    REQUIRE(servers_advance(servers) > clock_us);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const RelayHost REPORTS = {on_call,        on_result,    on_notice,
                                      on_output,      now_us,       NULL,
                                      policed_on_ask, policed_open, policed_withdraw};
    static const MachineHost HOST = {on_want,  on_greeted, on_transcript, on_release,
                                     on_write, backlog,    now_us,        "ours"};
    if (size == 0 || size > MAX_INPUT_BYTES)
        return 0;
    fresh_calls = data[0] % 2;
    has_policy = data[0] / 2 % 2;
    policed_start(fresh_calls, 60000);
    relay = relay_new(&(RelaySetup){&REPORTS,
                                    {to_client},
                                    {to_server},
                                    60000,
                                    .guards = has_policy ? SESSION_GUARDS : NULL,
                                    .gate = &policed.setup});
    servers = servers_new(&HOST, relay, fresh_calls);
    relay_start_clock(relay);
    for (size_t at = 1; at < size;) {
        unsigned code = data[at++];
        Span text = {(const char *)data + at, strnlen((const char *)data + at, size - at)};
        step(code, text);
        at += text.size + 1;
    }
    relay_close(relay, &(Error){.text = "over"});
    servers_free(servers);
    relay_free(relay);
    policed_end();
    REQUIRE(open_calls == 0);
    while (machine_count > 0) {
        buf_free(&machines[--machine_count].last_id);
        machines[machine_count] = (Machine){0};
    }
    clock_us = live_count = 0;
    return 0;
}
