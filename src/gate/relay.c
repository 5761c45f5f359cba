#include "gate/relay.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/text.h"
#include "gate/hinting.h"
#include "gate/relay_state.h"

static void note_dropped(Relay *relay, const Peer *from, const char *problem)
{
    if (relay->notice_count == RELAY_MAX_NOTICES)
        return;
    Error note;
    error_record(&note, -EBADMSG, "dropped a message from the %s: %s", from->name, problem);
    if (++relay->notice_count == RELAY_MAX_NOTICES)
        error_advise(&note, "No more dropped messages will be shown.");
    relay->host->report_notice(&note);
}

static WaitKind wait_kind(const Message *message)
{
    if (message_is(message, "subscriptions/listen"))
        return WAIT_SUBSCRIPTION;
    if (message_is(message, "tasks/result"))
        return WAIT_TASK;
    if (message_is(message, "initialize") || message_is(message, "server/discover"))
        return WAIT_HANDSHAKE;
    return WAIT_ORDINARY;
}

static void refuse_request(Relay *relay, Peer *from, const Message *message, Batch *batch,
                           const char *problem)
{
    relay_record_request(relay, from, message, problem);
    AUTO_FREE char *text = xasprintf("refused this request: %s.", problem);
    relay_answer_error(from, batch, message->id,
                       message->unreadable ? RPC_PARSE_ERROR : RPC_INVALID_REQUEST, text);
}

static const char *request_problem(const Peer *to, const Message *message)
{
    if (message->problem)
        return message->problem;
    if (pending_find(&to->owed, message->id))
        return "another request with its id still waits for an answer";
    if (pending_count(&to->owed) == MCP_MAX_PENDING)
        return "4096 requests already wait for an answer";
    return NULL;
}

/* A guard answers in the receiver's place. */
static void answer_for(Relay *relay, Peer *from, Request *request, const Message *message,
                       const Verdict *verdict)
{
    AUTO_BUF Buf text = {0};
    message_put_response(&text, message->id, verdict->answer_is_error, buf_span(&verdict->answer));
    const Message response = message_read(buf_span(&text), false);
    guards_end(relay->guards, request->passage, &response);
    uint64_t call = relay_record_request(relay, from, message, verdict->denial);
    request->call = verdict->denial ? 0 : call;
    relay_record_answer(relay, request, response.is_error, response.body);
    peer_answer(from, request->batch, response.text, true);
    relay_forget(relay, opposite(relay, from), request);
}

void relay_judge_request(Relay *relay, Peer *from, Request *request, const Message *message)
{
    Peer *to = opposite(relay, from);
    Passage *passage = request->passage;
    AUTO(ruling_free) Ruling ruling = {0};
    guards_judge(relay->guards, passage, passage->from_server, message, &ruling);
    if (ruling.verdict.hold && relay->held_count <= RELAY_MAX_HELD)
        return;
    if (ruling.verdict.hold)
        verdict_refuse(&ruling.verdict, passage, 0, "256 requests already wait for their turn.");
    if (!ruling_passes(&ruling)) {
        answer_for(relay, from, request, message, &ruling.verdict);
        return;
    }
    if (!message_is(message, "ping"))
        request->call = passage->call = relay_record_request(relay, from, &ruling.message, NULL);
    request->since_us = relay->host->now_us();
    pending_renew(&to->owed, request);
    passage->admitted = true;
    relay->held_count--;
    guards_admit(relay->guards, passage);
    peer_send(to, ruling.message.text, false);
}

static void take_request(Relay *relay, Peer *from, const Message *message, Batch *batch)
{
    Peer *to = opposite(relay, from);
    relay->client_has_asked |= from == relay->client;
    const char *problem = request_problem(to, message);
    if (problem) {
        refuse_request(relay, from, message, batch, problem);
        return;
    }
    if (to->gone) {
        if (!message_is(message, "ping"))
            relay_record_request(relay, from, message, to->gone);
        relay_answer_error(from, batch, message->id, RPC_INTERNAL_ERROR, to->gone);
        return;
    }
    Request *request = pending_add(&to->owed, message->id);
    request->kind = wait_kind(message);
    request->since_us = relay->host->now_us();
    request->batch = batch_hold(batch);
    request->passage = passage_new(++relay->passage_count, from != relay->client, message);
    relay->held_count++;
    relay_judge_request(relay, from, request, message);
}

