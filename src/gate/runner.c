#include "gate/runner.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "gate/tags.h"
#include "wire/report.h"

static uint64_t now_us(const Runner *runner)
{
    return runner->greeter->host->now_us();
}

static bool is_legacy(const Runner *runner)
{
    return runner->greeter->opening.era == ERA_LEGACY;
}

/* Notes the id in `id`, unless that is NULL. */
static void ask(Runner *runner, const char *method, Span params, Buf *id)
{
    AUTO_BUF Buf unnoted = {0};
    AUTO_BUF Buf request = {0};
    id = id ?: &unnoted;
    buf_truncate(id, 0);
    buf_printf(id, "\"%s-%u\"", runner->greeter->host->id_prefix, runner->request_count++);
    message_put_request(&request, buf_span(id), method, params);
    greeter_send(runner->greeter, buf_span(&request));
}

/* By its answer to a ping, a server has mostly dealt with what came before. */
static void settle(Runner *runner)
{
    if (!runner->greeted || !is_legacy(runner) || runner->call > CALL_ASSIGNED)
        return;
    ask(runner, "ping", span_of("{}"), &runner->awaited_id);
    runner->settle_due_us = now_us(runner) + RUNNER_SETTLE_WAIT_US;
}

Runner *runner_new(Greeter *greeter, const PeerEvents *events, void *context)
{
    Runner *runner = NEW(Runner);
    runner->greeter = greeter;
    runner->context = context;
    runner->ending.machine = greeter->number;
    runner->peer = peer_new("server", MCP_MAX_MESSAGE_BYTES, (PeerOutput){0}, events, runner);
    const Opening *opening = &greeter->opening;
    if (greeter->number != 0 && opening->era != ERA_NONE)
        ask(runner, opening_method(opening), buf_span(&opening->params), &runner->awaited_id);
    return runner;
}

void runner_free(Runner *runner)
{
    greeter_free(runner->greeter);
    peer_free(runner->peer);
    pending_free(&runner->roots_wanted);
    Buf *owned[] = {
        &runner->progress_token, &runner->ending.status, &runner->ending.result,
        &runner->awaited_id,     &runner->warming_id,    &runner->call_text,
        &runner->tool,           &runner->arguments,
    };
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        buf_free(owned[i]);
    free(runner);
}

Role runner_role_of(const Message *request)
{
    static const char *const METHODS[] = {
        [ROLE_CALL] = "tools/call",          [ROLE_SUBSCRIPTION] = "subscriptions/listen",
        [ROLE_TASK_GET] = "tasks/get",       [ROLE_TASK_RESULT] = "tasks/result",
        [ROLE_TASK_CANCEL] = "tasks/cancel", [ROLE_TASK_UPDATE] = "tasks/update",
        [ROLE_TASK_LIST] = "tasks/list",
    };
    for (Role role = ROLE_CALL; role < COUNT_OF(METHODS); role++)
        if (message_is(request, METHODS[role]))
            return role;
    return ROLE_OTHER;
}

void runner_read(Runner *runner)
{
    Greeter *greeter = runner->greeter;
    while (greeter->output.size > 0) {
        AUTO_BUF Buf output = MOVE_VALUE(greeter->output, (Buf){0});
        peer_feed(runner->peer, buf_span(&output));
    }
    if (greeter->ended)
        peer_feed_end(runner->peer);
    if ((greeter->ended || greeter->failure.code != 0) && !MOVE_VALUE(runner->is_ending, true))
        runner->ended_us = now_us(runner);
}

static void fail_handshake(Runner *runner, const char *how)
{
    Error reason;
    error_record(&reason, -EPROTO, "the server on a fresh machine %s the client's handshake", how);
    greeter_end(runner->greeter, &reason);
}

