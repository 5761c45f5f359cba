/* The agent's loop: orders from the monitor, the command's stderr, and its end. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "agent.h"
#include "base/file.h"
#include "wire/frame.h"
#include "wire/report.h"

typedef struct {
    int ports[PORT_END];
    Buf orders;
    Command command;
    int exit_fd;     /* see park_open_exit_pipe() */
    int shortage_fd; /* see shortage_watch_start() */
} Agent;

static int control_fd = -1;

/* From any thread: a port takes a message of this size in one write. */
static void tell(ControlType type, Span payload)
{
    AUTO_BUF Buf frame = {0};
    frame_put(&frame, type, payload);
    port_write(control_fd, frame.data, frame.size);
}

static void warn(const Error *err)
{
    AUTO_BUF Buf text = {0};
    error_format(err, &text);
    tell(CONTROL_STDERR, buf_span(&text));
}

static void tell_of_data(Span report)
{
    tell(CONTROL_DATA, report);
}

static void tell_of_shortage(Shortage shortage)
{
    uint32_t number = shortage;
    tell(CONTROL_SHORTAGE, (Span){(const char *)&number, sizeof(number)});
}

static int launch_command(Agent *agent, Reader *payload, Error *err)
{
    AUTO(guest_launch_free) GuestLaunch launch = {0};
    bool with_hooks = reader_u32(payload);
    if (guest_launch_read(payload, &launch) < 0)
        return error_set(err, -EBADMSG, "the guest agent is not of this version of fourwalls");
    int r = with_hooks ? park_load_hooks(err) : 0;
    AUTO_CLOSE int upper_fd = -1;
    if (r == 0)
        r = root_build(&launch, agent->ports[PORT_FILES], &upper_fd, err);
    if (r == 0)
        shortage_watch_prepare(upper_fd);
    if (r == 0 && launch.is_server)
        data_watch_start(MOVE_FD(upper_fd), strlist_get_variable(&launch.env, "HOME") ?: "/",
                         tell_of_data);
    if (r == 0 && with_hooks)
        r = park_install_hooks(&launch.env, err);
    /* Otherwise the runtime may have files to flush on its way out. */
    if (r == 0 && with_hooks && launch.read_only)
        agent->exit_fd = park_open_exit_pipe();
    const Error *why_offline = network_launch(&launch);
    if (r == 0)
        r = command_start(&launch, &agent->command, err);
    if (r < 0)
        return r;
    tell(CONTROL_STARTED, (Span){0});
    agent->shortage_fd = shortage_watch_start(agent->command.pid, tell_of_shortage);
    if (why_offline)
        warn(why_offline);
    return 0;
}

static void connect_command(const Agent *agent)
{
    stdio_relay_start(agent->ports[PORT_STDIO], agent->command.stdin_fd, agent->command.stdout_fd);
}

/* The kernel first: parked processes take their new seeds from it. */
static int wake(Reader *payload, Error *err)
{
    int r = renew_randomness(reader_raw(payload, CONTROL_SEED_BYTES), err);
    if (r < 0)
        return r;
    renew_clock(reader_u64(payload));
    data_watch_note_loaded();
    park_end();
    tell(CONTROL_AWAKE, (Span){0});
    return 0;
}

static void on_parked(ParkOutcome outcome)
{
    uint32_t number = outcome;
    tell(CONTROL_PARKED, (Span){(const char *)&number, sizeof(number)});
}

static int obey(Agent *agent, uint32_t type, Reader *payload, Error *err)
{
    switch (type) {
    case CONTROL_WAKE:
        return wake(payload, err);
    case CONTROL_PARK:
        park_start(reader_u32(payload), on_parked);
        return 0;
    case CONTROL_CONNECT:
        connect_command(agent);
        return 0;
    case CONTROL_CLOCK:
        renew_clock(reader_u64(payload));
        return 0;
    case CONTROL_LAUNCH:
        return launch_command(agent, payload, err);
    case CONTROL_TERMINATE:
        /* It may not exit in the time that it has. */
        data_watch_before_end();
        if (agent->command.pid > 0)
            kill(agent->command.pid, SIGTERM);
        return 0;
    default:
        return error_set(err, -EBADMSG, "the guest agent got an unknown order");
    }
}

