/*
 * One session's stdin and stdout, joined to a guest in one of the modes of wire/gate.h. There is
 * one gate, and it lasts as long as its process.
 */
#pragma once
#include <uv.h>

#include "base/error.h"
#include "wire/gate.h"

typedef struct Gate Gate;

/* Each comes at most once, and means what GATE_INPUT_DONE and GATE_DONE do. */
typedef struct {
    void (*on_input_done)(void *context);
    void (*on_done)(void *context, GateOutcome outcome);
} GateEvents;

/* Takes over stdin and stdout. `setup` and `events` must outlive the gate. */
Gate *gate_new(uv_loop_t *loop, const GateSetup *setup, const GateEvents *events, void *context);
/* GATE_MACHINE. Takes over `fd`. Until then the gate reads nothing and reports nothing. */
int gate_attach(Gate *gate, int fd);
/* GATE_STARTED. */
void gate_started(Gate *gate);
/* GATE_FINISH. The first reason stands. */
void gate_finish(Gate *gate, const Error *reason);
