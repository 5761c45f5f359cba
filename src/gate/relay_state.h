/* What the files of the relay share. */
#pragma once
#include "gate/guards.h"
#include "gate/questions.h"
#include "gate/relay.h"

struct Relay {
    const RelayHost *host;
    Peer *client;
    Peer *server;
    Guards *guards;
    Questions questions;
    uint64_t passage_count;
    size_t held_count;
    bool woken;
    Fate fate;
    uint64_t timeout_ms;
    uint64_t started_us; /* RELAY_NEVER until the server runs */
    uint64_t call_count;
    unsigned notice_count;
    bool client_has_asked;
    bool told_of_timeout;
};

static inline Peer *opposite(const Relay *relay, const Peer *peer)
{
    return peer == relay->client ? relay->server : relay->client;
}

/* relay.c. Has a request that is new or held judged, and then passes, answers or holds it. */
void relay_judge_request(Relay *relay, Peer *from, Request *request, const Message *message);

/* relay_ledger.c. The `debtor` is the peer that owes the answer. */

/* Returns its number on record. `denial` is NULL for a request that is allowed. */
uint64_t relay_record_request(Relay *relay, const Peer *from, const Message *message,
                              const char *denial);
void relay_record_answer(Relay *relay, const Request *request, bool is_error, Span body);
/* Fills an empty `out` with the hints for a response that is a failure. */
void relay_explain_failure(const Relay *relay, const Request *request, const Message *response,
                           Buf *out);
/* Returns the caller's own line of `reason` and the hints for a request that gets no answer. */
char *relay_add_hints(const Relay *relay, const Request *request, const char *reason);
void relay_answer_error(Peer *asker, Batch *batch, Span id, int code, const char *text);
/* Frees a request that has ended. */
void relay_forget(Relay *relay, Peer *debtor, Request *request);
/* Ends a request on record, and remembers it so that a late answer is no surprise. */
void relay_excuse(Relay *relay, Peer *debtor, const Request *request, int code, const char *text);
/* Does both, and answers with an error in the debtor's place. */
void relay_fail_request(Relay *relay, Peer *debtor, Request *request, int code, const char *text);
/* The same for all that it owes, now and later. */
void relay_write_off(Relay *relay, Peer *debtor, const char *reason);
