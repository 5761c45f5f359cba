/*
 * One machine under `fresh_calls`: how it is made ready for its call, and when that call is over.
 * Machine 0 is one too, which the client itself greets. It does no I/O.
 */
#pragma once
#include "gate/greeter.h"
#include "gate/peer.h"

enum {
    /* How long a call waits for its machine to take in the handshake or the roots. */
    RUNNER_SETTLE_WAIT_US = 10 * 1000 * 1000,
    /* A task or a retry that the client does not come back to. */
    RUNNER_IDLE_US = 600 * 1000 * 1000,
    /* The same for a task that has failed or been cancelled, and a retry that holds up calls. */
    RUNNER_SHORT_IDLE_US = 30 * 1000 * 1000,
    RUNNER_MAX_ROOTS_REQUESTS = 16,
    RUNNER_MAX_KEPT_BYTES = 256 * 1024,
};

typedef enum {
    CALL_NONE,     /* a spare, or machine 0 */
    CALL_ASSIGNED, /* it has yet to go in */
    CALL_RUNNING,
    CALL_TASK,
    CALL_RETRY, /* the server needs input, with which the client may call again */
    CALL_OVER,
} CallStage;

/* What one of the client's requests is to its runner. */
typedef enum {
    ROLE_OTHER,
    ROLE_CALL,
    ROLE_SUBSCRIPTION,
    ROLE_TASK_GET,
    ROLE_TASK_RESULT,
    ROLE_TASK_CANCEL,
    ROLE_TASK_UPDATE,
    ROLE_TASK_LIST,
} Role;

/* A task's last answers, for a client that asks again once the machine is gone. May be empty. */
typedef struct {
    uint32_t machine;
    Buf status;
    Buf result;
    bool result_is_error;
} TaskEnding;

typedef struct {
    Greeter *greeter;
    Peer *peer;           /* reads its output; `owed` has the client's requests, each with a Role */
    Pending roots_wanted; /* its own roots/list requests */
    CallStage call;
    Buf progress_token;
    TaskEnding ending;
    uint64_t ended_us; /* when its output ended or it was lost, whichever was first */
    void *context;

    bool greeted;
    bool warmed;
    bool is_ending;
    bool gave_state;
    bool modern_task;
    bool task_is_spent;
    unsigned request_count;
    Buf awaited_id; /* of the request of ours that the call waits for */
    Buf warming_id;
    uint64_t settle_due_us; /* 0 until the machine is open */
    uint64_t active_us;
    Buf call_text; /* until it goes in */
    Buf tool;
    Buf arguments;
} Runner;

/* Takes over `greeter`. The events get the runner as their context. */
Runner *runner_new(Greeter *greeter, const PeerEvents *events, void *context);
void runner_free(Runner *runner);
Role runner_role_of(const Message *request);

/* Reads what the machine has written. */
void runner_read(Runner *runner);
/* Takes a response if it is one that the runner waits for. A handshake is followed by
 * `log_level`. */
bool runner_take_own_answer(Runner *runner, const Message *response, Span log_level);
/* Each brings a greeted machine up to date. `params` may be empty. */
void runner_set_log_level(Runner *runner, Span params);
void runner_change_roots(Runner *runner, Span notification);
void runner_give_roots(Runner *runner, bool is_error, Span body);

/* Gives a spare its call, or a machine in CALL_RETRY its retry. */
void runner_assign(Runner *runner, const Message *call);
bool runner_expects_retry(const Runner *runner, const Message *call);
/* Sends another request of the client's. The result belongs to `peer->owed`. */
Request *runner_send(Runner *runner, const Message *request);
/* What becomes of a call that gets this response. */
CallStage runner_stage_after(const Message *response);
/* Notes a response, as the client gets it, to a request with this role. */
void runner_note_answer(Runner *runner, Role role, const Message *response);
/* The same for the params of a notification about its task. */
void runner_note_status(Runner *runner, Span task);

/* Sends the call in or exercises a spare, once it is ready. Returns when to call again. */
uint64_t runner_advance(Runner *runner);
/* When the machine has been left alone for too long, or UINT64_MAX. */
uint64_t runner_idle_due_us(const Runner *runner, bool calls_wait);
