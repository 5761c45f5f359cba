/* The gate's end of one machine's stdio stream. A guest that breaks its framing ends the process.
 */
#pragma once
#include <uv.h>

#include "base/buf.h"

typedef struct Guest Guest;

typedef struct {
    /* Bytes from the command's stdout. */
    void (*on_output)(void *context, Span bytes);
    /* Once: its stdout has ended, or the machine has gone. */
    void (*on_end)(void *context);
} GuestEvents;

/* Takes over `fd`. `events` must outlive the guest. */
Guest *guest_new(uv_loop_t *loop, int fd, const GuestEvents *events, void *context);

/* Sends `bytes` and then `suffix` to the command's stdin, unless that has been ended. */
void guest_write(Guest *guest, Span bytes, Span suffix);
/* Ends the command's stdin, if that has not been done. */
void guest_end_input(Guest *guest);
size_t guest_backlog(const Guest *guest);
void guest_pause(Guest *guest, bool paused);
