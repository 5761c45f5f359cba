#include "gate/greeter.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "gate/skim.h"
#include "wire/report.h"

static const struct {
    const char *capability;
    const char *method;
    const char *change;
} LISTS[TOPIC_COUNT] = {
    [TOPIC_TOOLS] = {"tools", "tools/list", "notifications/tools/list_changed"},
    [TOPIC_PROMPTS] = {"prompts", "prompts/list", "notifications/prompts/list_changed"},
};

static void write_message(Greeter *greeter, Span text)
{
    if (!greeter->ended)
        greeter->host->write(greeter->host->context, greeter->number, text);
}

/* While saved answers may yet be put in between, the start of a line has to stay behind. */
static void pass_on_rest(Greeter *greeter)
{
    Buf *rest = &greeter->said.rest;
    if (greeter->stage != GREETER_OPEN)
        return;
    if (rest->size > GATE_MAX_TRANSCRIPT_BYTES)
        greeter->withholds_rest = false;
    if (greeter->withholds_rest)
        return;
    size_t size = rest->size;
    while (greeter->serves_saved && size > 0 && rest->data[size - 1] != '\n')
        size--;
    buf_add(&greeter->output, buf_span(rest).data, size);
    buf_consume(rest, size);
}

static void answer(Greeter *greeter, Span id, bool is_error, Span body)
{
    message_put_response(&greeter->output, id, is_error, body);
    buf_add_byte(&greeter->output, '\n');
}

static void answer_saved(Greeter *greeter, Span id, Topic topic)
{
    answer(greeter, id, topic == TOPIC_HANDSHAKE && greeter->said.refused,
           buf_span(&greeter->said.answers[topic]));
}

/* The topic whose saved answer fits a message, or TOPIC_COUNT. */
static Topic saved_topic(const Greeter *greeter, const Message *message)
{
    if (message->kind != MESSAGE_REQUEST || !greeter->serves_saved)
        return TOPIC_COUNT;
    if (greeter->opening.era == ERA_MODERN && opening_is_handshake(&greeter->opening, message))
        return TOPIC_HANDSHAKE;
    for (Topic topic = TOPIC_TOOLS; topic < TOPIC_COUNT; topic++)
        if (greeter->said.answers[topic].size > 0 && message_is(message, LISTS[topic].method) &&
            opening_is_plain(&greeter->opening, message))
            return topic;
    return TOPIC_COUNT;
}

static bool leaves_lists_alone(const Message *message)
{
    static const char *const METHODS[] = {
        "logging/setLevel", "ping",
        "prompts/list",     "resources/list",
        "server/discover",  "resources/templates/list",
        "tools/list",       "subscriptions/listen",
    };
    for (size_t i = 0; i < COUNT_OF(METHODS); i++)
        if (message_is(message, METHODS[i]))
            return true;
    return false;
}

/* Returns whether the server need not get the message. */
static bool stand_in(Greeter *greeter, const Message *message)
{
    if (greeter->withholds_rest && message->kind == MESSAGE_REQUEST &&
        message_is(message, "ping")) {
        answer(greeter, message->id, false, span_of("{}"));
        return true;
    }
    greeter->withholds_rest = false;
    pass_on_rest(greeter);
    if (message->kind == MESSAGE_NOTIFICATION && message_is(message, "notifications/initialized") &&
        MOVE_VALUE(greeter->sent_initialized, false))
        return true;
    Topic topic = saved_topic(greeter, message);
    if (topic != TOPIC_COUNT)
        answer_saved(greeter, message->id, topic);
    else if (!leaves_lists_alone(message))
        greeter_forget_lists(greeter);
    return topic != TOPIC_COUNT;
}

static void forward(Greeter *greeter, Span text)
{
    if (greeter->serves_saved || greeter->withholds_rest || greeter->sent_initialized) {
        Message message = message_read(text, false);
        if (stand_in(greeter, &message))
            return;
    }
    write_message(greeter, text);
}

static void open_up(Greeter *greeter)
{
    greeter->stage = GREETER_OPEN;
    pass_on_rest(greeter);
    AUTO_BUF Buf held = MOVE_VALUE(greeter->held, (Buf){0});
    Span line;
    for (Span lines = buf_span(&held); lines_next(&lines, &line);)
        forward(greeter, line);
}

static void report_greeted(Greeter *greeter, bool save)
{
    greeter->host->greeted(greeter->host->context, greeter->number, save);
}

