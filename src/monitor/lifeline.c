#include "monitor/lifeline.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/sys.h"

enum {
    PATIENCE_US = 700 * 1000
};

/* Not the parent-death signal: that follows the thread that started us, which may just end. */
static struct pollfd watched[2];

/* It takes no lock, so child_spawn() can copy the process while this thread runs. */
static void *watch(void *unused)
{
    while (poll(watched, COUNT_OF(watched), -1) < 0 && errno == EINTR)
        ;
    kill(getpid(), SIGHUP);
    /* The monitor may be busy writing a large snapshot. Its children die with it. */
    usleep(PATIENCE_US);
    _exit(128 + SIGHUP);
    return unused;
}

void lifeline_start(void)
{
    watched[0] = (struct pollfd){.fd = sys_pidfd_open(getppid()), .events = POLLIN};
    watched[1] = (struct pollfd){.fd = STDOUT_FILENO};
    signal(SIGHUP, SIG_DFL);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, watch, NULL) == 0)
        pthread_detach(thread);
    sigdelset(&before, SIGHUP);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
