/*
 * One machine's server, made to look as if it had had no message, whatever MachineState it came in.
 *
 * It performs the handshake for a machine that is to be saved, and answers from the transcript for
 * one that was. It does no I/O and judges nothing: its owner takes `output` to the relay.
 */
#pragma once
#include "base/error.h"
#include "gate/lines.h"
#include "gate/opening.h"
#include "gate/transcript.h"
#include "wire/gate.h"

enum {
    /* The server may still be loading, under emulation on a busy host. */
    GREETER_HANDSHAKE_WAIT_US = 120 * 1000 * 1000,
    GREETER_LIST_WAIT_US = 20 * 1000 * 1000,
    /* Once the server has sent a request, for whose answer it may be waiting. */
    GREETER_BLOCKED_WAIT_US = 8 * 1000 * 1000,
    GREETER_MAX_LISTINGS = 8,
};

/* The monitor and the machines' streams. None of these may call back. */
typedef struct {
    void (*want)(void *context, uint32_t number, Span opening);
    void (*greeted)(void *context, uint32_t number, bool save);
    void (*transcript)(void *context, uint32_t number, Span bytes);
    void (*release)(void *context, uint32_t number);
    /* Takes one message, to which it adds a line end. */
    void (*write)(void *context, uint32_t number, Span message);
    size_t (*backlog)(void *context, uint32_t number);
    uint64_t (*now_us)(void);
    /* Starts the ids of our own requests. Random, so that no client's id is the same. */
    const char *id_prefix;
    void *context;
} MachineHost;

typedef enum {
    GREETER_WANTED,
    GREETER_GREETING,
    GREETER_PARKING, /* waits for STDIO_MARK */
    GREETER_SAVING,  /* waits for GATE_RESUME */
    GREETER_OPEN,    /* the machine may be written to */
} GreeterStage;

typedef struct {
    Buf output; /* what the server seems to have written */
    uint32_t number;
    GreeterStage stage;
    MachineState state;
    Opening opening;
    bool ended;    /* no more will be added to `output` */
    Error failure; /* if its code is not 0, why the machine is gone */
    Buf held;      /* the client's messages until GREETER_OPEN, a line each */

    const MachineHost *host;
    Transcript said; /* its `rest` is on the way to `output` */
    Buf handshake_id;
    bool serves_saved;
    bool withholds_rest; /* until the client has finished its handshake */
    bool sent_initialized;

    Lines lines;
    Topic asked;
    Buf asked_id; /* empty unless a request of ours waits */
    unsigned request_count;
    bool stale[TOPIC_COUNT];
    bool server_has_asked;
    uint64_t due_us;
} Greeter;

/* Asks for the machine. `host` must outlive the greeter. */
Greeter *greeter_new(const MachineHost *host, uint32_t number, const Opening *opening);
void greeter_free(Greeter *greeter);

/* GATE_MACHINE, in GREETER_WANTED. */
void greeter_attach(Greeter *greeter, MachineState state, Span transcript);
/* STDIO_DATA, STDIO_MARK, GATE_RESUME. */
void greeter_feed(Greeter *greeter, Span bytes);
void greeter_mark(Greeter *greeter);
void greeter_resume(Greeter *greeter);
/* Whether to stop reading a machine that is being saved, because its output piles up. */
bool greeter_is_flooded(const Greeter *greeter);
/* GATE_LOST. What the machine wrote before may still be on its way. */
void greeter_lose(Greeter *greeter, const Error *reason);
/* The server writes no more. `reason` may be NULL. */
void greeter_end(Greeter *greeter, const Error *reason);

/* Takes a message, or an array of answers, that a relay has passed. */
void greeter_send(Greeter *greeter, Span text);
/* From now on the server itself answers requests for lists. */
void greeter_forget_lists(Greeter *greeter);
/* The client has finished, so a handshake that the server has yet to answer is not waited for. */
void greeter_hurry(Greeter *greeter);
/* Gives up a greeting whose time is up. Returns when to call again, or UINT64_MAX. */
uint64_t greeter_expire(Greeter *greeter);
