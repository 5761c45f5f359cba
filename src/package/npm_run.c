#include "package/npm_run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "base/file.h"
#include "base/sys.h"
#include "jail/part.h"
#include "package/fetch_setup.h"
#include "package/npm_log.h"

enum {
    TIME_LIMIT_MINUTES = 30,
    PROGRESS_INTERVAL_MS = 5000,
    MAX_FAILURE_BYTES = 64 * 1024,
};

typedef struct {
    Child dialer;
    Child fetch;
    int output_fd;
    int failure_fd; /* the stderr of both */
    NpmLog log;
} Run;

static void run_free(Run *run)
{
    child_end(&run->fetch);
    child_end(&run->dialer);
    close_fd(&run->output_fd);
    close_fd(&run->failure_fd);
    npm_log_free(&run->log);
}

static int make_pipe(int *ret_read_fd, int *ret_write_fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *ret_read_fd = ends[0];
    *ret_write_fd = ends[1];
    return 0;
}

static void put_setup(Buf *out, const NpmJob *job, char *const *arguments)
{
    AUTO_STRLIST StrList list = {0};
    strlist_add_all(&list, arguments);
    const FetchSetup setup = {
        .node = job->tools->real_node,
        .npm_folder = job->tools->npm_folder,
        .project = job->project,
        .cache = job->cache,
        .arguments = &list,
        .npmrc = buf_span(&job->config->npmrc),
        .ca = buf_span(&job->config->ca),
        .extra_ca = buf_span(&job->config->extra_ca),
    };
    put_fetch_setup(out, &setup);
}

static int start(const NpmJob *job, char *const *arguments, Run *run, Error *err)
{
    AUTO_CLOSE int output = -1;
    AUTO_CLOSE int failure = -1;
    AUTO_CLOSE int dialer_end = -1;
    AUTO_CLOSE int fetch_end = -1;
    int r = make_pipe(&run->output_fd, &output);
    if (r == 0)
        r = make_pipe(&run->failure_fd, &failure);
    if (r == 0)
        r = sys_socketpair(&dialer_end, &fetch_end);
    if (r < 0)
        return error_sys(err, r, "cannot start npm");

    AUTO_BUF Buf routes = {0};
    AUTO_BUF Buf setup = {0};
    put_dialer_setup(&routes, &job->config->registries);
    put_setup(&setup, job, arguments);
    const PartSpec dialer = {
        .name = "fourwalls-dialer",
        .setup_type = DIALER_SETUP,
        .setup = buf_span(&routes),
        .output_fd = -1,
        .error_fd = failure,
        .own_fd = dialer_end,
    };
    const PartSpec fetch = {
        .name = "fourwalls-fetch",
        .setup_type = FETCH_SETUP,
        .setup = buf_span(&setup),
        .output_fd = output,
        .error_fd = failure,
        .own_fd = fetch_end,
    };
    r = part_spawn(&dialer, &run->dialer, err);
    return r < 0 ? r : part_spawn(&fetch, &run->fetch, err);
}

/* Reads npm's log until the jail has ended, or a dependency is named that we would refuse. */
static int follow(Run *run, Error *err)
{
    uint64_t start_ms = sys_now_us() / 1000;
    uint64_t shown_ms = start_ms;
    while (!run->log.foreign_name) {
        if (poll(&(struct pollfd){.fd = run->output_fd, .events = POLLIN}, 1, 1000) > 0) {
            char bytes[16 * 1024];
            ssize_t size = read(run->output_fd, bytes, sizeof(bytes));
            if (size <= 0)
                return 0;
            npm_log_add(&run->log, (Span){bytes, (size_t)size});
        }
        uint64_t now_ms = sys_now_us() / 1000;
        if (now_ms - start_ms > TIME_LIMIT_MINUTES * 60000ULL) {
            error_record(err, -ETIMEDOUT, "npm took more than %d minutes", TIME_LIMIT_MINUTES);
            return error_fix(err, -ETIMEDOUT, "Start again. What was downloaded is kept.");
        }
        if (now_ms - shown_ms >= PROGRESS_INTERVAL_MS) {
            notice("  still working, after %zu requests to the registry", run->log.requests);
            shown_ms = now_ms;
        }
    }
    child_kill(&run->fetch);
    return 0;
}

int npm_run(const NpmJob *job, char *const *arguments, Error *err)
{
    AUTO(run_free) Run run = {.output_fd = -1, .failure_fd = -1};
    int r = start(job, arguments, &run, err);
    if (r == 0)
        r = follow(&run, err);
    if (r < 0)
        return r;
    int status = child_wait(&run.fetch, NULL);
    child_end(&run.dialer);
    if (status == 0 && !npm_log_is_bad(&run.log))
        return 0;

    AUTO_BUF Buf failure = {0};
    (void)read_all(run.failure_fd, MAX_FAILURE_BYTES, &failure);
    if (!run.log.foreign_name && child_read_failure(buf_span(&failure), err))
        return -EIO;
    return npm_log_explain(&run.log, job->spec, status, err);
}
