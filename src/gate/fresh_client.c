/* Which machine gets each message of the client's. */
#include "base/alloc.h"
#include "base/jspan.h"
#include "gate/fresh_state.h"
#include "gate/tags.h"

/* A modern client may vary its capabilities by request, which is no reason to drop a spare. */
static void follow_opening(Fresh *fresh, const Message *request, Role role)
{
    bool may_change_era = role == ROLE_CALL || message_is(request, "server/discover");
    if (!message_is(request, "initialize") && fresh->opening.era != ERA_NONE &&
        !(fresh->opening.era == ERA_LEGACY && may_change_era))
        return;
    Opening opening = opening_of(request);
    if (opening.era == ERA_NONE)
        return;
    opening_free(&fresh->opening);
    fresh->opening = opening;
}

static void take_call(Fresh *fresh, const Message *call)
{
    for (size_t i = 1; i < fresh->runner_count; i++) {
        if (runner_expects_retry(fresh->runners[i], call)) {
            runner_assign(fresh->runners[i], call);
            return;
        }
    }
    if (pending_count(&fresh->queue) == FRESH_MAX_QUEUED_CALLS ||
        fresh->queued_bytes + call->text.size > FRESH_MAX_QUEUED_BYTES) {
        fresh_refuse(fresh, call->id, RPC_INTERNAL_ERROR,
                     "too many calls wait for a machine. Call again once some have ended.");
        return;
    }
    Buf *text = NEW(Buf);
    buf_add_span(text, call->text);
    fresh->queued_bytes += text->size;
    pending_add(&fresh->queue, call->id)->note = text;
}

static void answer_for_ended_task(Fresh *fresh, const Message *request, Role role, uint32_t number)
{
    for (size_t i = 0; i < COUNT_OF(fresh->endings); i++) {
        const TaskEnding *ending = &fresh->endings[i];
        const Buf *body = role == ROLE_TASK_GET ? &ending->status : &ending->result;
        if (ending->machine == number && role <= ROLE_TASK_RESULT && body->size > 0) {
            fresh_answer(fresh, request->id, role == ROLE_TASK_RESULT && ending->result_is_error,
                         buf_span(body));
            return;
        }
    }
    fresh_refuse(fresh, request->id, RPC_INVALID_PARAMS,
                 "this task is over, and its machine is gone.");
}

static void take_task_request(Fresh *fresh, const Message *request, Role role)
{
    uint32_t number = 0;
    tag_read(jspan_member(request->params, "taskId"), &number);
    Runner *runner = fresh_runner(fresh, number);
    bool lingers = runner && runner->call == CALL_OVER && pending_count(&runner->peer->owed) > 0;
    if (lingers || (runner && (number == 0 || runner->call == CALL_TASK)))
        runner_send(runner, request);
    else
        answer_for_ended_task(fresh, request, role, number);
}

static void take_task_listing(Fresh *fresh, const Message *request)
{
    bool is_first_page = jspan_kind(jspan_member(request->params, "cursor")) != JSPAN_STRING;
    Listing *listing = NEW(Listing);
    runner_send(fresh->runners[0], request)->note = listing;
    listing->waiting_count = 1;
    for (size_t i = 1; is_first_page && i < fresh->runner_count; i++) {
        if (fresh->runners[i]->call == CALL_TASK) {
            runner_send(fresh->runners[i], request)->note = listing;
            listing->waiting_count++;
        }
    }
}

/* Takes a request from whichever machines owe it, and sends them `notification` if present. */
static void withdraw(Fresh *fresh, Span id, Span notification)
{
    Request *queued = pending_find(&fresh->queue, id);
    if (queued)
        fresh_unqueue(fresh, queued);
    for (size_t i = 0; i < fresh->runner_count; i++) {
        Runner *runner = fresh->runners[i];
        Request *request = pending_find(&runner->peer->owed, id);
        if (!request)
            continue;
        if (request->note)
            ((Listing *)request->note)->cancelled = true;
        if (request->role == ROLE_CALL)
            runner->call = CALL_OVER;
        else if (notification.data)
            greeter_send(runner->greeter, notification);
        fresh_settle(fresh, runner, request);
    }
}

static void take_request(Fresh *fresh, const Message *request)
{
    Role role = runner_role_of(request);
    /* A handshake that timed out was not cancelled, and its id is free again. */
    withdraw(fresh, request->id, (Span){0});
    follow_opening(fresh, request, role);
    if (role == ROLE_CALL)
        take_call(fresh, request);
    else if (role == ROLE_TASK_LIST)
        take_task_listing(fresh, request);
    else if (role >= ROLE_TASK_GET)
        take_task_request(fresh, request, role);
    else
        runner_send(fresh->runners[0], request);

    if (!message_is(request, "logging/setLevel"))
        return;
    buf_free(&fresh->log_level);
    buf_add_span(&fresh->log_level, request->params);
    for (size_t i = 1; i < fresh->runner_count; i++)
        runner_set_log_level(fresh->runners[i], request->params);
}

static void take_roots(Fresh *fresh, const Message *response)
{
    buf_free(&fresh->roots_id);
    if (!response->is_error)
        buf_add_span(&fresh->roots, response->body);
    for (size_t i = 0; i < fresh->runner_count; i++)
        runner_give_roots(fresh->runners[i], response->is_error, response->body);
}

static void change_roots(Fresh *fresh, Span notification)
{
    buf_free(&fresh->roots);
    buf_free(&fresh->roots_id);
    greeter_send(fresh->runners[0]->greeter, notification);
    for (size_t i = 1; i < fresh->runner_count; i++)
        runner_change_roots(fresh->runners[i], notification);
}

static void send_to_asker(Fresh *fresh, const Message *message)
{
    AUTO_BUF Buf renamed = {0};
    AUTO_BUF Buf text = {0};
    uint32_t number;
    if (!asks_route(&fresh->asks, message, &renamed, &number))
        return;
    Message routed = message_read(buf_span(&renamed), false);
    tags_remove(&text, &routed, 0);
    greeter_send(fresh_find(fresh, number), buf_span(&text));
}

void fresh_send(Fresh *fresh, Span text)
{
    Message message = message_read(text, false);
    bool is_response = message.kind == MESSAGE_RESPONSE;
    if (message.kind == MESSAGE_REQUEST)
        take_request(fresh, &message);
    else if (is_response && message.id.data && span_equal(message.id, buf_span(&fresh->roots_id)))
        take_roots(fresh, &message);
    else if (is_response || message_is(&message, "notifications/progress"))
        send_to_asker(fresh, &message);
    else if (message_is(&message, "notifications/cancelled"))
        withdraw(fresh, jspan_member(message.params, "requestId"), text);
    else if (message_is(&message, "notifications/roots/list_changed"))
        change_roots(fresh, text);
    else
        greeter_send(fresh->runners[0]->greeter, text);
}
