/* A one-shot libuv timer that can be freed at any moment. */
#pragma once
#include <uv.h>

typedef struct Timer Timer;

Timer *timer_new(uv_loop_t *loop, void (*on_time)(void *context), void *context);
/* Takes NULL, and is safe inside the event. */
void timer_free(Timer *timer);
/* Replaces any earlier setting. */
void timer_start(Timer *timer, uint64_t delay_ms);
void timer_stop(Timer *timer);