/* Returns whether the other side knows of the request, or may. */
static bool take_cancellation(Relay *relay, Peer *from, const Message *message)
{
    Span id = jspan_member(message->params, "requestId");
    Peer *debtor = opposite(relay, from);
    Request *request = pending_find(&debtor->owed, id);
    if (!request) {
        /* This is also how a modern server ends a subscription. */
        debtor = from;
        request = pending_find(&debtor->owed, id);
        if (!request || request->kind != WAIT_SUBSCRIPTION)
            return true;
    }
    bool admitted = request->passage->admitted;
    AUTO_FREE char *text = xasprintf("the %s cancelled this request.", from->name);
    relay_excuse(relay, debtor, request, RPC_INTERNAL_ERROR, text);
    relay_forget(relay, debtor, request);
    return admitted;
}

static bool is_request_method(const char *method)
{
    static const char *const STARTS[] = {
        "completion/", "elicitation/", "initialize", "logging/",       "prompts/", "resources/",
        "roots/",      "sampling/",    "server/",    "subscriptions/", "tasks/",   "tools/",
    };
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (text_starts_with(method, STARTS[i]))
            return true;
    return false;
}

/* Many receivers run a method whether or not it has an id, so leaving it out must hide nothing. */
static void take_notification(Relay *relay, Peer *from, const Message *message)
{
    Peer *to = opposite(relay, from);
    AUTO_BUF Buf method = {0};
    jspan_decode(message->method, &method);
    bool is_call = !text_starts_with(method.data, "notifications/");
    const char *problem = is_call ? request_problem(to, message) : message->problem;
    if (!problem && is_request_method(method.data))
        problem = "its method needs an id";
    AUTO(ruling_free) Ruling ruling = {0};
    if (!problem)
        guards_judge(relay->guards, NULL, from != relay->client, message, &ruling);
    problem = problem ?: ruling.verdict.denial;
    if (problem) {
        relay_record_request(relay, from, message, problem);
        if (!ruling.verdict.denial)
            note_dropped(relay, from, problem);
        return;
    }
    if (is_call) {
        uint64_t call = relay_record_request(relay, from, message, NULL);
        relay->host->report_result(&(ResultReport){.call = call, .body = span_of("null")});
    } else if (message_is(message, "notifications/cancelled") &&
               !take_cancellation(relay, from, message)) {
        return;
    }
    peer_send(to, ruling.message.text, false);
}

/* No guard judges an error without an id, so a server's must hold nothing that acts in a client. */
static bool is_plain_error(const Message *message)
{
    Span key;
    Span value;
    for (size_t position = 0; jspan_next_member(message->body, &position, &key, &value);)
        if (!jspan_is_string(key, "code") && !jspan_is_string(key, "message"))
            return false;
    return true;
}

static void take_unmatched_response(Relay *relay, Peer *from, const Message *message)
{
    Request *excused = pending_find(&from->excused, message->id);
    if (excused)
        pending_remove(&from->excused, excused);
    else if (!message->problem && !message->id.data &&
             (from == relay->client || is_plain_error(message)))
        peer_send(opposite(relay, from), message->text, false);
    else if (message->has_version)
        note_dropped(relay, from,
                     message->problem ?: "no request waits for a response with its id");
}

static void pass_response(Relay *relay, Peer *from, Request *request, const Message *response)
{
    AUTO(ruling_free) Ruling ruling = {0};
    guards_judge(relay->guards, request->passage, from != relay->client, response, &ruling);
    const Message *message = &ruling.message;
    guards_end(relay->guards, request->passage, message);

    AUTO_BUF Buf hints = {0};
    AUTO_BUF Buf hinted = {0};
    if (from == relay->server && hinting_applies(message))
        relay_explain_failure(relay, request, message, &hints);
    bool fits = hints.size > 0 && message->text.size < MCP_MAX_MESSAGE_BYTES / 2;
    Span body = fits ? hinting_add(message, buf_span(&hints), &hinted) : (Span){0};
    relay_record_answer(relay, request, message->is_error, body.data ? body : message->body);
    peer_answer(opposite(relay, from), request->batch,
                body.data ? buf_span(&hinted) : message->text, false);
    relay_forget(relay, from, request);
}

static void take_response(Relay *relay, Peer *from, const Message *message)
{
    if (from == relay->client && questions_take_answer(&relay->questions, message))
        return;
    Request *request = pending_find(&from->owed, message->id);
    /* A server can guess the id of a request that it has not been given. */
    if (!request || !request->passage->admitted) {
        take_unmatched_response(relay, from, message);
    } else if (message->problem) {
        AUTO_FREE char *text =
            xasprintf("refused the %s's response: %s.", from->name, message->problem);
        relay_fail_request(relay, from, request, RPC_INTERNAL_ERROR, text);
    } else {
        pass_response(relay, from, request, message);
    }
}

