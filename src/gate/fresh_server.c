/* Which messages of each machine's go on to the relay, and under which names. */
#include "base/alloc.h"
#include "base/jspan.h"
#include "gate/fresh_state.h"
#include "gate/tags.h"

void fresh_pass(Fresh *fresh, Span text)
{
    Message message = message_read(text, false);
    relay_take_from_server(fresh->relay, &message);
}

void fresh_answer(Fresh *fresh, Span id, bool is_error, Span body)
{
    AUTO_BUF Buf response = {0};
    message_put_response(&response, id, is_error, body);
    fresh_pass(fresh, buf_span(&response));
}

void fresh_refuse(Fresh *fresh, Span id, int code, const char *text)
{
    AUTO_BUF Buf error = {0};
    message_put_own_error(&error, code, text);
    fresh_answer(fresh, id, true, buf_span(&error));
}

static void pass_listing(Fresh *fresh, const Listing *listing)
{
    Message first = message_read(buf_span(&listing->first_answer), false);
    Span tasks = jspan_member(first.body, "tasks");
    Span others = buf_span(&listing->tasks);
    Span item;
    size_t position = 0;
    if (first.is_error || jspan_kind(tasks) != JSPAN_ARRAY || others.size == 0) {
        fresh_pass(fresh, first.text);
        return;
    }
    if (!jspan_next_item(tasks, &position, &item))
        others = (Span){others.data + 1, others.size - 1};
    AUTO_BUF Buf merged = {0};
    message_splice(&merged, first.text, (Span){tasks.data + tasks.size - 1, 0}, others);
    fresh_pass(fresh, buf_span(&merged));
}

void fresh_settle(Fresh *fresh, Runner *runner, Request *request)
{
    Listing *listing = request->note;
    pending_remove(&runner->peer->owed, request);
    if (!listing || --listing->waiting_count > 0)
        return;
    if (!listing->cancelled)
        pass_listing(fresh, listing);
    buf_free(&listing->first_answer);
    buf_free(&listing->tasks);
    free(listing);
}

static uint32_t number_of(const Runner *runner)
{
    return runner->greeter->number;
}

/* Until its call goes in, a machine only repeats what machine 0 has told the client. */
static bool is_heard(const Runner *runner)
{
    return number_of(runner) == 0 || runner->call >= CALL_RUNNING;
}

/* The result borrows from `room`. */
static Message tagged(const Runner *runner, const Message *message, unsigned what, Buf *room)
{
    if (message->problem)
        return *message;
    tags_add(room, message, what, number_of(runner));
    return message_read(buf_span(room), false);
}

static void gather(Fresh *fresh, const Runner *runner, Listing *listing, const Message *response)
{
    if (number_of(runner) == 0 && response->problem) {
        listing->cancelled = true;
        relay_take_from_server(fresh->relay, response);
    } else if (number_of(runner) == 0) {
        buf_add_span(&listing->first_answer, response->text);
    } else if (!response->problem && response->text.size <= RUNNER_MAX_KEPT_BYTES) {
        Span tasks = jspan_member(response->body, "tasks");
        Span task;
        for (size_t position = 0; jspan_next_item(tasks, &position, &task);) {
            buf_add_byte(&listing->tasks, ',');
            buf_add_span(&listing->tasks, task);
        }
    }
}

static unsigned tags_of_answer(Role role, const Message *response)
{
    if (role != ROLE_CALL)
        return role >= ROLE_TASK_GET && role != ROLE_TASK_RESULT ? TAG_TASKS : 0;
    CallStage stage = runner_stage_after(response);
    return stage == CALL_TASK ? TAG_TASKS : stage == CALL_RETRY ? TAG_STATE : 0;
}

static void take_response(Fresh *fresh, Runner *runner, const Message *message)
{
    if (runner_take_own_answer(runner, message, buf_span(&fresh->log_level)) || !is_heard(runner))
        return;
    Request *request = pending_find(&runner->peer->owed, message->id);
    if (!request) {
        /* Without an id it can end no request, and with one it could end another machine's. */
        if (!message->id.data)
            relay_take_from_server(fresh->relay, message);
        return;
    }
    AUTO_BUF Buf room = {0};
    Message response = tagged(runner, message, tags_of_answer(request->role, message), &room);
    runner_note_answer(runner, request->role, &response);
    fresh->first_has_answered |= number_of(runner) == 0 && !response.is_error;
    fresh->spare_is_due |= request->role == ROLE_CALL;
    if (request->note)
        gather(fresh, runner, request->note, &response);
    else
        relay_take_from_server(fresh->relay, &response);
    fresh_settle(fresh, runner, request);
}

