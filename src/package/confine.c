#include "package/confine.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define TOOL_CALLS \
    JAIL_BASIC_CALLS JAIL_LOOP_CALLS \
        "execve arch_prctl set_tid_address set_robust_list rseq prlimit64 getrusage sysinfo " \
        "uname " \
        "capget getuid geteuid getgid getegid getppid sched_getaffinity sched_getparam " \
        "sched_getscheduler clock_getres nanosleep time pkey_alloc pkey_mprotect " \
        "epoll_create1 eventfd2 pipe2 dup2 dup3 fcntl " \
        "open openat stat lstat statx access faccessat faccessat2 readlink readlinkat getdents64 " \
        "getcwd chdir umask lseek pread64 pwrite64 pwritev ftruncate fsync fdatasync " \
        "copy_file_range sendfile mkdir mkdirat rmdir unlink unlinkat rename renameat link " \
        "linkat " \
        "symlink symlinkat chmod fchmod fchmodat chown fchown lchown fchownat utimensat " \
        "connect shutdown getsockname getpeername getsockopt setsockopt recvfrom "
#define TOOL_RULES \
    JAIL_SEND_RULE, {"sendto", 3, MSG_FASTOPEN, 0}, JAIL_ALLOW_IF("socket", 0, AF_INET), \
        JAIL_ALLOW_IF("ioctl", 1, FIONBIO), JAIL_ALLOW_IF("ioctl", 1, FIOCLEX), \
    { \
        "clone", 0, CLONE_THREAD, CLONE_THREAD \
    }
#define PROXY_CALLS "accept4 waitid "
#define NAMESPACE_FLAGS \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
     CLONE_NEWNET)

static void add_mounts(const FetchSetup *setup, Jail *jail)
{
    /* Debian keeps parts of Node, npm and Python in /usr/share. */
    static const char *const SYSTEM[] = {
        "/usr/share",
        "/usr/local/share/ca-certificates",
        "/etc/ssl/certs",
        "/etc/pki/ca-trust/extracted",
        "/etc/ca-certificates/extracted",
    };
    jail_add_libraries(jail);
    for (size_t i = 0; i < COUNT_OF(SYSTEM); i++)
        jail_add_system(jail, JAIL_READ, SYSTEM[i]);
    /* First, because a toolchain may lie beneath /tmp. */
    jail_add(jail, JAIL_SCRATCH, NULL, FETCH_SCRATCH);

    STRLIST_FOREACH (path, &setup->runnable)
        jail_add_system(jail, JAIL_RUN, path);
    STRLIST_FOREACH (path, &setup->readable)
        jail_add_system(jail, JAIL_READ, path);
    jail_add(jail, JAIL_WRITE, setup->project, FETCH_PROJECT);
    jail_add(jail, JAIL_WRITE, setup->cache, FETCH_CACHE);
    jail_add_system(jail, JAIL_DEVICE, "/dev/null");
}

void fetch_confine(const FetchSetup *setup, Jail *jail)
{
    static const JailRule RULES[] = {TOOL_RULES, {"clone", 0, NAMESPACE_FLAGS, 0}, {0}};
    add_mounts(setup, jail);
    jail->scratch_bytes = 512 << 20;
    jail->loopback = true;
    jail->max_open_files = 8192;
    jail->max_memory_bytes = 8ULL << 30;
    jail->max_file_bytes = setup->max_file_bytes ?: 2ULL << 30;
    jail->calls = TOOL_CALLS PROXY_CALLS JAIL_TIGHTEN_CALLS "bind listen close_range pidfd_open";
    jail->rules = RULES;
}

void fetch_confine_tool(const FetchSetup *setup, Jail *jail)
{
    static const JailRule RULES[] = {TOOL_RULES, {0}};
    add_mounts(setup, jail);
    jail->calls = TOOL_CALLS;
    jail->rules = RULES;
}

void fetch_confine_proxy(Jail *jail)
{
    static const JailRule RULES[] = {JAIL_LOOP_RULES, {0}};
    jail->calls = JAIL_BASIC_CALLS JAIL_LOOP_CALLS PROXY_CALLS;
    jail->rules = RULES;
}