static void give_up(Greeter *greeter)
{
    if (greeter->stage != GREETER_GREETING)
        return;
    report_greeted(greeter, false);
    open_up(greeter);
}

static void wait_at_most(Greeter *greeter, uint64_t wait_us)
{
    uint64_t due_us = greeter->host->now_us() + wait_us;
    if (due_us < greeter->due_us)
        greeter->due_us = due_us;
}

static void ask(Greeter *greeter, Topic topic)
{
    const Opening *opening = &greeter->opening;
    bool is_list = topic != TOPIC_HANDSHAKE;
    greeter->asked = topic;
    buf_printf(&greeter->asked_id, "\"%s-greeting-%u\"", greeter->host->id_prefix,
               greeter->request_count++);
    AUTO_BUF Buf request = {0};
    message_put_request(&request, buf_span(&greeter->asked_id),
                        is_list ? LISTS[topic].method : opening_method(opening),
                        is_list ? opening_plain_params(opening) : buf_span(&opening->params));
    write_message(greeter, buf_span(&request));
    greeter->due_us = UINT64_MAX;
    wait_at_most(greeter, is_list ? GREETER_LIST_WAIT_US : GREETER_HANDSHAKE_WAIT_US);
    if (greeter->server_has_asked)
        wait_at_most(greeter, GREETER_BLOCKED_WAIT_US);
}

/* A list that never settles is left out of the transcript. */
static void ask_next(Greeter *greeter)
{
    for (Topic topic = TOPIC_TOOLS; topic < TOPIC_COUNT; topic++) {
        if (greeter->stale[topic] && greeter->request_count <= GREETER_MAX_LISTINGS) {
            ask(greeter, topic);
            return;
        }
    }
    greeter->stage = GREETER_PARKING;
    greeter->serves_saved = true;
    report_greeted(greeter, true);
}

static void expect_initialized(Greeter *greeter)
{
    greeter->sent_initialized = greeter->withholds_rest = greeter->opening.era == ERA_LEGACY;
}

/* Gives the client the server's own line, whatever is wrong with it, but for the id. */
static void pass_on_handshake(Greeter *greeter, Span line)
{
    Span ours = buf_span(&greeter->asked_id);
    const char *at = memmem(line.data, line.size, ours.data, ours.size);
    if (greeter->handshake_id.size == 0 || !at)
        return;
    pass_on_rest(greeter);
    message_splice(&greeter->output, line, (Span){at, ours.size}, buf_span(&greeter->handshake_id));
    buf_add_byte(&greeter->output, '\n');
}

static void take_handshake(Greeter *greeter, const Message *message)
{
    bool modern = greeter->opening.era == ERA_MODERN;
    if (message->is_error && !modern) {
        give_up(greeter);
        return;
    }
    greeter->said.refused = message->is_error;
    buf_add_span(&greeter->said.answers[TOPIC_HANDSHAKE], message->body);
    expect_initialized(greeter);
    if (!modern)
        write_message(greeter, span_of(MESSAGE_INITIALIZED));
    /* A modern request would fix the era of a server that the client may yet greet the old way. */
    bool lists = !modern || opening_is_supported(&greeter->opening, message->body);
    Span capabilities = jspan_member(message->body, "capabilities");
    for (Topic topic = TOPIC_TOOLS; topic < TOPIC_COUNT; topic++)
        greeter->stale[topic] =
            lists &&
            jspan_kind(jspan_member(capabilities, LISTS[topic].capability)) == JSPAN_OBJECT;
}

static void take_answer(Greeter *greeter, const Message *message, Span line)
{
    Topic topic = greeter->asked;
    if (topic == TOPIC_HANDSHAKE && greeter->handshake_id.size > 0 && !message->problem) {
        pass_on_rest(greeter);
        answer(greeter, buf_span(&greeter->handshake_id), message->is_error, message->body);
    } else if (topic == TOPIC_HANDSHAKE) {
        pass_on_handshake(greeter, line);
    }
    buf_free(&greeter->asked_id);
    if (message->problem || jspan_kind(message->body) != JSPAN_OBJECT)
        give_up(greeter);
    if (greeter->stage != GREETER_GREETING)
        return;
    greeter->stale[topic] = false;
    if (topic == TOPIC_HANDSHAKE)
        take_handshake(greeter, message);
    else if (!message->is_error)
        buf_add_span(&greeter->said.answers[topic], message->body);
}

