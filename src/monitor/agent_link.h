/* The monitor's end of a control stream: orders to the agent, and the little that it may say. */
#pragma once
#include "monitor/console.h"
#include "wire/control.h"

typedef struct AgentLink AgentLink;

/* Each comes only in answer to its order. The link may be freed inside any of them. */
typedef struct {
    void (*on_booted)(void *context);
    void (*on_awake)(void *context);
    void (*on_started)(void *context);
    void (*on_parked)(void *context, ParkOutcome outcome);
    void (*on_stderr)(void *context, Span bytes);
    /* After this the guest is not heard any more. */
    void (*on_exited)(void *context, int status, bool out_of_memory);
    void (*on_failure)(void *context, const Error *cause);
    void (*on_shortage)(void *context, Shortage shortage);
} AgentEvents;

typedef enum {
    AGENT_BOOTING,
    AGENT_RESTORED,
    AGENT_RESTORED_WITH_COMMAND,
} AgentOrigin;

/* Takes over `fd`. */
AgentLink *agent_link_new(uv_loop_t *loop, int fd, AgentOrigin origin, const AgentEvents *events,
                          void *context);
/* Takes NULL. */
void agent_link_free(AgentLink *link);
void agent_link_pause(AgentLink *link, bool paused);
/* The latest CONTROL_DATA. Each path is absolute and normal, and may hold any other byte. */
const StrList *agent_link_data_paths(const AgentLink *link);

/* The orders of wire/control.h. */
void agent_wake(AgentLink *link);
void agent_launch(AgentLink *link, bool with_hooks, Span guest_launch);
void agent_connect(AgentLink *link);
void agent_park(AgentLink *link, uint32_t idle_limit_ms);
/* These two do nothing while the machine may be stopped, when its streams must rest. */
void agent_set_clock(AgentLink *link);
/* Returns whether there was a command to ask. */
bool agent_terminate(AgentLink *link);
