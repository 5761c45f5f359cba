/* What fresh.c (the machines), fresh_client.c and fresh_server.c (each side's messages) share. */
#pragma once
#include "gate/asks.h"
#include "gate/fresh.h"
#include "gate/runner.h"

/* A tasks/list that went to several machines. It is the `note` of each one's request. */
typedef struct {
    Buf first_answer; /* machine 0's response */
    Buf tasks;        /* of the others, each after a comma */
    size_t waiting_count;
    bool cancelled;
} Listing;

struct Fresh {
    const MachineHost *host;
    Relay *relay;
    Runner *runners[GATE_MAX_MACHINES]; /* by age, from machine 0 */
    size_t runner_count;
    uint32_t last_number;
    Pending queue; /* calls without a machine; each `note` is a Buf with its text */
    size_t queued_bytes;
    bool first_has_answered;
    bool spare_is_due;

    /* What a new machine must learn of the client. */
    Opening opening;
    Buf log_level; /* the params of logging/setLevel */
    Buf roots;     /* the result of roots/list, while it holds */
    Buf roots_id;  /* of our request for that, while it waits */

    Asks asks;
    TaskEnding endings[FRESH_MAX_TASK_ENDINGS];
    size_t ending_count; /* counts on past the array */
};

/* fresh.c */
Runner *fresh_runner(const Fresh *fresh, uint32_t number);
void fresh_unqueue(Fresh *fresh, Request *call);

/* fresh_server.c */
extern const PeerEvents FRESH_SERVER_EVENTS;
/* Gives the relay one message, a response, or an error of the gate's own. */
void fresh_pass(Fresh *fresh, Span text);
void fresh_answer(Fresh *fresh, Span id, bool is_error, Span body);
void fresh_refuse(Fresh *fresh, Span id, int code, const char *text);
/* Frees a request that a runner owed, which may complete a listing. */
void fresh_settle(Fresh *fresh, Runner *runner, Request *request);
