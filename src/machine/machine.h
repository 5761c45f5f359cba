/* A microVM: a jailed VMM whose guest has nothing but its streams. */
#pragma once
#include "jail/process.h"
#include "machine/host.h"
#include "wire/control.h"

typedef struct Machine Machine;

typedef struct {
    const Host *host;
    uint64_t memory_bytes;
    unsigned cpus;
    int port_fds[PORT_END]; /* the guest's end of each stream; the caller keeps its copies */
} MachineSpec;

/* Boots a machine. `on_end` is called if its VMM exits. */
int machine_start(uv_loop_t *loop, const MachineSpec *spec, ProcessEnded *on_end, void *context,
                  Machine **ret_machine, Error *err);
/* As process_kill() and process_free(). */
void machine_kill(const Machine *machine);
void machine_free(Machine *machine, Usage *usage);
