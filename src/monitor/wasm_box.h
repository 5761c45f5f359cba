/*
 * The wasm tier's stand-in for a machine: a WASI runtime in its jail. It does the agent's job of
 * turning the command's streams into wire/stdio.h and back, and looks at none of their bytes.
 */
#pragma once
#include "monitor/plan.h"
#include "monitor/worker.h"

typedef struct WasmBox WasmBox;

/* The runtime has exited and its stderr is shown. Its stdout is still relayed. May free the box. */
typedef void WasmExited(void *context, int status);

/* `*ret_stdio_fd` is the caller's own: the gate's end of the stdio stream. */
int wasm_box_start(Commons *commons, const Plan *plan, WasmExited *on_exited, void *context,
                   WasmBox **ret_box, int *ret_stdio_fd, Error *err);
/* As sandbox_resume_stderr(), process_kill() and process_free(). Each takes NULL. */
void wasm_box_resume_stderr(WasmBox *box);
void wasm_box_kill(const WasmBox *box);
void wasm_box_free(WasmBox *box);
