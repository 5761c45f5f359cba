/* What happens to a session from outside: signals, and changes of the host's clock. */
#pragma once
#include <uv.h>

typedef struct HostEvents HostEvents;

/* `on_clock` comes when the host has slept or its clock was set, and once a minute for drift. */
HostEvents *host_events_new(uv_loop_t *loop, void (*on_signal)(void *context, int number),
                            void (*on_clock)(void *context), void *context);
void host_events_free(HostEvents *events);
