/*
 * `fresh_calls`: each tool call gets a machine of its own, and machine 0 serves everything else.
 * It does no I/O.
 */
#pragma once
#include "gate/greeter.h"
#include "gate/relay.h"

enum {
    FRESH_MAX_QUEUED_CALLS = 256,
    FRESH_MAX_QUEUED_BYTES = 2 * MCP_MAX_MESSAGE_BYTES,
    /* A call's machine that leaves more than this unread is given up. */
    FRESH_MAX_BACKLOG_BYTES = MCP_MAX_MESSAGE_BYTES + 8 * 1024 * 1024,
    FRESH_MAX_TASK_ENDINGS = 64,
    /* Between GATE_LOST and the end of that machine's output. */
    FRESH_REASON_WAIT_US = 5 * 1000 * 1000,
};

/* Which machines may be asked for. */
typedef enum {
    DEMAND_AHEAD,
    DEMAND_AS_NEEDED,
    DEMAND_NONE,
} Demand;

typedef struct Fresh Fresh;

/* Takes over `first`, the greeter of machine 0. */
Fresh *fresh_new(const MachineHost *host, Relay *relay, Greeter *first);
void fresh_free(Fresh *fresh);

/* These mean what their namesakes in servers.h do. None may be called from within the relay. */
Greeter *fresh_find(const Fresh *fresh, uint32_t number);
void fresh_send(Fresh *fresh, Span text);
/* Returns 0 if there is more to do at once. */
uint64_t fresh_advance(Fresh *fresh, Demand demand);
