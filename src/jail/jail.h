/*
 * The one jail. Describe it as a value; jail_enter() applies it.
 *
 * Our own programs call jail_enter() on themselves before they read an untrusted byte, so their
 * root needs no libraries. For another program, child_spawn() calls it before exec.
 */
#pragma once
#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"

typedef enum {
    JAIL_READ,    /* a host file or tree */
    JAIL_RUN,     /* the same, and its programs and libraries may run */
    JAIL_WRITE,   /* the same, writable; nothing in it runs */
    JAIL_DEVICE,  /* one device node */
    JAIL_SCRATCH, /* an empty folder in memory, of `scratch_bytes`; it has no source */
    JAIL_LINK,    /* a symbolic link to `source` */
} JailMountKind;

typedef struct {
    JailMountKind kind;
    char *source;
    char *target;
} JailMount;

/* Allows a system call when `(argument & mask) == value`. */
typedef struct {
    const char *name;
    unsigned argument;
    uint64_t mask;
    uint64_t value;
} JailRule;

/* For the usual case of a 32-bit argument that must have one value. */
#define JAIL_ALLOW_IF(name, argument, value) \
    { \
        name, argument, UINT32_MAX, value \
    }

/* System calls for a list's start: memory, time, signals to itself, and held descriptors. */
#define JAIL_BASIC_CALLS \
    "brk mmap munmap mremap mprotect madvise futex sched_yield getpid gettid getrandom " \
    "clock_gettime gettimeofday clock_nanosleep rt_sigaction rt_sigprocmask rt_sigreturn " \
    "sigaltstack restart_syscall tgkill exit exit_group read write readv writev close poll ppoll " \
    "fstat newfstatat "
/* MSG_FASTOPEN would connect a TCP socket that the process was given to any address. */
#define JAIL_SEND_RULE \
    { \
        "sendmsg", 2, MSG_FASTOPEN, 0 \
    }
/* What a libuv loop made before the jail and its Streams add, with JAIL_LOOP_RULES. */
#define JAIL_LOOP_CALLS "epoll_ctl epoll_wait epoll_pwait recvmsg "
#define JAIL_LOOP_RULES \
    JAIL_SEND_RULE, JAIL_ALLOW_IF("ioctl", 1, FIONBIO), JAIL_ALLOW_IF("fcntl", 1, F_GETFL), \
        JAIL_ALLOW_IF("fcntl", 1, F_SETFL)

typedef struct {
    JailMount *mounts; /* in order; the root holds nothing else */
    size_t mount_count;
    uint64_t scratch_bytes;

    bool host_network; /* only for the dialer */
    bool loopback;     /* brings up `lo` in the jail's own network */

    uint64_t max_open_files;   /* 0 for 64; capped by the host's hard limit */
    uint64_t max_memory_bytes; /* of private writable memory; 0 leaves it as it is */
    uint64_t max_file_bytes;   /* 0 leaves it as it is */

    const char *calls;     /* allowed system calls, between spaces; others fail with ENOSYS */
    const JailRule *rules; /* optional; ends with a NULL name */
} Jail;

/* Adds a mount. A source is absolute and has no links, so that none can be swapped in later. */
void jail_add(Jail *jail, JailMountKind kind, const char *source, const char *target);
/* Shows a system path at its own name, through any links, if the host has it. */
void jail_add_system(Jail *jail, JailMountKind kind, const char *path);
/* Adds what the dynamic loader needs to start a program. */
void jail_add_libraries(Jail *jail);
void jail_free(Jail *jail);

/*
 * Confines the calling process for good. It must be single-threaded and come from child_spawn().
 * After a failure it is partly confined and must exit.
 */
int jail_enter(const Jail *jail, Error *err);
/*
 * For a jailed process that has finished loading: from now on it can open only the targets of
 * `jail` and make only its calls, and both only as far as it could before. It needs the calls in
 * JAIL_TIGHTEN_CALLS.
 */
int jail_tighten(const Jail *jail, Error *err);
#define JAIL_TIGHTEN_CALLS \
    "openat landlock_create_ruleset landlock_add_rule landlock_restrict_self seccomp "
