/* The gate's end of one machine's stdio stream. */
#pragma once
#include <uv.h>

#include "base/buf.h"
#include "base/error.h"

typedef struct Guest Guest;

typedef struct {
    /* Bytes from the command's stdout. */
    void (*on_output)(void *context, Span bytes);
    void (*on_mark)(void *context);
    /* Once: its stdout has ended, or the machine has gone. */
    void (*on_end)(void *context);
    /* Once, and then nothing more: the guest broke the framing. */
    void (*on_fault)(void *context, const Error *fault);
} GuestEvents;

/* Takes over `fd`. `events` must outlive the guest. */
Guest *guest_new(uv_loop_t *loop, int fd, const GuestEvents *events, void *context);
/* Takes NULL. Not from within an event. */
void guest_free(Guest *guest);

/* Sends `bytes` and then `suffix` to the command's stdin, unless that has been ended. */
void guest_write(Guest *guest, Span bytes, Span suffix);
/* Ends the command's stdin, if that has not been done. */
void guest_end_input(Guest *guest);
size_t guest_backlog(const Guest *guest);
void guest_pause(Guest *guest, bool paused);
