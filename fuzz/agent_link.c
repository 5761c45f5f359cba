/*
 * What a guest says on its control stream. The first byte picks where the machine came from. Then
 * come steps: a byte for the monitor's next order, a size, and that many bytes from the guest.
 */
#include "monitor/agent_link.h"
#include "base/file.h"
#include "base/sys.h"
#include "fuzz.h"

enum {
    MAX_STEPS = 64
};

/* What the guest has been asked and has yet to answer. */
typedef struct {
    AgentLink *link;
    bool owes_boot;
    bool owes_wake;
    bool owes_start;
    bool owes_park;
    bool has_command;
    bool exited;
} Monitor;

static void on_booted(void *context)
{
    Monitor *monitor = context;
    REQUIRE(MOVE_VALUE(monitor->owes_boot, false) && !monitor->exited);
}

static void on_awake(void *context)
{
    Monitor *monitor = context;
    REQUIRE(MOVE_VALUE(monitor->owes_wake, false) && !monitor->exited);
}

static void on_started(void *context)
{
    Monitor *monitor = context;
    REQUIRE(MOVE_VALUE(monitor->owes_start, false) && !monitor->exited);
    monitor->has_command = true;
}

static void on_parked(void *context, ParkOutcome outcome)
{
    REQUIRE(outcome < PARK_OUTCOME_COUNT);
    Monitor *monitor = context;
    REQUIRE(MOVE_VALUE(monitor->owes_park, false) && !monitor->exited);
}

static void on_stderr(void *context, Span bytes)
{
    const Monitor *monitor = context;
    REQUIRE(monitor->has_command && !monitor->exited && bytes.size <= CONTROL_MAX_TO_MONITOR_BYTES);
}

static void on_exited(void *context, int status, bool out_of_memory)
{
    (void)out_of_memory;
    Monitor *monitor = context;
    REQUIRE(monitor->has_command && !MOVE_VALUE(monitor->exited, true));
    REQUIRE(status >= 0 && status < 256);
}

static void on_shortage(void *context, Shortage shortage)
{
    const Monitor *monitor = context;
    REQUIRE(monitor->has_command && !monitor->exited && shortage < SHORTAGE_COUNT);
}

static void on_failure(void *context, const Error *cause)
{
    Monitor *monitor = context;
    REQUIRE(monitor->link && cause->code < 0 && cause->status != 0);
    agent_link_free(MOVE_PTR(monitor->link));
}

static void give_order(Monitor *monitor, uint8_t choice)
{
    switch (choice % 8) {
    case 1:
        monitor->owes_wake = true;
        agent_wake(monitor->link);
        break;
    case 2:
        monitor->owes_start = true;
        agent_launch(monitor->link, false, span_of(""));
        break;
    case 3:
        monitor->owes_park = true;
        agent_park(monitor->link, 0);
        break;
    case 4:
        REQUIRE(!agent_terminate(monitor->link) || monitor->has_command);
        break;
    default:
        agent_link_pause(monitor->link, choice % 8 == 5);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const AgentEvents EVENTS = {on_booted, on_awake,  on_started, on_parked,
                                       on_stderr, on_exited, on_failure, on_shortage};
    if (size == 0)
        return 0;
    AgentOrigin origin = data[0] % (AGENT_RESTORED_WITH_COMMAND + 1);
    Monitor monitor = {
        .owes_boot = origin == AGENT_BOOTING,
        .has_command = origin == AGENT_RESTORED_WITH_COMMAND,
    };
    uv_loop_t *loop = uv_default_loop();
    int fd;
    AUTO_CLOSE int guest_fd = -1;
    REQUIRE(sys_socketpair(&fd, &guest_fd) == 0);
    monitor.link = agent_link_new(loop, fd, origin, &EVENTS, &monitor);

    for (size_t at = 1, steps = 0; monitor.link && at + 2 <= size && steps < MAX_STEPS; steps++) {
        give_order(&monitor, data[at]);
        size_t count = data[at + 1] < size - at - 2 ? data[at + 1] : size - at - 2;
        REQUIRE(write_all(guest_fd, data + at + 2, count) == 0);
        uv_run(loop, UV_RUN_NOWAIT);
        at += 2 + count;
    }
    agent_link_free(monitor.link);
    uv_run(loop, UV_RUN_DEFAULT);
    return 0;
}
