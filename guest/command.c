/* Starting the user's command. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "agent.h"
#include "base/file.h"

enum {
    MAX_OPEN_FILES = 65536
};

static void execute(const GuestLaunch *launch, const int stdio[3], Error *err)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    setsid();
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_OPEN_FILES, MAX_OPEN_FILES});
    for (int fd = 0; fd < 3; fd++)
        dup2(stdio[fd], fd);

    /* Outside the grants the folder exists only in the throwaway layer, and is empty. */
    int r = folder_make(AT_FDCWD, launch->cwd, 0755);
    if (r < 0 || chdir(launch->cwd) < 0) {
        (void)error_sys(err, r < 0 ? r : -errno, "cannot start in the folder %s", launch->cwd);
        error_advise(err, "Name another with --cwd.");
        return;
    }

    environ = launch->env.items;
    execvp(launch->argv.items[0], launch->argv.items);
    r = error_sys(err, -errno, "cannot run %s in the sandbox", launch->argv.items[0]);
    err->status = r == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (r == -ENOENT)
        error_advise(err, "Grant the folder of the program, or of its interpreter, with --read.");
}

int command_start(const GuestLaunch *launch, Command *ret_command, Error *err)
{
    int in[2];
    int out[2];
    int errors[2];
    int failure[2];
    if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0 ||
        pipe2(failure, O_CLOEXEC) < 0)
        return error_sys(err, -errno, "the guest cannot make pipes");
    pid_t pid = fork();
    if (pid < 0)
        return error_sys(err, -errno, "the guest cannot start a process");
    if (pid == 0) {
        execute(launch, (int[]){in[0], out[1], errors[1]}, err);
        (void)write_all(failure[1], err, sizeof(*err));
        _exit(err->status);
    }
    close(in[0]);
    close(out[1]);
    close(errors[1]);
    close(failure[1]);

    AUTO_CLOSE int failure_fd = failure[0];
    if (read_exact(failure_fd, err, sizeof(*err)) == 0)
        return err->code;
    *ret_command = (Command){pid, in[1], out[0], errors[0]};
    return 0;
}