static void want_roots(Fresh *fresh, Runner *runner, Span id)
{
    if (pending_count(&runner->roots_wanted) == RUNNER_MAX_ROOTS_REQUESTS ||
        pending_find(&runner->roots_wanted, id))
        return;
    pending_add(&runner->roots_wanted, id);
    /* Machine 0 asks when a server without us would, so the client hears of that. */
    if (number_of(runner) == 0)
        buf_free(&fresh->roots);
}

static void answer_in_clients_place(Runner *runner, const Message *request)
{
    bool is_ping = message_is(request, "ping");
    AUTO_BUF Buf error = {0};
    AUTO_BUF Buf response = {0};
    message_put_own_error(&error, RPC_INVALID_REQUEST, "this machine has no call yet.");
    message_put_response(&response, request->id, !is_ping,
                         is_ping ? span_of("{}") : buf_span(&error));
    greeter_send(runner->greeter, buf_span(&response));
}

static void take_request(Fresh *fresh, Runner *runner, const Message *request)
{
    if (!request->problem && message_is(request, "roots/list")) {
        want_roots(fresh, runner, request->id);
    } else if (!is_heard(runner)) {
        answer_in_clients_place(runner, request);
    } else if (!request->id.data) {
        relay_take_from_server(fresh->relay, request);
    } else {
        AUTO_BUF Buf room = {0};
        Message renamed = asks_add(&fresh->asks, number_of(runner), request, &room);
        AUTO_BUF Buf more_room = {0};
        Message passed = tagged(runner, &renamed, 0, &more_room);
        relay_take_from_server(fresh->relay, &passed);
    }
}

static void take_cancellation(Fresh *fresh, Runner *runner, const Message *message)
{
    Span id = jspan_member(message->params, "requestId");
    Request *owed = pending_find(&runner->peer->owed, id);
    AUTO_BUF Buf renamed = {0};
    if (id.data && asks_cancel(&fresh->asks, number_of(runner), id, &renamed)) {
        fresh_pass(fresh, buf_span(&renamed));
    } else if (owed && owed->role == ROLE_SUBSCRIPTION) {
        relay_take_from_server(fresh->relay, message);
        fresh_settle(fresh, runner, owed);
    }
}

/* Machine 0 has every token that no call has. */
static bool owns_token(const Fresh *fresh, const Runner *runner, Span token)
{
    if (number_of(runner) != 0)
        return token.data && message_same_id(buf_span(&runner->progress_token), token);
    for (size_t i = 1; i < fresh->runner_count; i++)
        if (message_same_id(buf_span(&fresh->runners[i]->progress_token), token))
            return false;
    return true;
}

/* Lists and resources are served by machine 0, where a call changes nothing. */
static bool speaks_for_first(const Message *message)
{
    return message_is(message, "notifications/tools/list_changed") ||
           message_is(message, "notifications/prompts/list_changed") ||
           message_is(message, "notifications/resources/list_changed") ||
           message_is(message, "notifications/resources/updated");
}

static void take_notification(Fresh *fresh, Runner *runner, const Message *message)
{
    if (!is_heard(runner) || (number_of(runner) != 0 && speaks_for_first(message)))
        return;
    if (message_is(message, "notifications/progress") &&
        !owns_token(fresh, runner, jspan_member(message->params, "progressToken")))
        return;
    if (!message->problem && message_is(message, "notifications/cancelled")) {
        take_cancellation(fresh, runner, message);
        return;
    }
    bool is_status = message_is(message, "notifications/tasks/status") ||
                     message_is(message, "notifications/tasks");
    AUTO_BUF Buf room = {0};
    Message passed = tagged(runner, message, is_status ? TAG_TASKS : 0, &room);
    if (is_status && !passed.problem)
        runner_note_status(runner, passed.params);
    relay_take_from_server(fresh->relay, &passed);
}

static void on_message(void *context, Peer *peer __attribute__((unused)), const Message *message,
                       Batch *batch __attribute__((unused)))
{
    Runner *runner = context;
    if (message_may_be_log(message))
        return;
    if (message->kind == MESSAGE_REQUEST)
        take_request(runner->context, runner, message);
    else if (message->kind == MESSAGE_NOTIFICATION)
        take_notification(runner->context, runner, message);
    else
        take_response(runner->context, runner, message);
}

static void on_stray(void *context, Peer *peer __attribute__((unused)), Span text)
{
    const Runner *runner = context;
    const Fresh *fresh = runner->context;
    if (is_heard(runner))
        relay_take_stray(fresh->relay, text);
}

const PeerEvents FRESH_SERVER_EVENTS = {on_message, on_stray};
