#include "wasm/confine.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "base/alloc.h"
#include "base/path.h"

#define THREAD_FLAGS (CLONE_THREAD | CLONE_VM | CLONE_SIGHAND)

static const JailRule RULES[] = {
    {"clone", 0, THREAD_FLAGS, THREAD_FLAGS},
    /* The event loop of both runtimes hears of signals through a pair. */
    JAIL_ALLOW_IF("socketpair", 0, AF_UNIX),
    JAIL_ALLOW_IF("ioctl", 1, FIONBIO),
    JAIL_ALLOW_IF("fcntl", 1, F_GETFL),
    JAIL_ALLOW_IF("fcntl", 1, F_SETFL),
    JAIL_ALLOW_IF("fcntl", 1, F_GETFD),
    JAIL_ALLOW_IF("fcntl", 1, F_SETFD),
    JAIL_ALLOW_IF("fcntl", 1, F_DUPFD_CLOEXEC),
    JAIL_ALLOW_IF("prctl", 0, PR_SET_NAME),
    {"prlimit64", 2, UINT64_MAX, 0}, /* reading a limit, not setting it */
    {0},
};

void wasm_confine_needs(const WasmRuntime *runtime, unsigned cpus, FilesSetup *files, StrList *env)
{
    files_setup_add(files, SHARE_SYSTEM, runtime->program, runtime->program);
    AUTO_FREE char *spelled = runtime->prefix ? path_join(runtime->prefix, "lib") : NULL;
    AUTO_FREE char *libraries = spelled ? realpath(spelled, NULL) : NULL;
    if (libraries) {
        files_setup_add(files, SHARE_SYSTEM, libraries, WASM_FOLDER "/lib");
        /* Without /proc the loader cannot tell where the program lies. */
        strlist_add(env, "LD_LIBRARY_PATH=" WASM_FOLDER "/lib");
    }
    strlist_add(env, "HOME=" WASM_FOLDER);
    strlist_add(env, "WASMER_DIR=" WASM_FOLDER);
    /* Otherwise a thread for each of the host's processors, whose stacks count as memory. */
    strlist_take(env, xasprintf("TOKIO_WORKER_THREADS=%u", cpus));
    strlist_take(env, xasprintf("RAYON_NUM_THREADS=%u", cpus));
}

void wasm_confine(const FilesSetup *files, uint64_t memory_bytes, Jail *jail)
{
    jail->calls = JAIL_BASIC_CALLS
        "execve arch_prctl set_tid_address set_robust_list rseq membarrier sched_getaffinity "
        "open openat access stat statx lseek pread64 readlink getcwd eventfd2 epoll_create1 "
        "epoll_ctl epoll_wait epoll_pwait recvfrom clock_getres nanosleep uname";
    jail->rules = RULES;
    jail->max_memory_bytes = memory_bytes;
    jail_add_libraries(jail);
    for (size_t i = 0; i < files->share_count; i++)
        jail_add(jail, JAIL_RUN, files->shares[i].source, files->shares[i].target);
}
