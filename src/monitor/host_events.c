#include "monitor/host_events.h"

#include <errno.h>
#include <signal.h>
#include <sys/timerfd.h>

#include "base/alloc.h"

enum {
    DRIFT_PERIOD_S = 60
};

static const int SIGNALS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

struct HostEvents {
    uv_signal_t signals[COUNT_OF(SIGNALS)];
    uv_poll_t clock;
    int clock_fd;
    int open_handles;
    void (*on_signal)(void *context, int number);
    void (*on_clock)(void *context);
    void *context;
};

static void on_signal_seen(uv_signal_t *handle, int number)
{
    HostEvents *events = handle->data;
    events->on_signal(events->context, number);
}

/* The kernel cancels such a timer whenever the wall clock jumps, which includes waking up. */
static void arm_clock(const HostEvents *events)
{
    const struct itimerspec next = {.it_value.tv_sec = time(NULL) + DRIFT_PERIOD_S};
    timerfd_settime(events->clock_fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &next, NULL);
}

static void on_clock_seen(uv_poll_t *handle, int status, int ready)
{
    (void)status;
    (void)ready;
    HostEvents *events = handle->data;
    uint64_t expiries;
    if (read(events->clock_fd, &expiries, sizeof(expiries)) < 0 && errno != ECANCELED)
        return;
    arm_clock(events);
    events->on_clock(events->context);
}

HostEvents *host_events_new(uv_loop_t *loop, void (*on_signal)(void *context, int number),
                            void (*on_clock)(void *context), void *context)
{
    HostEvents *events = NEW(HostEvents);
    *events = (HostEvents){.on_signal = on_signal, .on_clock = on_clock, .context = context};
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        uv_signal_init(loop, &events->signals[i]);
        events->signals[i].data = events;
        events->open_handles++;
        /* As under nohup. */
        struct sigaction before;
        if (SIGNALS[i] != SIGHUP || sigaction(SIGHUP, NULL, &before) < 0 ||
            before.sa_handler != SIG_IGN)
            uv_signal_start(&events->signals[i], on_signal_seen, SIGNALS[i]);
    }

    events->clock_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (events->clock_fd >= 0) {
        arm_clock(events);
        uv_poll_init(loop, &events->clock, events->clock_fd);
        events->clock.data = events;
        events->open_handles++;
        uv_poll_start(&events->clock, UV_READABLE, on_clock_seen);
    }
    return events;
}

static void on_closed(uv_handle_t *handle)
{
    HostEvents *events = handle->data;
    if (--events->open_handles == 0)
        free(events);
}

void host_events_free(HostEvents *events)
{
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        uv_close((uv_handle_t *)&events->signals[i], on_closed);
    if (events->clock_fd >= 0)
        uv_close((uv_handle_t *)&events->clock, on_closed);
    close_fd(&events->clock_fd);
}
