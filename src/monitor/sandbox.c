#include "monitor/sandbox.h"

#include <errno.h>
#include <time.h>

#include "base/alloc.h"
#include "base/sys.h"
#include "base/timer.h"
#include "machine/machine.h"

enum {
    /* From spawn to exec of the command: seconds when idle, but emulation on a busy host is slow.
     */
    START_LIMIT_MS = 300 * 1000
};

typedef enum {
    PHASE_BOOTING,
    PHASE_LAUNCHING,
    PHASE_RUNNING,
    PHASE_EXITED,
} Phase;

struct Sandbox {
    Commons *commons;
    const Plan *plan;
    const SandboxEvents *events;
    void *context;
    Phase phase;
    Worker *files;
    Machine *machine;
    Channel *control;
    Timer *deadline;
};

static void on_failure(void *context, const Error *cause)
{
    Sandbox *sandbox = context;
    sandbox->events->on_failure(sandbox->context, cause);
}

static void on_deadline(void *context)
{
    Error cause;
    error_record(&cause, -ETIMEDOUT, "the machine did not start within %d s",
                 START_LIMIT_MS / 1000);
    error_advise(&cause, "Check the host's load and any --kernel, and run: fourwalls doctor");
    on_failure(context, &cause);
}

static void put_time(Buf *out)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    put_u64(out, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
}

static int take_booted(Sandbox *sandbox, Reader *payload)
{
    if (reader_finish(payload) < 0)
        return -EBADMSG;
    AUTO_BUF Buf wake = {0};
    sys_random(buf_reserve(&wake, CONTROL_SEED_BYTES), CONTROL_SEED_BYTES);
    buf_commit(&wake, CONTROL_SEED_BYTES);
    put_time(&wake);
    channel_send(sandbox->control, CONTROL_WAKE, buf_span(&wake));
    channel_send(sandbox->control, CONTROL_LAUNCH, buf_span(&sandbox->plan->guest_launch));
    sandbox->phase = PHASE_LAUNCHING;
    return 0;
}

static int take_started(Sandbox *sandbox, Reader *payload)
{
    if (reader_finish(payload) < 0)
        return -EBADMSG;
    sandbox->phase = PHASE_RUNNING;
    timer_stop(sandbox->deadline);
    sandbox->events->on_started(sandbox->context);
    return 0;
}

static int take_failed(Sandbox *sandbox, Reader *payload)
{
    Error cause;
    reader_error(payload, &cause);
    if (reader_finish(payload) < 0)
        return -EBADMSG;
    sandbox->phase = PHASE_EXITED;
    on_failure(sandbox, &cause);
    return 0;
}

static int take_stderr(Sandbox *sandbox, Reader *payload)
{
    console_write_stderr(sandbox->commons->console, payload->rest);
    if (console_is_full(sandbox->commons->console))
        stream_pause(channel_stream(sandbox->control), true);
    return 0;
}

static int take_exited(Sandbox *sandbox, Reader *payload)
{
    int status = (int)reader_below(payload, 256);
    bool out_of_memory = reader_below(payload, 2);
    if (reader_finish(payload) < 0)
        return -EBADMSG;
    sandbox->phase = PHASE_EXITED;
    sandbox->events->on_exited(sandbox->context, status, out_of_memory);
    return 0;
}

/* All that a guest may say, and when. Anything else ends the session. */
static const struct {
    Phase phase;
    ControlType type;
    int (*take)(Sandbox *sandbox, Reader *payload);
} FROM_GUEST[] = {
    {PHASE_BOOTING, CONTROL_BOOTED, take_booted},
    {PHASE_LAUNCHING, CONTROL_STARTED, take_started},
    {PHASE_LAUNCHING, CONTROL_FAILED, take_failed},
    {PHASE_RUNNING, CONTROL_STDERR, take_stderr},
    {PHASE_RUNNING, CONTROL_EXITED, take_exited},
};

static int on_control(void *context, uint32_t type, Reader *payload)
{
    Sandbox *sandbox = context;
    for (size_t i = 0; i < COUNT_OF(FROM_GUEST); i++)
        if (FROM_GUEST[i].phase == sandbox->phase && FROM_GUEST[i].type == type)
            return FROM_GUEST[i].take(sandbox, payload);
    return -EBADMSG;
}