static void watch(Greeter *greeter, const Message *message)
{
    if (message->kind == MESSAGE_REQUEST && message->has_version) {
        greeter->server_has_asked = true;
        wait_at_most(greeter, GREETER_BLOCKED_WAIT_US);
    }
    for (Topic topic = TOPIC_TOOLS; topic < TOPIC_COUNT; topic++) {
        Buf *saved = &greeter->said.answers[topic];
        if (saved->size > 0 && message_is(message, LISTS[topic].change)) {
            buf_free(saved);
            greeter->stale[topic] = true;
        }
    }
}

static bool is_our_answer(const Greeter *greeter, const Message *message)
{
    return message->kind == MESSAGE_RESPONSE && greeter->asked_id.size > 0 &&
           span_equal(message->id, buf_span(&greeter->asked_id));
}

typedef struct {
    const Greeter *greeter;
    bool found;
} Search;

static void on_skimmed(void *context, Message *message)
{
    Search *search = context;
    search->found |= is_our_answer(search->greeter, message);
}

static Message read_line(const Greeter *greeter, Span line)
{
    Span value;
    Error ignored;
    line = lines_without_lead(line);
    int r = jspan_check(line, &value, &ignored);
    if (r == 0 || r == -ENOTUNIQ)
        return message_read(value, r < 0);
    Search search = {greeter};
    Skim skim = {.found = on_skimmed, .context = &search};
    skim_feed(&skim, line);
    skim_end(&skim);
    return (Message){
        .kind = search.found ? MESSAGE_RESPONSE : MESSAGE_OTHER,
        .id = buf_span(&greeter->asked_id),
        .problem = "it cannot be read",
    };
}

static void on_line(void *context, Span line, bool unfinished __attribute__((unused)))
{
    Greeter *greeter = context;
    Message message = read_line(greeter, line);
    if (is_our_answer(greeter, &message)) {
        take_answer(greeter, &message, line);
        return;
    }
    watch(greeter, &message);
    Span item;
    for (size_t position = 0; jspan_next_item(message.text, &position, &item);) {
        Message batched = message_read(item, false);
        watch(greeter, &batched);
    }
    buf_add_span(&greeter->said.rest, line);
    buf_add_byte(&greeter->said.rest, '\n');
}

static void on_excess(void *context, Span piece, bool is_last)
{
    Greeter *greeter = context;
    buf_add_span(&greeter->said.rest, piece);
    if (is_last)
        buf_add_byte(&greeter->said.rest, '\n');
}

static bool reads_lines(const Greeter *greeter)
{
    return greeter->stage == GREETER_GREETING || greeter->stage == GREETER_PARKING ||
           greeter->asked_id.size > 0;
}

static void stop_reading_lines(Greeter *greeter)
{
    buf_add_span(&greeter->said.rest, buf_span(&greeter->lines.held));
    lines_free(&greeter->lines);
}

static bool fits(const Greeter *greeter)
{
    return transcript_size(&greeter->said) + greeter->lines.held.size <= GATE_MAX_TRANSCRIPT_BYTES;
}

Greeter *greeter_new(const MachineHost *host, uint32_t number, const Opening *opening)
{
    static const LineEvents EVENTS = {on_line, on_excess};
    Greeter *greeter = NEW(Greeter);
    greeter->host = host;
    greeter->number = number;
    greeter->opening = opening_copy(opening);
    greeter->lines =
        (Lines){.max_bytes = MCP_MAX_MESSAGE_BYTES, .events = &EVENTS, .context = greeter};
    AUTO_BUF Buf key = {0};
    opening_put_key(&key, opening);
    host->want(host->context, number, buf_span(&key));
    return greeter;
}

void greeter_free(Greeter *greeter)
{
    if (!greeter)
        return;
    buf_free(&greeter->output);
    opening_free(&greeter->opening);
    buf_free(&greeter->held);
    transcript_free(&greeter->said);
    buf_free(&greeter->handshake_id);
    lines_free(&greeter->lines);
    buf_free(&greeter->asked_id);
    free(greeter);
}

/* A modern client may have skipped its handshake. */
static void claim_handshake(Greeter *greeter)
{
    Span lines = buf_span(&greeter->held);
    Span first;
    if (!lines_next(&lines, &first))
        return;
    Message message = message_read(first, false);
    if (!opening_is_handshake(&greeter->opening, &message))
        return;
    buf_add_span(&greeter->handshake_id, message.id);
    buf_consume(&greeter->held, first.size + 1);
}