static void on_message(void *context, Peer *from, const Message *message, Batch *batch)
{
    Relay *relay = context;
    if (from != relay->client && message_may_be_log(message))
        return;

    if (message->kind == MESSAGE_REQUEST)
        take_request(relay, from, message, batch);
    else if (message->kind == MESSAGE_NOTIFICATION)
        take_notification(relay, from, message);
    else if (message->kind == MESSAGE_RESPONSE || from != relay->client)
        take_response(relay, from, message);
    else
        refuse_request(relay, from, message, batch, message->problem);
}

static void on_stray(void *context, Peer *from, Span text)
{
    Relay *relay = context;
    if (from == relay->client)
        return;
    if (!text.data) {
        note_dropped(relay, from, "it is longer than 64 MiB");
        return;
    }
    AUTO_BUF Buf line = {0};
    buf_add_span(&line, text);
    buf_add_byte(&line, '\n');
    relay->host->report_output(buf_span(&line));
}

Relay *relay_new(const RelaySetup *setup)
{
    static const PeerEvents EVENTS = {on_message, on_stray};
    size_t max_bytes = setup->max_message_bytes ?: MCP_MAX_MESSAGE_BYTES;
    Relay *relay = NEW(Relay);
    *relay = (Relay){
        .host = setup->host,
        .client = peer_new("client", max_bytes, setup->to_client, &EVENTS, relay),
        .server = peer_new("server", max_bytes, setup->to_server, &EVENTS, relay),
        .timeout_ms = setup->timeout_ms,
        .started_us = RELAY_NEVER,
    };
    relay->guards = guards_new(setup->guards, &(GuardSetup){setup->gate, setup->host, relay});
    return relay;
}

void relay_free(Relay *relay)
{
    guards_free(relay->guards);
    peer_free(relay->client);
    peer_free(relay->server);
    free(relay);
}

void relay_from_client(Relay *relay, Span bytes)
{
    peer_feed(relay->client, bytes);
}

void relay_from_server(Relay *relay, Span bytes)
{
    peer_feed(relay->server, bytes);
}

void relay_take_from_server(Relay *relay, const Message *message)
{
    on_message(relay, relay->server, message, NULL);
}

void relay_take_stray(Relay *relay, Span text)
{
    on_stray(relay, relay->server, text);
}

void relay_client_ended(Relay *relay)
{
    peer_feed_end(relay->client);
    relay_write_off(relay, relay->client, "the client has closed its output and cannot answer.");
}

void relay_server_ended(Relay *relay)
{
    peer_feed_end(relay->server);
}

void relay_close(Relay *relay, const Error *reason)
{
    AUTO_FREE char *text =
        xasprintf("%s.%s%s", reason->text, reason->fix[0] ? " " : "", reason->fix);
    relay_write_off(relay, relay->server, text);
    relay_write_off(relay, relay->client, "the session is over.");
}

uint64_t relay_call_of(const Relay *relay, Span id)
{
    const Request *request = pending_find(&relay->server->owed, id);
    return request ? request->call : 0;
}

void relay_note_entry(Relay *relay, uint32_t machine, Span text)
{
    guards_enter(relay->guards, machine, text);
}

int relay_take_order(Relay *relay, GateType type, Reader *payload)
{
    return guards_take_order(relay->guards, type, payload);
}

void relay_notify_client(Relay *relay, const char *method, Span params)
{
    AUTO_BUF Buf text = {0};
    message_put_request(&text, (Span){0}, method, params);
    peer_send(relay->client, buf_span(&text), true);
}

uint64_t relay_ask_client(Relay *relay, const char *method, Span params, QuestionAnswered *answered,
                          void *context)
{
    return questions_ask(&relay->questions, relay->client, method, params, answered, context);
}

void relay_retract(Relay *relay, uint64_t question)
{
    questions_retract(&relay->questions, relay->client, question);
}

bool relay_awaits_server(const Relay *relay)
{
    for (const Request *request = NULL; (request = pending_next(&relay->server->owed, request));)
        if (request->kind != WAIT_SUBSCRIPTION)
            return true;
    return false;
}

bool relay_expects_client(const Relay *relay)
{
    return !relay->client_has_asked || lines_midway(&relay->client->lines);
}

void relay_set_fate(Relay *relay, Fate fate)
{
    relay->fate = fate;
}

Fate relay_fate(const Relay *relay)
{
    return relay->fate;
}

Peer *relay_client(const Relay *relay)
{
    return relay->client;
}

Peer *relay_server(const Relay *relay)
{
    return relay->server;
}
