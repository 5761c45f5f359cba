#include "base/timer.h"

#include "base/alloc.h"

struct Timer {
    uv_timer_t handle;
    void (*on_time)(void *context);
    void *context;
};

Timer *timer_new(uv_loop_t *loop, void (*on_time)(void *context), void *context)
{
    Timer *timer = NEW(Timer);
    *timer = (Timer){.on_time = on_time, .context = context};
    uv_timer_init(loop, &timer->handle);
    timer->handle.data = timer;
    return timer;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void timer_free(Timer *timer)
{
    if (timer)
        uv_close((uv_handle_t *)&timer->handle, on_closed);
}

static void on_expiry(uv_timer_t *handle)
{
    Timer *timer = handle->data;
    timer->on_time(timer->context);
}

void timer_start(Timer *timer, uint64_t delay_ms)
{
    uv_update_time(timer->handle.loop);
    uv_timer_start(&timer->handle, on_expiry, delay_ms, 0);
}

void timer_stop(Timer *timer)
{
    uv_timer_stop(&timer->handle);
}
