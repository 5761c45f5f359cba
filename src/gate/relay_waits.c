/* Requests that wait: for an answer until their time is up, or for a guard to let them go on. */
#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"
#include "gate/relay_state.h"

void relay_start_clock(Relay *relay)
{
    relay->started_us = relay->host->now_us();
}

static uint64_t deadline_us(const Relay *relay, const Request *request)
{
    uint64_t from_us =
        request->since_us > relay->started_us ? request->since_us : relay->started_us;
    uint64_t at_us;
    if (__builtin_mul_overflow(relay->timeout_ms, 1000, &at_us) ||
        __builtin_add_overflow(at_us, from_us, &at_us))
        return RELAY_NEVER;
    return at_us;
}

static void time_out(Relay *relay, Request *request)
{
    bool admitted = request->passage->admitted;
    AUTO_BUF Buf cancellation = {0};
    if (request->kind != WAIT_HANDSHAKE && admitted)
        buf_printf(&cancellation,
                   "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\","
                   "\"params\":{\"requestId\":%s,\"reason\":\"timed out\"}}",
                   request->id.data);
    Error cause;
    error_record(&cause, -ETIMEDOUT, "%s within %g s",
                 admitted ? "the server did not answer"
                          : "this request did not get its turn or approval",
                 (double)relay->timeout_ms / 1000);
    error_advise(&cause, "To give it longer, raise --timeout.");
    AUTO_FREE char *reason = xasprintf("%s. %s", cause.text, cause.fix);
    AUTO_FREE char *text = relay_add_hints(relay, request, reason);
    relay_fail_request(relay, relay->server, request, RPC_TIMED_OUT, text);
    if (cancellation.size > 0)
        peer_send(relay->server, buf_span(&cancellation), true);
    /* A client may show the error to its model alone. */
    if (admitted && !MOVE_VALUE(relay->told_of_timeout, true))
        relay->host->report_notice(&cause);
}

static uint64_t expire_requests(Relay *relay)
{
    if (relay->timeout_ms == 0)
        return RELAY_NEVER;
    const Pending *owed = &relay->server->owed;
    uint64_t now_us = relay->host->now_us();
    for (Request *request = pending_next(owed, NULL), *next; request; request = next) {
        next = pending_next(owed, request);
        if (request->kind == WAIT_TASK || request->kind == WAIT_SUBSCRIPTION)
            continue;
        /* All have the same limit, so the oldest is the first to reach it. */
        if (deadline_us(relay, request) > now_us)
            return deadline_us(relay, request);
        time_out(relay, request);
    }
    return RELAY_NEVER;
}

static void judge_held(Relay *relay)
{
    const Pending *owed = &relay->server->owed;
    Request *next = pending_next(owed, NULL);
    for (size_t left = relay->held_count; left > 0 && next;) {
        Request *request = MOVE_VALUE(next, pending_next(owed, next));
        if (!request->passage->admitted) {
            left--;
            relay_judge_request(relay, relay->client, request, &request->passage->request);
        }
    }
}

uint64_t relay_expire(Relay *relay)
{
    if (MOVE_VALUE(relay->woken, false))
        judge_held(relay);
    uint64_t guards_us = guards_advance(relay->guards);
    uint64_t requests_us = expire_requests(relay);
    return guards_us < requests_us ? guards_us : requests_us;
}

void relay_wake(Relay *relay)
{
    relay->woken = relay->held_count > 0;
}

bool relay_is_woken(const Relay *relay)
{
    return relay->woken;
}
