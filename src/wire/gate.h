/*
 * Between the monitor and the gate, on FD_MONITOR. The gate also has the user's stdin and stdout
 * as its own.
 */
#pragma once
#include "wire/rules.h"

/*
 * The gate asks for machines, and numbers them from 0 in that order. Machine 0 lasts for the
 * session; under `fresh_calls` each later one serves one tool call. A message about a machine
 * starts with its u32 number. One that crosses the machine's release or loss is ignored.
 */
typedef enum {
    /* To the gate. */
    GATE_SETUP = 1, /* first: a GateSetup */
    /*
     * Number, u32 MachineState, bytes of a transcript; the machine's stdio stream is attached. Its
     * command has been started, so time limits count from now.
     */
    GATE_MACHINE,
    /* Number, just before that if any tool has a grant. Its net broker's FD_GRANTS is attached. */
    GATE_GRANTS,
    /* Number: after GATE_GREETED, the machine runs again, whether it was saved or not. */
    GATE_RESUME,
    /* Number, an Error: a machine other than 0 could not start or is gone, for this reason. */
    GATE_LOST,
    /*
     * An Error: the session is over, for this reason. The gate relays what machine 0's stream still
     * holds until it ends, gives whatever waits an MCP error, writes out its backlog and sends
     * GATE_DONE. The monitor closes the machine's end of that stream or lets the agent end it.
     */
    GATE_FINISH,
    GATE_ANSWER, /* an ApprovalAnswer of the user's, to a question that may be settled by now */

    /* To the monitor. */
    /*
     * Number, bytes of the opening: all of the client's handshake that can shape a server, which
     * keys a snapshot and which the monitor only hashes. Empty if there is no handshake to save.
     */
    GATE_WANT,
    /*
     * Number, u32 whether to save it: the one answer to MACHINE_TO_GREET. If the machine is to be
     * saved, the gate writes nothing to it until GATE_RESUME.
     */
    GATE_GREETED,
    /* Number, bytes: the answer to STDIO_MARK; empty if it cannot be saved after all. */
    GATE_TRANSCRIPT,
    /*
     * Number: destroy this machine, which need not have come yet. It is 0 only if REPORT_ROOTS has
     * granted something and no other was asked for. The numbers then start again.
     */
    GATE_RELEASE,
    GATE_INPUT_DONE, /* empty: no server owes an answer, and machine 0, if any, has had STDIO_END */
    GATE_DONE,       /* u32 GateOutcome: nothing more will be written. The gate then waits. */
} GateType;

typedef enum {
    MACHINE_UNGREETED, /* its server has had no message */
    MACHINE_TO_GREET,  /* the same, and the monitor would save it after the handshake */
    MACHINE_GREETED,   /* restored from after that handshake, which the transcript describes */
    MACHINE_STATE_COUNT,
} MachineState;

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
    bool fresh_calls;    /* GATE_RELAY: each tool call gets a machine of its own */
    bool json;           /* GATE_CALL and GATE_LIST print JSON */
    bool prepares;       /* GATE_LIST is for `prepare` */
    bool to_terminal;    /* stdout is a terminal, so untrusted text is escaped */
    char *name;          /* ours for the server */
    char *tool;          /* GATE_CALL */
    char *arguments;     /* GATE_CALL: a JSON object */
    /* Granted folders, in pairs: the path without links, and as the user spelled it. */
    StrList folders;
    StrList mounted; /* the same pairs on the host, of those that the guest has elsewhere */
    GateRules rules;
} GateSetup;

enum {
    GATE_MAX_OPENING_BYTES = 64 * 1024,
    GATE_MAX_TRANSCRIPT_BYTES = 4 * 1024 * 1024,
    GATE_MAX_MESSAGE_BYTES = GATE_MAX_TRANSCRIPT_BYTES + 4096,
    GATE_MAX_FOLDERS = 512,
    GATE_MAX_ROOTS = 64, /* that --roots grants */
    /* Calls that have a machine at one time; more wait their turn. */
    GATE_MAX_CALL_MACHINES = 8,
    /* With machine 0 and one spare. */
    GATE_MAX_MACHINES = GATE_MAX_CALL_MACHINES + 2,
};

/* Adds to a list like that of GateSetup. */
void reader_gate_folders(Reader *reader, StrList *folders);
void put_gate_setup(Buf *out, const GateSetup *setup);
void gate_setup_free(GateSetup *setup);
/* Fills a zeroed `ret_setup`, which the caller frees either way. Returns 0 or -EBADMSG. */
int gate_setup_read(Reader *payload, GateSetup *ret_setup);

/* GATE_WANT, GATE_GREETED, GATE_TRANSCRIPT or GATE_RELEASE. */
typedef struct {
    uint32_t number;
    Span bytes; /* the opening or the transcript, borrowed */
    bool to_save;
} GateOrder;

/* Both return 0 or -EBADMSG. */
int gate_order_read(uint32_t type, Reader *payload, GateOrder *ret_order);
/* Fills an empty list from REPORT_ROOTS: absolute paths in normal form, which it sorts. */
int gate_roots_read(Reader *payload, StrList *roots);
