/* The MCP client behind `call` and `tools`. It does no I/O: its owner empties its two buffers. */
#pragma once
#include "base/error.h"
#include "wire/gate.h"

enum {
    /* Pages of a listing, or repeats of a call that the server asks for. */
    CALLER_MAX_ROUNDS = 1000
};

typedef enum {
    CALLER_INITIALIZING,
    CALLER_DISCOVERING,
    CALLER_ASKING,
} CallerStep;

typedef struct {
    Buf to_server;       /* whole lines */
    Buf printed;         /* for stdout, once there is an outcome */
    GateOutcome outcome; /* OUTCOME_NONE until it has finished */
    Error failure;       /* for stderr, if its code is not 0 */

    const GateSetup *setup;
    CallerStep step;
    bool modern;
    unsigned request_count; /* and so the id that it waits for */
    unsigned round_count;
    Error refusal; /* of `initialize` */
    Buf tools;     /* an array that lacks its closing bracket */
} Caller;

/* Begins the handshake. `setup` is for GATE_CALL or GATE_LIST, and must outlive the caller. */
Caller *caller_new(const GateSetup *setup);
void caller_free(Caller *caller);
/* Takes a message that a relay has passed. */
void caller_receive(Caller *caller, Span text);
