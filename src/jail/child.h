/*
 * Starting and ending jailed children.
 *
 * Each child is PID 1 of its own namespace, in a user namespace that maps only our own ids, and
 * gets SIGKILL when the thread that started it dies. So it and all its descendants go with us,
 * whatever kills us.
 */
#pragma once
#include <sys/resource.h>
#include <sys/types.h>

#include "jail/jail.h"

enum {
    CHILD_MAX_FDS = 24
};

typedef struct {
    const char *program;
    char *const *argv; /* NULL for the program's name alone */
    char *const *env;  /* NULL for none */
    /* fds[i] becomes its descriptor i, and -1 becomes /dev/null. It gets no others. */
    int fds[CHILD_MAX_FDS];
    size_t fd_count; /* at least 3 */
    /* Entered before exec. NULL for our own programs, which enter theirs first thing. */
    const Jail *jail;
} ChildSpec;

typedef struct {
    pid_t pid; /* 0 if there is none */
    int pidfd; /* readable once it has exited */
} Child;

/* Returns once the program has been executed. The caller keeps its own copies of the fds. */
int child_spawn(const ChildSpec *spec, Child *ret_child, Error *err);
/* Sends SIGKILL, if there is a child. */
void child_kill(const Child *child);
/*
 * Waits for the child, forgets it, and returns its status as a shell would: the exit code, or 128
 * plus the signal. `ret_usage` may be NULL.
 */
int child_wait(Child *child, struct rusage *ret_usage);
/* Kills and waits, if there is a child. Fits AUTO(). */
void child_end(Child *child);
/*
 * The end of one of our own programs that cannot go on: leaves `err` on stderr in the form that
 * child_read_failure() knows, and exits.
 */
_Noreturn void child_fail(const Error *err);
/* Finds what child_fail() left in a child's stderr. Its text is as untrusted as the child. */
bool child_read_failure(Span output, Error *ret_error);
