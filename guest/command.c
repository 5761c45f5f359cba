/* Starting the user's command. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "agent.h"
#include "base/alloc.h"
#include "base/file.h"

enum {
    MAX_OPEN_FILES = 65536
};

/*
 * An image is unpacked without privilege, so all of its files show as root's, also those that were
 * the user's. The user therefore keeps an owner's rights to files, and low ports as under Docker.
 * Nothing is lost by that: the host enforces every rule.
 */
static int keep_file_rights(void)
{
    static const int KEPT[] = {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_NET_BIND_SERVICE};
    uint32_t set = 0;
    for (size_t i = 0; i < COUNT_OF(KEPT); i++)
        set |= 1U << KEPT[i];
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {{set, set, set}};
    if (syscall(SYS_capset, &header, data) < 0)
        return -errno;
    for (size_t i = 0; i < COUNT_OF(KEPT); i++)
        if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, KEPT[i], 0, 0) < 0)
            return -errno;
    return 0;
}

static int become_user(const GuestLaunch *launch)
{
    AUTO_FREE gid_t *groups = xcalloc(launch->groups.count + 1, sizeof(gid_t));
    for (size_t i = 0; i < launch->groups.count; i++)
        groups[i] = (gid_t)strtoul(launch->groups.items[i], NULL, 10);
    if (setgroups(launch->groups.count, groups) < 0 || setgid(launch->gid) < 0)
        return -errno;
    if (launch->uid == 0)
        return 0;
    /* With this bit access() counts those rights too, and so agrees with open(). */
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0 || setuid(launch->uid) < 0)
        return -errno;
    return keep_file_rights();
}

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

    r = launch->is_image ? become_user(launch) : 0;
    if (r < 0) {
        (void)error_sys(err, r, "cannot become user %u in the sandbox", launch->uid);
        error_advise(err, "Name another with --user.");
        return;
    }

    environ = launch->env.items;
    execvp(launch->argv.items[0], launch->argv.items);
    r = error_sys(err, -errno, "cannot run %s in the sandbox", launch->argv.items[0]);
    err->status = r == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (r == -ENOENT && launch->is_image)
        error_advise(err, "The image lacks it or its interpreter. Name another with --entrypoint.");
    else if (r == -ENOENT)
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