bool runner_take_own_answer(Runner *runner, const Message *response, Span log_level)
{
    if (runner->warming_id.size > 0 && span_equal(response->id, buf_span(&runner->warming_id))) {
        buf_free(&runner->warming_id);
        if (runner->call == CALL_NONE)
            ask(runner, "tools/list", opening_plain_params(&runner->greeter->opening), NULL);
        return true;
    }
    if (runner->awaited_id.size == 0 || !span_equal(response->id, buf_span(&runner->awaited_id)))
        return false;
    buf_free(&runner->awaited_id);
    if (MOVE_VALUE(runner->greeted, true) || !is_legacy(runner))
        return true;
    if (response->problem || response->is_error) {
        fail_handshake(runner, "refused");
        return true;
    }
    runner->settle_due_us = now_us(runner) + RUNNER_SETTLE_WAIT_US;
    greeter_send(runner->greeter, span_of(MESSAGE_INITIALIZED));
    runner_set_log_level(runner, log_level);
    if (runner->greeter->state != MACHINE_GREETED)
        settle(runner);
    return true;
}

void runner_set_log_level(Runner *runner, Span params)
{
    if (!runner->greeted || params.size == 0)
        return;
    ask(runner, "logging/setLevel", params, NULL);
    settle(runner);
}

void runner_change_roots(Runner *runner, Span notification)
{
    if (!runner->greeted)
        return;
    greeter_send(runner->greeter, notification);
    settle(runner);
}

void runner_give_roots(Runner *runner, bool is_error, Span body)
{
    if (pending_count(&runner->roots_wanted) == 0)
        return;
    for (const Request *request = NULL; (request = pending_next(&runner->roots_wanted, request));) {
        AUTO_BUF Buf response = {0};
        message_put_response(&response, buf_span(&request->id), is_error, body);
        greeter_send(runner->greeter, buf_span(&response));
    }
    pending_free(&runner->roots_wanted);
    settle(runner);
}

static Request *owe(Runner *runner, const Message *message)
{
    Request *request = pending_add(&runner->peer->owed, message->id);
    request->role = runner_role_of(message);
    runner->active_us = now_us(runner);
    return request;
}

static void keep(Buf *buf, Span value)
{
    buf_truncate(buf, 0);
    if (value.size <= RUNNER_MAX_KEPT_BYTES)
        buf_add_span(buf, value);
}

static void send_call(Runner *runner)
{
    runner->call = CALL_RUNNING;
    greeter_send(runner->greeter, buf_span(&runner->call_text));
    buf_free(&runner->call_text);
}

void runner_assign(Runner *runner, const Message *call)
{
    owe(runner, call);
    tags_remove(&runner->call_text, call, TAG_STATE);
    keep(&runner->progress_token, message_progress_token(call));
    keep(&runner->tool, call->tool);
    keep(&runner->arguments, call->arguments);
    if (runner->greeted)
        runner->settle_due_us = now_us(runner) + RUNNER_SETTLE_WAIT_US;
    if (runner->call == CALL_RETRY)
        send_call(runner);
    else
        runner->call = CALL_ASSIGNED;
}

bool runner_expects_retry(const Runner *runner, const Message *call)
{
    if (runner->call != CALL_RETRY || runner->is_ending ||
        !message_same_id(buf_span(&runner->tool), call->tool))
        return false;
    Span state = jspan_member(call->params, "requestState");
    uint32_t number;
    if (runner->gave_state)
        return tag_read(state, &number) && number == runner->greeter->number;
    return !tag_read(state, &number) && jspan_member(call->params, "inputResponses").data &&
           span_equal(buf_span(&runner->arguments), call->arguments);
}

Request *runner_send(Runner *runner, const Message *request)
{
    Request *owed = owe(runner, request);
    AUTO_BUF Buf text = {0};
    tags_remove(&text, request, owed->role >= ROLE_TASK_GET ? TAG_TASKS : 0);
    greeter_send(runner->greeter, buf_span(&text));
    return owed;
}