static void restore(Greeter *greeter, Span transcript)
{
    if (transcript_read(transcript, &greeter->said) < 0) {
        Error reason;
        error_record(&reason, -EBADMSG, "the handshake that was saved with the server is damaged");
        error_advise(&reason, "To start without it, add: --cold");
        greeter_end(greeter, &reason);
        return;
    }
    claim_handshake(greeter);
    if (greeter->handshake_id.size > 0)
        answer_saved(greeter, buf_span(&greeter->handshake_id), TOPIC_HANDSHAKE);
    greeter->serves_saved = true;
    expect_initialized(greeter);
    open_up(greeter);
}

void greeter_attach(Greeter *greeter, MachineState state, Span transcript)
{
    greeter->state = state;
    if (state == MACHINE_GREETED) {
        restore(greeter, transcript);
    } else if (state == MACHINE_TO_GREET && greeter->opening.era != ERA_NONE) {
        greeter->stage = GREETER_GREETING;
        claim_handshake(greeter);
        ask(greeter, TOPIC_HANDSHAKE);
    } else {
        if (state == MACHINE_TO_GREET)
            report_greeted(greeter, false);
        open_up(greeter);
    }
}

void greeter_feed(Greeter *greeter, Span bytes)
{
    if (greeter->ended)
        return;
    if (!reads_lines(greeter)) {
        /* Whatever a running server says may be, or may complete, a list_changed. */
        greeter->serves_saved = false;
        buf_add_span(&greeter->said.rest, bytes);
        pass_on_rest(greeter);
        return;
    }
    lines_feed(&greeter->lines, bytes);
    if (!fits(greeter))
        give_up(greeter);
    if (greeter->stage == GREETER_GREETING && greeter->asked_id.size == 0)
        ask_next(greeter);
    if (!reads_lines(greeter))
        stop_reading_lines(greeter);
    pass_on_rest(greeter);
}

void greeter_mark(Greeter *greeter)
{
    if (greeter->stage != GREETER_PARKING)
        return;
    greeter->stage = GREETER_SAVING;
    stop_reading_lines(greeter);
    AUTO_BUF Buf bytes = {0};
    if (fits(greeter))
        transcript_put(&bytes, &greeter->said);
    greeter->host->transcript(greeter->host->context, greeter->number, buf_span(&bytes));
}

void greeter_resume(Greeter *greeter)
{
    if (greeter->stage != GREETER_PARKING && greeter->stage != GREETER_SAVING)
        return;
    stop_reading_lines(greeter);
    if (!fits(greeter))
        greeter->serves_saved = false;
    open_up(greeter);
}

bool greeter_is_flooded(const Greeter *greeter)
{
    return greeter->stage != GREETER_OPEN && !fits(greeter);
}

void greeter_lose(Greeter *greeter, const Error *reason)
{
    if (greeter->failure.code == 0)
        greeter->failure = *reason;
    if (greeter->stage != GREETER_OPEN)
        greeter_end(greeter, NULL);
}

void greeter_end(Greeter *greeter, const Error *reason)
{
    if (reason && greeter->failure.code == 0)
        greeter->failure = *reason;
    if (MOVE_VALUE(greeter->ended, true))
        return;
    if (greeter->stage == GREETER_GREETING)
        report_greeted(greeter, false);
    greeter->stage = GREETER_OPEN;
    greeter->serves_saved = greeter->withholds_rest = false;
    buf_free(&greeter->held);
    stop_reading_lines(greeter);
    pass_on_rest(greeter);
}

void greeter_send(Greeter *greeter, Span text)
{
    if (greeter->stage == GREETER_OPEN) {
        forward(greeter, text);
        return;
    }
    buf_add_span(&greeter->held, text);
    buf_add_byte(&greeter->held, '\n');
    /* A legacy server may be silent on server/discover, and its client then tries the old way. */
    Message message = message_read(text, false);
    if (message_is(&message, "initialize"))
        greeter_hurry(greeter);
}

void greeter_forget_lists(Greeter *greeter)
{
    greeter->serves_saved = false;
    pass_on_rest(greeter);
}

void greeter_hurry(Greeter *greeter)
{
    if (greeter->asked == TOPIC_HANDSHAKE)
        give_up(greeter);
}

uint64_t greeter_expire(Greeter *greeter)
{
    if (greeter->stage == GREETER_GREETING && greeter->host->now_us() >= greeter->due_us)
        give_up(greeter);
    return greeter->stage == GREETER_GREETING ? greeter->due_us : UINT64_MAX;
}