static void on_control_close(void *context, int error)
{
    Sandbox *sandbox = context;
    /* The VMM's exit says more than its closed socket does. */
    if (error == 0) {
        machine_kill(sandbox->machine);
        return;
    }
    Error cause;
    (void)error_sys(&cause, error, "the guest broke the control protocol");
    on_failure(sandbox, &cause);
}

static int on_files_message(void *context, uint32_t type, Reader *payload)
{
    (void)context;
    return type == FILES_READY ? reader_finish(payload) : -EBADMSG;
}

static int start_parts(Sandbox *sandbox, int *host_fds, const MachineSpec *spec, Error *err)
{
    static const ChannelEvents CONTROL = {on_control, on_control_close, NULL};
    static const WorkerKind FILES = {
        .program = "fourwalls-files",
        .title = "the file broker",
        .reports = REPORT_BIT(REPORT_FILE) | REPORT_BIT(REPORT_NOTICE),
        .on_message = on_files_message,
        .on_failure = on_failure,
    };
    uv_loop_t *loop = sandbox->commons->loop;
    int r = machine_start(loop, spec, on_failure, sandbox, &sandbox->machine, err);
    if (r == 0)
        r = worker_start(sandbox->commons, &FILES, (WorkerFds){-1, -1, host_fds[PORT_FILES]},
                         sandbox, &sandbox->files, err);
    if (r < 0)
        return r;
    worker_send(sandbox->files, FILES_SETUP, buf_span(&sandbox->plan->files_setup), -1);
    sandbox->control = channel_new(loop, MOVE_FD(host_fds[PORT_CONTROL]), 0,
                                   CONTROL_MAX_TO_MONITOR_BYTES, &CONTROL, sandbox);
    sandbox->deadline = timer_new(loop, on_deadline, sandbox);
    timer_start(sandbox->deadline, START_LIMIT_MS);
    return 0;
}

int sandbox_start(Commons *commons, const Plan *plan, const SandboxEvents *events, void *context,
                  Sandbox **ret_sandbox, int *ret_stdio_fd, Error *err)
{
    Sandbox *sandbox = NEW(Sandbox);
    *sandbox = (Sandbox){.commons = commons, .plan = plan, .events = events, .context = context};
    MachineSpec spec = {
        .host = plan->host,
        .memory_bytes = plan->policy->memory_bytes,
        .cpus = plan->policy->cpus,
    };
    int host_fds[PORT_END];
    int r = 0;
    for (Port port = PORT_CONTROL; port < PORT_END; port++) {
        host_fds[port] = spec.port_fds[port] = -1;
        r = r ?: sys_socketpair(&host_fds[port], &spec.port_fds[port]);
    }
    r = r < 0 ? error_sys(err, r, "cannot make the machine's streams")
              : start_parts(sandbox, host_fds, &spec, err);
    if (r == 0) {
        *ret_stdio_fd = MOVE_FD(host_fds[PORT_STDIO]);
        *ret_sandbox = MOVE_PTR(sandbox);
    }
    for (Port port = PORT_CONTROL; port < PORT_END; port++) {
        close_fd(&host_fds[port]);
        close_fd(&spec.port_fds[port]);
    }
    sandbox_free(sandbox);
    return r;
}

void sandbox_terminate(Sandbox *sandbox)
{
    channel_send(sandbox->control, CONTROL_TERMINATE, (Span){0});
}

void sandbox_set_clock(Sandbox *sandbox)
{
    /* A guest that does not read gets no more: the times would only pile up and go stale. */
    if (sandbox->phase != PHASE_RUNNING || stream_backlog(channel_stream(sandbox->control)) > 0)
        return;
    AUTO_BUF Buf time = {0};
    put_time(&time);
    channel_send(sandbox->control, CONTROL_CLOCK, buf_span(&time));
}

void sandbox_resume_stderr(Sandbox *sandbox)
{
    stream_pause(channel_stream(sandbox->control), false);
}

void sandbox_free(Sandbox *sandbox)
{
    if (!sandbox)
        return;
    machine_kill(sandbox->machine);
    worker_free(sandbox->files);
    machine_free(sandbox->machine, &sandbox->commons->usage);
    channel_free(sandbox->control);
    timer_free(sandbox->deadline);
    free(sandbox);
}
