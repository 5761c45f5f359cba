#include "python/helper_run.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/sha256.h"
#include "base/sys.h"
#include "base/text.h"
#include "package/fetch_run.h"
#include "package/system.h"
#include "package/toolchain.h"
#include "python/interpreters.h"
#include "unpack/unpack.h"

#define WORK ".work"
#define GUEST_TASK "/fourwalls-task"
#define GUEST_OUT "/fourwalls-out"

enum {
    MAX_RUNS = 500,
    KEPT_OUTPUT_BYTES = 1000,
};

static char *job_text(const HelperJob *job)
{
    const PythonCommand *command = job->command;
    json_t *requirements = json_array();
    for (size_t i = 0; i < command->requirement_count; i++) {
        const Requirement *one = &command->requirements[i];
        AUTO_FREE char *name = requirement_normal_name(one->name);
        json_array_append_new(requirements, json_pack("{ss ss ss?}", "name", name, "rest",
                                                      one->rest, "url", one->url));
    }
    json_t *indexes = json_array();
    STRLIST_FOREACH (address, &job->indexes->addresses)
        json_array_append_new(indexes, json_string(address));

    json_auto_t *all = json_pack("{so so sO*}", "requirements", requirements, "indexes", indexes,
                                 "packages", job->packages);
    json_object_set_new(all, "authorities", json_string(buf_span(&job->indexes->reach.ca).data));
    json_object_set_new(all, "newest", json_integer(job->shop->newest));
    json_object_set_new(all, "newest_only", json_boolean(job->newest_only));
    json_object_set_new(all, "prerelease", json_string(command->prerelease ?: ""));
    json_object_set_new(all, "wheels_only", json_boolean(command->wheels_only));
    json_object_set_new(all, "ignore_scripts", json_boolean(job->policy->ignore_scripts));
    json_object_set_new(all, "series", json_string(interpreter_series(job->python)));
    json_object_set_new(all, "guest_path", json_string(PACKAGE_GUEST_PATH));
    json_object_set_new(all, "guest_python", json_string(PYTHON_GUEST_LINK));
    return json_compact(all);
}

static bool keep_end(void *context, Span output)
{
    Buf *kept = context;
    buf_add_span(kept, output);
    if (kept->size > KEPT_OUTPUT_BYTES)
        buf_consume(kept, kept->size - KEPT_OUTPUT_BYTES);
    return true;
}

static int run_in_jail(const HelperJob *job, Error *err)
{
    /* -S: not even the host's own .pth files run. */
    static char *const ARGUMENTS[] = {"-S", "-s", "-B", (FETCH_SCRATCH "/main.py"), NULL};
    static char *const VARIABLES[] = {"PYTHONHASHSEED=0", "PYTHONUTF8=1", NULL};
    AUTO_STRLIST StrList argv = {0};
    AUTO_STRLIST StrList env = {0};
    AUTO_STRLIST StrList runnable = {0};
    AUTO_STRLIST StrList files = {0};
    AUTO_BUF Buf output = {0};
    AUTO_FREE char *libraries = path_absolute(job->python, "../../lib");
    strlist_add(&argv, job->python);
    strlist_add_all(&argv, ARGUMENTS);
    strlist_add_all(&env, VARIABLES);
    /* Without /proc, the loader cannot find libraries that are named relative to the program. */
    strlist_take(&env, xasprintf("LD_LIBRARY_PATH=%s", libraries));
    if (!path_beneath("/usr/lib", libraries) && !path_beneath("/usr/local/lib", libraries))
        strlist_add(&runnable, libraries);
    strlist_add(&runnable, job->python);
    strlist_add_all(&files, PYTHON_HELPER_FILES);
    strlist_add(&files, "job.json");
    strlist_take(&files, job_text(job));

    const FetchJob fetch = {
        .label = "Python",
        .argv = &argv,
        .env = &env,
        .runnable = &runnable,
        .files = &files,
        .project = job->shop->tree,
        .cache = job->shop->downloads,
        .routes = &job->indexes->reach.routes,
        .on_output = keep_end,
        .context = &output,
        .registry = "Python index",
        .blocked_fix = "If your index keeps its archives there, add: --install-allow ",
        .unreachable_fix = "Check your network, and the index and proxy in pip.conf or the PIP_ "
                           "and UV_ variables. Only a server's first start needs them.",
    };
    int status = fetch_run(&fetch, err);
    if (status <= 0)
        return status;
    return error_set(err, -ENOEXEC, "%s ended with status %d in the package jail: %s", job->python,
                     status, buf_span(&output).data);
}

