/* fourwalls-fetch: PID 1 of the package jail. It starts a tool and is its proxy. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/path.h"
#include "base/sys.h"
#include "jail/part.h"
#include "package/confine.h"
#include "package/proxy.h"
#include "wire/dialer.h"

enum {
    PROXY_PORT = 3128 /* that of FETCH_PROXY_URL; in the jail's own network, every port is free */
};

static int write_scratch(const char *name, const char *content, Error *err)
{
    AUTO_FREE char *path = path_join(FETCH_SCRATCH, name);
    AUTO_FREE char *folder = path_parent(path);
    (void)folder_make(AT_FDCWD, folder, 0700);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : write_all(fd, content, strlen(content));
    return r < 0 ? error_sys(err, r, "cannot write %s in the package jail", path) : 0;
}

static int listen_on_loopback(Error *err)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(PROXY_PORT),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return error_sys(err, -errno, "cannot listen in the package jail");
    return MOVE_FD(fd);
}

/* Returns only if it fails. */
static int become_tool(const FetchSetup *setup, const Jail *jail, Error *err)
{
    umask(022);
    if (dup2(STDOUT_FILENO, STDERR_FILENO) < 0 || close_range(STDERR_FILENO + 1, ~0U, 0) < 0 ||
        chdir(FETCH_PROJECT) < 0)
        return error_sys(err, -errno, "cannot set up the package tool's process");
    int r = jail_tighten(jail, err);
    if (r < 0)
        return r;
    execve(setup->argv.items[0], setup->argv.items, setup->env.items ?: (char *[]){NULL});
    return error_sys(err, -errno, "cannot start %s", setup->argv.items[0]);
}

static void on_tool_exit(uv_poll_t *watch, int status, int events)
{
    (void)watch;
    (void)status;
    (void)events;
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED) < 0)
        _exit(STATUS_SANDBOX);
    _exit(info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status);
}

/* Returns only if it fails. */
static int become_proxy(uv_loop_t *loop, int listen_fd, pid_t tool, Error *err)
{
    int pidfd = sys_pidfd_open(tool);
    if (pidfd < 0)
        return error_sys(err, pidfd, "cannot watch the package tool");
    AUTO(jail_free) Jail jail = {0};
    fetch_confine_proxy(&jail);
    int r = jail_tighten(&jail, err);
    if (r < 0)
        return r;

    uv_poll_t watch;
    uv_poll_init(loop, &watch, pidfd);
    uv_poll_start(&watch, UV_READABLE, on_tool_exit);
    proxy_start(loop, listen_fd, FD_DIAL);
    uv_run(loop, UV_RUN_DEFAULT);
    return error_set(err, -EIO, "the package jail's proxy stopped");
}

static int run(const FetchSetup *setup, Error *err)
{
    uv_loop_t loop;
    int r = uv_loop_init(&loop);
    if (r < 0)
        return error_sys(err, r, "cannot make an event loop");
    /* Both now, while the host's paths can still be looked at. */
    AUTO(jail_free) Jail jail = {0};
    AUTO(jail_free) Jail tool_jail = {0};
    fetch_confine(setup, &jail);
    fetch_confine_tool(setup, &tool_jail);

    r = jail_enter(&jail, err);
    for (size_t i = 0; r == 0 && i < setup->files.count; i += 2)
        r = write_scratch(setup->files.items[i], setup->files.items[i + 1], err);
    int listen_fd = r < 0 ? r : listen_on_loopback(err);
    if (listen_fd < 0)
        return listen_fd;

    pid_t tool = fork();
    if (tool < 0)
        return error_sys(err, -errno, "cannot start the package tool");
    return tool == 0 ? become_tool(setup, &tool_jail, err)
                     : become_proxy(&loop, listen_fd, tool, err);
}

int main(void)
{
    Error err;
    Buf message = {0};
    if (part_receive_setup(FETCH_SETUP, FETCH_MAX_SETUP_BYTES, &message, &err) < 0)
        child_fail(&err);
    close(FD_MONITOR);
    Reader reader = reader_of(buf_span(&message));
    FetchSetup setup = {0};
    if (fetch_setup_read(&reader, &setup) < 0)
        error_record(&err, -EBADMSG, "the package jail got a malformed setup");
    else
        (void)run(&setup, &err);
    child_fail(&err);
}