CallStage runner_stage_after(const Message *response)
{
    if (response->problem || response->is_error)
        return CALL_OVER;
    Span type = jspan_member(response->body, "resultType");
    if (jspan_is_string(type, "task") ||
        jspan_member(jspan_member(response->body, "task"), "taskId").data)
        return CALL_TASK;
    return jspan_is_string(type, "input_required") ? CALL_RETRY : CALL_OVER;
}

/* A legacy task's outcome is fetched apart from its status, and a modern one's is in it. */
static void note_status(Runner *runner, Span task)
{
    Span status = jspan_member(task, "status");
    bool failed = jspan_is_string(status, "failed");
    bool cancelled = jspan_is_string(status, "cancelled");
    if (!failed && !cancelled && !jspan_is_string(status, "completed"))
        return;
    keep(&runner->ending.status, task);
    runner->task_is_spent |= failed;
    if (cancelled || runner->modern_task)
        runner->call = CALL_OVER;
}

void runner_note_status(Runner *runner, Span task)
{
    if (runner->call == CALL_TASK && !runner->modern_task)
        note_status(runner, task);
}

void runner_note_answer(Runner *runner, Role role, const Message *response)
{
    Span result = response->problem || response->is_error ? (Span){0} : response->body;
    if (role == ROLE_TASK_LIST || runner->call == CALL_NONE)
        return;
    runner->active_us = now_us(runner);
    if (role == ROLE_CALL) {
        runner->call = runner_stage_after(response);
        runner->gave_state = jspan_kind(jspan_member(result, "requestState")) == JSPAN_STRING;
        runner->modern_task = jspan_is_string(jspan_member(result, "resultType"), "task");
    } else if (role == ROLE_TASK_RESULT && !runner->modern_task) {
        keep(&runner->ending.result, response->problem ? (Span){0} : response->body);
        runner->ending.result_is_error = response->is_error;
        runner->call = CALL_OVER;
    } else {
        runner->task_is_spent |= role == ROLE_TASK_CANCEL && result.data;
        note_status(runner, result);
    }
}

/*
 * Emulation translates code when it first runs, so the call finds less to translate. The list is
 * slow and follows only on this answer, so that a call made during the restore is not behind it.
 */
static void warm_up(Runner *runner)
{
    greeter_forget_lists(runner->greeter);
    ask(runner, is_legacy(runner) ? "ping" : "server/discover",
        opening_plain_params(&runner->greeter->opening), &runner->warming_id);
}

uint64_t runner_advance(Runner *runner)
{
    Greeter *greeter = runner->greeter;
    if (greeter->number == 0 || greeter->stage != GREETER_OPEN || greeter->ended ||
        runner->call > CALL_ASSIGNED)
        return UINT64_MAX;
    if (runner->settle_due_us == 0)
        runner->settle_due_us = now_us(runner) + GREETER_HANDSHAKE_WAIT_US;
    bool unsettled = runner->awaited_id.size > 0 || pending_count(&runner->roots_wanted) > 0;
    if (unsettled && now_us(runner) < runner->settle_due_us)
        return runner->settle_due_us;

    buf_free(&runner->awaited_id);
    if (is_legacy(runner) && !runner->greeted)
        fail_handshake(runner, "did not answer");
    else if (runner->call == CALL_ASSIGNED)
        send_call(runner);
    else if (runner->greeted && !MOVE_VALUE(runner->warmed, true))
        warm_up(runner);
    return UINT64_MAX;
}

uint64_t runner_idle_due_us(const Runner *runner, bool calls_wait)
{
    bool owes = pending_count(&runner->peer->owed) > 0;
    if (runner->call == CALL_OVER)
        return owes ? runner->active_us + RUNNER_SHORT_IDLE_US : 0;
    if (runner->call < CALL_TASK || owes)
        return UINT64_MAX;
    bool soon = runner->call == CALL_RETRY ? calls_wait : runner->task_is_spent;
    return runner->active_us + (soon ? RUNNER_SHORT_IDLE_US : RUNNER_IDLE_US);
}
