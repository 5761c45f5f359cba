/*
 * Telling the monitor that memory or space has run out.
 *
 * Nothing here has a timer. The kernel's log wakes the agent for a kill, and space is looked at
 * before each piece of output, so that the monitor knows before the answer of a call that failed.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/vfs.h>

#include "agent.h"

enum {
    LOG_RECORD_BYTES = 8192,
    /* Small files may come and go between a write that failed and our look. */
    FULL_WITHIN_PARTS = 100,
};

static pthread_mutex_t looking = PTHREAD_MUTEX_INITIALIZER;
static struct {
    int log_fd;
    int layer_fd;
    int shared_fd;
    pid_t command;
    void (*tell)(Shortage shortage); /* NULL until the command runs */
    bool killed;
    bool heap_was_full;
} watch = {.log_fd = -1};

void shortage_watch_prepare(int upper_fd)
{
    watch.layer_fd = fcntl(upper_fd, F_DUPFD_CLOEXEC, 0);
    watch.shared_fd = open("/dev/shm", O_PATH | O_CLOEXEC);
    watch.log_fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    (void)lseek(watch.log_fd, 0, SEEK_END);
}

int shortage_watch_start(pid_t command, void (*tell)(Shortage shortage))
{
    watch.command = command;
    watch.tell = tell;
    return watch.log_fd;
}

/* The kernel writes this before its victim can exit, and so before any parent can answer. */
static void read_log(void)
{
    static const char KILL[] = "Out of memory: Killed process ";
    static char record[LOG_RECORD_BYTES];
    for (;;) {
        ssize_t n = read(watch.log_fd, record, sizeof(record) - 1);
        /* Older records were overwritten. */
        if (n < 0 && errno == EPIPE)
            continue;
        if (n <= 0)
            return;
        record[n] = '\0';
        const char *line = strstr(record, KILL);
        watch.killed |= line != NULL;
        /* The command's own end is told with its status. */
        if (line && strtol(line + strlen(KILL), NULL, 10) != watch.command)
            watch.tell(SHORTAGE_MEMORY);
    }
}

static bool is_full(int fd)
{
    struct statfs space;
    return fstatfs(fd, &space) == 0 && (space.f_bavail <= space.f_blocks / FULL_WITHIN_PARTS ||
                                        space.f_ffree <= space.f_files / FULL_WITHIN_PARTS);
}

void shortage_look(void)
{
    if (!watch.tell)
        return;
    pthread_mutex_lock(&looking);
    read_log();
    if (is_full(watch.layer_fd))
        watch.tell(SHORTAGE_DISK);
    if (is_full(watch.shared_fd))
        watch.tell(SHORTAGE_SHARED_MEMORY);
    pthread_mutex_unlock(&looking);
}

void shortage_see_stderr(Span bytes)
{
    /* Node sizes its heap by the machine's memory, and aborts before the kernel would kill it. */
    static const char WORDS[] = "JavaScript heap out of memory";
    watch.heap_was_full |= memmem(bytes.data, bytes.size, WORDS, strlen(WORDS)) != NULL;
    shortage_look();
}

bool shortage_explains(int status)
{
    shortage_look();
    pthread_mutex_lock(&looking);
    bool killed = watch.killed;
    pthread_mutex_unlock(&looking);
    /* V8 ends by one of these. Any other end may follow a child's abort by hours. */
    bool aborted = status == 128 + SIGABRT || status == 128 + SIGTRAP || status == 128 + SIGILL;
    return status == 128 + SIGKILL ? killed : aborted && watch.heap_was_full;
}
