/* What the reply to a letter means for it. */
#include <errno.h>

#include "base/jspan.h"
#include "remote/state.h"

static Message read_response(Span text)
{
    Span value;
    Error ignored;
    if (jspan_check(lines_without_lead(text), &value, &ignored) < 0)
        return (Message){0};
    const Message message = message_read(value, false);
    return message.kind == MESSAGE_RESPONSE && !message.problem ? message : (Message){0};
}

static void take_page(Bridge *bridge, Letter *letter, Span text)
{
    const Message answer = read_response(text);
    if (answer.kind != MESSAGE_RESPONSE)
        return;
    AUTO_BUF Buf unused = {0};
    marked_tools_learn(&bridge->tools, &answer, &unused);
    const Span cursor = jspan_member(answer.body, "nextCursor");
    if (jspan_kind(cursor) == JSPAN_STRING && letter->page_count < BRIDGE_MAX_PAGES)
        outbox_list_tools(bridge, letter, cursor);
    else
        outbox_queue_again(letter);
}

static bool may_be_old_server(const Bridge *bridge, const Letter *letter, unsigned status)
{
    return !bridge->is_settled && !bridge->is_old && letter_is_greeting(letter) &&
           (status == 400 || status == 404 || status == 405);
}

/* Returns whether the letter goes again, in a new session. The server has not acted on it. */
static bool take_not_found(Bridge *bridge, Letter *letter)
{
    const RemoteSession *session = &bridge->session;
    const bool is_current = letter->session_number == session->number;
    if (letter->is_modern || letter_is_greeting(letter) ||
        (is_current && !session->id && !session->endpoint))
        return false;
    Error ending;
    error_record(&ending, -ESTALE, "%s has ended the session", way_name(&bridge->way));
    if (is_current)
        remote_session_lose(bridge, &ending);
    return letter->entry && !MOVE_VALUE(letter->was_renewed, true);
}

/* `answer` is the refusal's body if that is a JSON-RPC error, and `code` its code or else 0. */
static void refuse_request(Bridge *bridge, Letter *letter, const Message *answer, int64_t code,
                           const Error *cause)
{
    const unsigned status = errand_reply(letter->errand)->status;
    const bool is_answer = (code != 0 && message_same_id(answer->id, letter->message.id)) ||
                           code == RPC_HEADER_MISMATCH || code == RPC_MISSING_CAPABILITY ||
                           code == RPC_UNSUPPORTED_VERSION;
    AUTO_BUF Buf error = {0};
    if (is_answer || (code != 0 && status == 400))
        buf_add_span(&error, answer->body);
    else
        inbox_put_error(bridge, status == 400 ? RPC_INVALID_REQUEST : RPC_INTERNAL_ERROR, cause,
                        &error);
    if (is_answer || !may_be_old_server(bridge, letter, status)) {
        letter_refuse(bridge, letter, buf_span(&error));
        return;
    }
    bridge->is_old = true;
    buf_free(&letter->first_refusal);
    letter->first_refusal = MOVE_VALUE(error, (Buf){0});
    outbox_queue_again(letter);
}

static void take_refusal(Bridge *bridge, Letter *letter, const Error *cause)
{
    const Message answer = read_response(errand_refusal(letter->errand));
    int64_t code = 0;
    if (!answer.is_error || !jspan_integer(jspan_member(answer.body, "code"), &code))
        code = 0;
    if (errand_reply(letter->errand)->status == 404 && code != RPC_METHOD_NOT_FOUND &&
        take_not_found(bridge, letter))
        outbox_queue_again(letter);
    else if (code == RPC_HEADER_MISMATCH && letter->is_modern && letter->message.tool.data &&
             letter->page_count == 0)
        outbox_list_tools(bridge, letter, (Span){0});
    else if (letter->entry)
        refuse_request(bridge, letter, &answer, code, cause);
    else
        letter_fail(bridge, letter, cause);
}

static int take_head(Bridge *bridge, Letter *letter, Error *err)
{
    const HttpHead *reply = errand_reply(letter->errand);
    letter->resume.failure_count = 0;
    bridge->is_settled |= !bridge->is_old;
    if (letter->stage != LETTER_POSTED)
        return ERRAND_MOVED;
    if (!letter->entry) {
        letter->stage = LETTER_LINGERING;
        letter->linger_until_us = clock_in(&bridge->way.clock, BRIDGE_LINGER_MS);
    }
    if (letter->is_modern)
        return ERRAND_MOVED;
    if (letter_is_greeting(letter) && !bridge->is_old) {
        const int r = remote_session_take_head(bridge, reply, err);
        if (r < 0)
            return r;
        letter->session_number = bridge->session.number;
    }
    const bool wakes =
        letter_ends_handshake(letter) || bridge->downstream.stage == DOWNSTREAM_RESTING;
    if (wakes && letter->session_number == bridge->session.number)
        downstream_start(bridge);
    return ERRAND_MOVED;
}

/* Its errand is over, and has not brought the answer. */
static void take_end(Bridge *bridge, Letter *letter, int ending, Error *err)
{
    const char *name = way_name(&bridge->way);
    const unsigned status = ending < 0 ? 0 : errand_reply(letter->errand)->status;
    if (ending == ERRAND_DONE && !letter->is_modern && (bridge->is_old || status == 202)) {
        errand_free(MOVE_PTR(letter->errand));
        letter->stage = LETTER_AWAITING;
        return;
    }
    if (ending == ERRAND_DONE && errand_is_stream(letter->errand)) {
        error_record(err, -EPIPE, "%s ended its reply without an answer", name);
    } else if (ending == ERRAND_DONE) {
        error_record(err, -EBADMSG, "the reply of %s, with status %u, is no answer in MCP", name,
                     status);
        error_advise(err, "Check the path in --url.");
    }
    const bool may_pass = ending == ERRAND_DONE ? errand_is_stream(letter->errand)
                          : ending == ERRAND_REFUSED
                              ? status >= 500 || status == 409 || status == 429
                              : ending != -EMSGSIZE && ending != -EACCES;
    errand_free(MOVE_PTR(letter->errand));
    if (may_pass && !letter->is_modern && resume_has_place(&letter->resume) &&
        resume_plan(&letter->resume, &bridge->way.clock))
        letter->stage = LETTER_PAUSED;
    else
        letter_fail(bridge, letter, err);
}

bool replies_read(Bridge *bridge, Letter *letter)
{
    NOT_ZEROED Error err;
    SseEvent event;
    int r = errand_step(letter->errand, &event, &err);
    if (r == ERRAND_WAITS)
        return false;
    for (; r == ERRAND_MESSAGE; r = errand_step(letter->errand, &event, &err)) {
        if (!span_equal(event.type, span_of("message")))
            continue;
        if (letter->stage == LETTER_LISTING) {
            take_page(bridge, letter, event.data);
            return true;
        }
        inbox_take(bridge, letter, event.data);
        if (letter->stage == LETTER_DONE)
            return true;
    }
    if (r == ERRAND_ACCEPTED)
        r = take_head(bridge, letter, &err);
    if (r == ERRAND_WAITS || r == ERRAND_MOVED)
        return true;
    if (letter->stage == LETTER_LINGERING)
        letter_close(bridge, letter);
    else if (letter->stage == LETTER_LISTING)
        outbox_queue_again(letter);
    else if (letter->stage == LETTER_POSTED && r == ERRAND_REFUSED)
        take_refusal(bridge, letter, &err);
    else
        take_end(bridge, letter, r, &err);
    return true;
}