static int read_answer(const HelperJob *job, json_t **ret_answer, Error *err)
{
    AUTO_BUF Buf text = {0};
    AUTO_CLOSE int fd = sys_open_canonical(job->shop->tree, O_PATH | O_DIRECTORY);
    int r = fd < 0 ? fd : json_read_beneath(fd, WORK "/answer.json", &text);
    if (r < 0)
        return error_sys(err, r, "cannot read the answer of the package jail");
    return json_parse(buf_span(&text), "the answer of the package jail", ret_answer, err);
}

static int refuse_answer(Error *err)
{
    return error_set(err, -EBADMSG, "the package jail gave a malformed answer");
}

/* The caller's own path of what the helper calls `digest` in `folder`; NULL if a link is on the
 * way. */
static char *path_by_digest(const char *folder, const char *digest, const char *inside)
{
    if (!digest || strlen(digest) != SHA256_HEX_SIZE - 1 ||
        digest[strspn(digest, "0123456789abcdef")])
        return NULL;
    AUTO_FREE char *path = xasprintf("%s/%s%s", folder, digest, inside);
    AUTO_CLOSE int fd = sys_open_canonical(path, O_PATH);
    return fd < 0 ? NULL : MOVE_PTR(path);
}

static char *work_folder(const HelperJob *job, const json_t *answer, const char *inside)
{
    AUTO_FREE char *work = path_join(job->shop->tree, WORK);
    return path_by_digest(work, json_text(answer, "folder"), inside);
}

static int unpack(const HelperJob *job, const json_t *answer, Error *err)
{
    json_t *archives = json_object_get(answer, "unpack");
    AUTO_FREE char *folder = work_folder(job, answer, "");
    AUTO_FREE UnpackItem *items = xcalloc(json_object_size(archives) + 1, sizeof(*items));
    AUTO_STRLIST StrList texts = {0};
    size_t count = 0;
    const char *digest;
    const json_t *label;
    json_object_foreach (archives, digest, label) {
        char *file = path_by_digest(job->shop->downloads, digest, "");
        if (!file)
            return refuse_answer(err);
        char *wanted = xasprintf("sha256:%s", digest);
        strlist_take(&texts, file);
        strlist_take(&texts, wanted);
        items[count++] = (UnpackItem){
            .file = file,
            .label = json_string_value(label) ?: digest,
            .digest = wanted,
            .into = digest,
            .strip = json_is_true(json_object_get(answer, "strip")),
        };
    }
    int r = folder ? unpack_archives(UNPACK_FILES, items, count, folder, err) : refuse_answer(err);
    /* A damaged download would fail every later attempt too. */
    if (r == -EKEYREJECTED)
        (void)tree_remove(AT_FDCWD, job->shop->downloads);
    return r;
}

int helper_share_tree(const Policy *policy, const char *python, const char *tree, Launch *launch,
                      Error *err)
{
    int r = toolchain_add(policy, python, launch, err);
    if (r < 0)
        return r;
    files_setup_add(&launch->files, SHARE_SYSTEM, tree, PACKAGE_GUEST_PATH);
    strlist_add(&launch->links, PYTHON_GUEST_LINK);
    strlist_add(&launch->links, python);
    toolchain_add_to_path(launch, PACKAGE_GUEST_PATH "/bin");
    return 0;
}

