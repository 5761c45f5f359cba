/*
 * Between the monitor and the gate, on FD_MONITOR. The gate also has the user's stdin and stdout
 * as its own.
 */
#pragma once
#include "wire/codec.h"

typedef enum {
    /* To the gate. */
    GATE_SETUP = 1, /* first: a GateSetup */
    GATE_MACHINE,   /* empty, with the machine's stdio stream attached; it may still be booting */
    GATE_STARTED,   /* empty: the command runs, so time limits count from now */
    /*
     * An Error: the session is over, for this reason. The gate relays what the stdio stream still
     * holds until it ends, gives whatever waits an MCP error, writes out its backlog and sends
     * GATE_DONE. The monitor closes the machine's end of that stream or lets the agent end it.
     */
    GATE_FINISH,

    /* To the monitor. */
    GATE_INPUT_DONE, /* empty: the server has had its STDIO_END and owes no answer */
    GATE_DONE,       /* u32 GateOutcome: nothing more will be written. The gate then waits. */
} GateType;

typedef enum {
    GATE_RELAY, /* `run`: MCP between the client and the server */
    GATE_CALL,  /* `call`: the gate is the client too, and prints the result */
    GATE_LIST,  /* `tools`: likewise */
    GATE_PIPE,  /* `exec`: bytes, both ways */
    GATE_MODE_COUNT,
} GateMode;

typedef enum {
    OUTCOME_NONE,        /* the command's own exit status stands */
    OUTCOME_SUCCESS,     /* `call` or `tools` printed its answer */
    OUTCOME_FAILURE,     /* it got an error, which it has shown */
    OUTCOME_CLIENT_GONE, /* nobody reads stdout any more */
    OUTCOME_COUNT,
} GateOutcome;

typedef struct {
    GateMode mode;
    uint64_t timeout_ms; /* per call; 0 for none */
    bool json;           /* GATE_CALL and GATE_LIST print JSON */
    bool to_terminal;    /* stdout is a terminal, so untrusted text is escaped */
    char *tool;          /* GATE_CALL */
    char *arguments;     /* GATE_CALL: a JSON object */
} GateSetup;

enum {
    GATE_MAX_MESSAGE_BYTES = 4 * 1024 * 1024
};

void put_gate_setup(Buf *out, const GateSetup *setup);
/* Returns 0 or -EBADMSG. The strings are the caller's own either way. */
int gate_setup_read(Reader *payload, GateSetup *ret_setup);
