/* When a letter goes out, to where, and with which headers. */
#include <errno.h>

#include "base/jspan.h"
#include "remote/state.h"
#include "web/mcp_headers.h"

/* Then the reply to its POST says nothing. */
static bool goes_old_way(const Bridge *bridge, const Letter *letter)
{
    return bridge->is_old && !letter->is_modern;
}

static void start_errand(Bridge *bridge, Letter *letter, LetterStage stage, ErrandSpec *spec)
{
    spec->is_call = letter->entry != NULL;
    spec->events = spec->is_call && !goes_old_way(bridge, letter) ? &letter->resume.events : NULL;
    spec->limit_ms = spec->is_call ? 0 : ERRAND_BRIEF_MS;
    spec->may_log_in = true;
    errand_free(letter->errand);
    letter->errand = errand_new(&bridge->way, spec);
    letter->stage = stage;
}

static void post(Bridge *bridge, Letter *letter, const Message *message, LetterStage stage)
{
    static char *const USUAL[] = {"Accept", "application/json, text/event-stream", "Content-Type",
                                  "application/json", NULL};
    AUTO_STRLIST StrList headers = {0};
    strlist_add_all(&headers, USUAL);
    Span version = mcp_header_version(message->params);
    if (!version.data && bridge->modern_version.size > 0)
        version = buf_span(&bridge->modern_version);
    Error err;
    if (!letter->is_modern && !letter_is_greeting(letter))
        remote_session_add_headers(bridge, &headers);
    if (letter->is_modern &&
        marked_tools_mirror(&bridge->tools, message, version, &headers, &err) < 0) {
        letter_fail(bridge, letter, &err);
        return;
    }
    const char *target =
        goes_old_way(bridge, letter) ? bridge->session.endpoint : bridge->way.target;
    start_errand(bridge, letter, stage,
                 &(ErrandSpec){"POST", target, MOVE_VALUE(headers, (StrList){0}), message->text});
}

static void set_out(Bridge *bridge, Letter *letter)
{
    const RemoteSession *session = &bridge->session;
    const bool is_answer = letter->message.kind == MESSAGE_RESPONSE;
    letter->session_number = session->number;
    letter->is_modern &= !bridge->is_old;
    /* The server may ask something while it answers our own `initialize`. */
    const bool is_for_renewal = is_answer && (session->id || session->endpoint);
    if (session->is_lost && !letter->is_modern && !letter_is_greeting(letter) && !is_for_renewal) {
        if (!letter->entry)
            letter_close(bridge, letter);
        else if (MOVE_VALUE(letter->has_greeted, true))
            letter_fail(bridge, letter, &session->ending);
        else
            remote_session_renew(bridge);
    } else if (bridge->is_old && !session->endpoint) {
        downstream_start(bridge);
        letter->stage = LETTER_NEEDS_ENDPOINT;
    } else {
        post(bridge, letter, &letter->message, LETTER_POSTED);
    }
}

void outbox_queue_again(Letter *letter)
{
    errand_free(MOVE_PTR(letter->errand));
    letter->stage = LETTER_QUEUED;
    letter->has_greeted = false;
}

void outbox_list_tools(Bridge *bridge, Letter *letter, Span cursor)
{
    AUTO_BUF Buf params = {0};
    buf_add_text(&params, "{\"_meta\":{");
    const Span meta = jspan_member(letter->message.params, "_meta");
    Span key, value;
    for (size_t at = 0; jspan_next_member(meta, &at, &key, &value);)
        if (!jspan_is_string(key, "progressToken"))
            buf_printf(&params, "%.*s:%.*s,", (int)key.size, key.data, (int)value.size, value.data);
    params.data[params.size - 1] = '}';
    if (cursor.data)
        buf_printf(&params, ",\"cursor\":%.*s", (int)cursor.size, cursor.data);
    buf_add_byte(&params, '}');

    errand_free(MOVE_PTR(letter->errand));
    buf_truncate(&letter->listing, 0);
    message_put_request(&letter->listing, span_of("\"fourwalls-marks\""), "tools/list",
                        buf_span(&params));
    letter->page_count++;
    const Message request = message_read(buf_span(&letter->listing), false);
    post(bridge, letter, &request, LETTER_LISTING);
}

/* If the server has no stream either, what it said to the POST tells more. */
static void take_loss(Bridge *bridge, Letter *letter)
{
    const Error *cause = &bridge->session.ending;
    const bool was_trial = !bridge->is_settled && letter->first_refusal.size > 0;
    bridge->is_old &= !was_trial;
    if (was_trial && cause->code != -EXDEV && cause->code != -EACCES)
        letter_refuse(bridge, letter, buf_span(&letter->first_refusal));
    else
        letter_fail(bridge, letter, cause);
}

/* For one that has been set out, and has no errand. */
static bool await_session(Bridge *bridge, Letter *letter)
{
    if (letter->session_number != bridge->session.number) {
        take_loss(bridge, letter);
    } else if (letter->stage == LETTER_AWAITING && !downstream_may_bring_more(bridge)) {
        Error cause;
        error_record(&cause, -EPIPE, "%s accepted the request, and has no stream to answer on",
                     way_name(&bridge->way));
        letter_fail(bridge, letter, &cause);
    } else if (letter->stage == LETTER_NEEDS_ENDPOINT && bridge->session.endpoint) {
        post(bridge, letter, &letter->message, LETTER_POSTED);
    } else if (letter->stage == LETTER_PAUSED &&
               clock_has_reached(&bridge->way.clock, letter->resume.at_us)) {
        ErrandSpec spec = {"GET", bridge->way.target};
        resume_add_headers(&letter->resume, &spec.headers);
        remote_session_add_headers(bridge, &spec.headers);
        start_errand(bridge, letter, LETTER_RESUMED, &spec);
    } else {
        return false;
    }
    return true;
}

bool outbox_step(Bridge *bridge, Letter *letter, bool is_barred)
{
    if (letter->stage == LETTER_LINGERING &&
        clock_has_reached(&bridge->way.clock, letter->linger_until_us))
        letter_close(bridge, letter);
    if (letter->stage == LETTER_DONE)
        return true;
    if (letter->stage != LETTER_QUEUED)
        return letter->errand ? replies_read(bridge, letter) : await_session(bridge, letter);
    /* The handshake may be waiting for just this answer. */
    if (is_barred && letter->message.kind != MESSAGE_RESPONSE)
        return false;
    set_out(bridge, letter);
    return true;
}