static int run_task(const HelperJob *job, const Policy *policy, const json_t *answer, Error *err)
{
    static char *const COMMAND[] = {
        (PACKAGE_GUEST_PATH "/bin/python"),
        (GUEST_TASK "/in_guest.py"),
        GUEST_OUT,
        NULL,
    };
    AUTO_FREE char *env = work_folder(job, answer, "/env");
    AUTO_FREE char *task = work_folder(job, answer, "/task");
    AUTO_FREE char *out = work_folder(job, answer, "/out");
    if (!env || !task || !out || policy->ignore_scripts)
        return refuse_answer(err);

    /* That guest gets none of the user's grants, so none can stand in for the toolchain. */
    const Policy bare = {.cwd = policy->cwd};
    AUTO(launch_free)
    Launch launch = {
        .name = xstrdup("install-scripts"),
        .cwd = xstrdup("/"),
        .packages = xstrdup("[]"),
    };
    system_share(&launch);
    int r = helper_share_tree(&bare, job->python, env, &launch, err);
    if (r < 0)
        return r;
    /* What a build writes beside its source goes to the throwaway layer. */
    files_setup_add(&launch.files, SHARE_SYSTEM, task, GUEST_TASK);
    files_setup_add(&launch.files, SHARE_OWN, out, GUEST_OUT);
    strlist_add_all(&launch.argv, COMMAND);
    return job->options->run_in_guest(job->options->context, policy, &launch, err);
}

static int build(const HelperJob *job, const json_t *answer, Error *err)
{
    const char *file = json_text(answer, "build");
    notice("building %s in a machine with no network but that of --install-allow", file);
    int status = run_task(job, job->policy, answer, err);
    if (status <= 0)
        return status;
    error_record(err, -EIO, "building %s failed with status %d", file, status);
    return error_fix(err, -EIO,
                     "A build has this machine's compilers and headers, and reaches only the hosts "
                     "that you name with --install-allow HOST.");
}

static int clone_repository(const HelperJob *job, const json_t *answer, Error *err)
{
    const char *address = json_text(answer, "clone");
    HttpUrl url;
    if (!python_command_names(job->command, address) ||
        !http_url_parse(span_of(requirement_web_address(address)), &url))
        return refuse_answer(err);
    AUTO_FREE char *host = endpoint_text(&url.endpoint);
    notice("cloning %s in a machine that reaches only %s", address, host);
    Policy policy = *job->policy;
    policy.install_allow = (StrList){(char *[]){host, NULL}, 1};
    int status = run_task(job, &policy, answer, err);
    if (status <= 0)
        return status;
    error_record(err, -EIO, "cloning %s failed with status %d", address, status);
    return error_fix(err, -EIO,
                     "Check the address and revision. The repository must need no login.");
}

static int obey(const HelperJob *job, const json_t *answer, Error *err)
{
    if (json_text(answer, "error")) {
        int code = json_is_true(json_object_get(answer, "unfit")) ? -ENOEXEC : -EIO;
        error_record(err, code, "%s", json_text(answer, "error"));
        return error_fix(err, code, "%s", json_text(answer, "fix") ?: "");
    }
    if (json_object_get(answer, "unpack"))
        return unpack(job, answer, err);
    if (json_text(answer, "build"))
        return build(job, answer, err);
    return json_text(answer, "clone") ? clone_repository(job, answer, err) : 0;
}

static int run_until_done(const HelperJob *job, json_t **ret_result, Error *err)
{
    for (int run = 0; run < MAX_RUNS; run++) {
        json_auto_t *answer = NULL;
        int r = run_in_jail(job, err);
        if (r == 0)
            r = read_answer(job, &answer, err);
        if (r == 0)
            r = obey(job, answer, err);
        if (r < 0)
            return r;
        *ret_result = json_incref(json_object_get(answer, "result"));
        if (*ret_result)
            return 0;
    }
    return error_set(err, -E2BIG, "its source archives take more than %d steps to build", MAX_RUNS);
}

int helper_run(const HelperJob *job, json_t **ret_result, Error *err)
{
    int r = run_until_done(job, ret_result, err);
    AUTO_FREE char *work = path_join(job->shop->tree, WORK);
    int removed = tree_remove(AT_FDCWD, work);
    return r == 0 && removed < 0 ? error_sys(err, removed, "cannot remove %s", work) : r;
}
