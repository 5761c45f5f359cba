#include "machine/confine.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "base/alloc.h"
#include "base/path.h"
#include "machine/x86.h"

#define RUNNING_CALLS \
    JAIL_BASIC_CALLS "open openat access stat statx lseek pread64 fstatfs ftruncate dup " \
                     "dup2 dup3 pipe2 eventfd2 signalfd4 epoll_create1 epoll_ctl epoll_wait " \
                     "epoll_pwait recvmsg getsockname getpeername getsockopt shutdown " \
                     "set_robust_list rseq membarrier sched_getaffinity rt_sigtimedwait " \
                     "rt_sigpending nanosleep sysinfo uname getuid geteuid getgid getegid msync "

#define THREAD_FLAGS (CLONE_THREAD | CLONE_VM | CLONE_SIGHAND)
#define KVM_REQUESTS 0xae00

static const JailRule RULES[] = {
    JAIL_SEND_RULE,
    {"clone", 0, THREAD_FLAGS, THREAD_FLAGS},
    {"ioctl", 1, 0xff00, KVM_REQUESTS},
    JAIL_LOOP_RULES,
    JAIL_ALLOW_IF("fcntl", 1, F_GETFD),
    JAIL_ALLOW_IF("fcntl", 1, F_SETFD),
    JAIL_ALLOW_IF("fcntl", 1, F_DUPFD_CLOEXEC),
    JAIL_ALLOW_IF("prctl", 0, PR_SET_NAME),
    JAIL_ALLOW_IF("prctl", 0, PR_SET_TIMERSLACK),
    {"prlimit64", 2, UINT64_MAX, 0}, /* reading a limit, not setting it */
    {0},
};

/* Puts a QEMU that was built into a prefix of its own within reach of its libraries. */
static void add_prefix(const Host *host, Jail *jail)
{
    AUTO_FREE char *libraries = path_absolute(host->qemu, "../../lib");
    if (!path_beneath("/usr", libraries))
        jail_add_system(jail, JAIL_RUN, libraries);
}

void vmm_confine(const Host *host, Jail *jail)
{
    jail->calls = RUNNING_CALLS JAIL_TIGHTEN_CALLS "execve arch_prctl set_tid_address readlink";
    jail->rules = RULES;
    jail->max_open_files = 256;
    jail_add_libraries(jail);
    add_prefix(host, jail);
    jail_add(jail, JAIL_RUN, host->qemu, host->qemu);
    jail_add(jail, JAIL_RUN, host->qemu_filter, VMM_FILTER);
    jail_add(jail, JAIL_READ, host->kernel, VMM_KERNEL);
    jail_add(jail, JAIL_READ, host->initramfs, VMM_INITRAMFS);
    jail_add(jail, JAIL_READ, host->firmware, VMM_FILES "/" ARCH_FIRMWARE);
    jail_add(jail, JAIL_READ, host->boot_rom, VMM_FILES "/" ARCH_BOOT_ROM);
    jail_add(jail, JAIL_READ, host->linux_rom, VMM_FILES "/" ARCH_LINUX_ROM);
    if (host->tier == ISOLATION_KVM)
        jail_add(jail, JAIL_DEVICE, "/dev/kvm", "/dev/kvm");
}

void vmm_confine_loaded(Jail *jail)
{
    /* Where distributions keep the emulator, if they build it as a module. */
    static const char *const MODULES[] = {
        "/usr/lib/x86_64-linux-gnu/qemu/" ARCH_EMULATOR_MODULE,
        "/usr/lib64/qemu/" ARCH_EMULATOR_MODULE,
        "/usr/lib/qemu/" ARCH_EMULATOR_MODULE,
        "/usr/local/lib/qemu/" ARCH_EMULATOR_MODULE,
    };
    jail->calls = RUNNING_CALLS;
    jail->rules = RULES;
    for (size_t i = 0; i < COUNT_OF(MODULES); i++)
        if (access(MODULES[i], F_OK) == 0)
            jail_add(jail, JAIL_READ, NULL, MODULES[i]);
    if (access("/dev/kvm", F_OK) == 0)
        jail_add(jail, JAIL_DEVICE, NULL, "/dev/kvm");
    jail_add(jail, JAIL_READ, NULL, VMM_FILES);
}
