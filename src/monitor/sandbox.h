/* One machine with its file broker and its control stream, from boot to the command's exit. */
#pragma once
#include "monitor/plan.h"
#include "monitor/worker.h"

typedef struct Sandbox Sandbox;

/* The sandbox may be freed inside any of these. */
typedef struct {
    void (*on_started)(void *context);
    void (*on_exited)(void *context, int status, bool out_of_memory);
    ProcessEnded *on_failure;
} SandboxEvents;

/* `*ret_stdio_fd` is the caller's own end of the stdio stream, for the gate. */
int sandbox_start(Commons *commons, const Plan *plan, const SandboxEvents *events, void *context,
                  Sandbox **ret_sandbox, int *ret_stdio_fd, Error *err);
/* Asks the guest to send the command SIGTERM. */
void sandbox_terminate(Sandbox *sandbox);
/* Tells the guest the time. */
void sandbox_set_clock(Sandbox *sandbox);
/* Goes on reading the command's stderr, after the console was full. */
void sandbox_resume_stderr(Sandbox *sandbox);
/* Destroys the machine. Takes NULL. */
void sandbox_free(Sandbox *sandbox);