static void read_orders(Agent *agent)
{
    port_read(agent->ports[PORT_CONTROL], &agent->orders);
    uint32_t type;
    Span payload;
    while (frame_peek(buf_span(&agent->orders), CONTROL_MAX_TO_AGENT_BYTES, &type, &payload) > 0) {
        Reader reader = reader_of(payload);
        Error err;
        if (obey(agent, type, &reader, &err) < 0) {
            AUTO_BUF Buf failure = {0};
            put_error(&failure, &err);
            tell(CONTROL_FAILED, buf_span(&failure));
        }
        buf_consume(&agent->orders, sizeof(FrameHeader) + payload.size);
    }
}

static void relay_stderr(Agent *agent)
{
    char bytes[CONTROL_MAX_TO_MONITOR_BYTES];
    ssize_t n = read(agent->command.stderr_fd, bytes, sizeof(bytes));
    if (n <= 0) {
        close_fd(&agent->command.stderr_fd);
        return;
    }
    tell(CONTROL_STDERR, (Span){bytes, (size_t)n});
    shortage_see_stderr((Span){bytes, (size_t)n});
}

static void finish(Agent *agent, int status, int signal_for_the_rest)
{
    /* So that nothing writes on while the pipes are emptied. */
    kill(-1, signal_for_the_rest);
    agent->command.pid = 0;
    close_fd(&agent->exit_fd);
    /* Only what is there: whatever the command left behind may hold its pipes open. */
    while (poll(&(struct pollfd){.fd = agent->command.stderr_fd, .events = POLLIN}, 1, 0) > 0)
        relay_stderr(agent);
    connect_command(agent);
    net_relay_finish();
    data_watch_before_end();
    stdio_relay_finish();

    AUTO_BUF Buf payload = {0};
    put_u32(&payload, (uint32_t)status);
    put_u32(&payload, shortage_explains(status));
    tell(CONTROL_EXITED, buf_span(&payload));
}

static void reap(Agent *agent, int signal_fd)
{
    struct signalfd_siginfo signal_info;
    if (read(signal_fd, &signal_info, sizeof(signal_info)) < 0)
        return;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != agent->command.pid)
            continue;
        finish(agent, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), SIGKILL);
    }
}

int main(void)
{
    Agent agent = {.command.stderr_fd = -1, .exit_fd = -1, .shortage_fd = -1};
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    signal(SIGPIPE, SIG_IGN);
    int signal_fd = signalfd(-1, &children, SFD_CLOEXEC);

    Error err;
    if (getpid() != 1)
        return STATUS_USAGE;
    if (boot_machine(agent.ports, &err) < 0) {
        /* No port yet: this goes to the console, whose end the monitor shows. */
        error_print(&err);
        return reboot(RB_AUTOBOOT);
    }
    network_start(agent.ports[PORT_NET]);
    control_fd = agent.ports[PORT_CONTROL];
    tell(CONTROL_BOOTED, (Span){0});

    for (;;) {
        struct pollfd ready[] = {
            {.fd = agent.ports[PORT_CONTROL], .events = POLLIN},
            {.fd = agent.command.stderr_fd, .events = POLLIN},
            {.fd = signal_fd, .events = POLLIN},
            {.fd = agent.exit_fd, .events = POLLIN},
            {.fd = agent.shortage_fd, .events = POLLIN},
        };
        if (poll(ready, COUNT_OF(ready), -1) < 0)
            continue;
        if (ready[0].revents)
            read_orders(&agent);
        if (ready[1].revents && agent.command.stderr_fd >= 0)
            relay_stderr(&agent);
        if (ready[4].revents)
            shortage_look();
        if (ready[2].revents)
            reap(&agent, signal_fd);
        pid_t leaving;
        if (ready[3].revents && read(agent.exit_fd, &leaving, sizeof(leaving)) == sizeof(leaving) &&
            leaving == agent.command.pid)
            finish(&agent, 0, SIGSTOP);
    }
}
