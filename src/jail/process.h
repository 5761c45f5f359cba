/* A jailed child on a libuv loop: its end is an event, and the last of its stderr is kept. */
#pragma once
#include <uv.h>

#include "jail/child.h"

typedef struct Process Process;

/* What processes have used: the sum of their time, and the memory of the largest. */
typedef struct {
    uint64_t cpu_ms;
    uint64_t peak_memory_bytes;
} Usage;

/*
 * The process has exited. `cause` says how, in its own untrusted words if it left any. Its code is
 * -ECANCELED after SIGKILL.
 */
typedef void ProcessEnded(void *context, const Error *cause);

/* `title` names it to the user and must last. Its stderr is kept if `spec` has -1 for that. */
int process_start(uv_loop_t *loop, const ChildSpec *spec, const char *title, ProcessEnded *on_end,
                  void *context, Process **ret_process, Error *err);
/* As child_wait() gives it, or -1 before the event. */
int process_status(const Process *process);
/* Sends SIGKILL and returns at once, so that several can die side by side. Takes NULL. */
void process_kill(const Process *process);
/* Kills and waits, and adds to `usage`. Takes NULL, and is safe inside the event. */
void process_free(Process *process, Usage *usage);
