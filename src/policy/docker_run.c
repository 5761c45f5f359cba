#include "policy/docker_run.h"

#include <errno.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/options.h"
#include "policy/units.h"

typedef int FlagTaker(DockerRun *run, const char *value, Error *err);

/* A flag with neither `take` nor `why` changes nothing here. */
typedef struct {
    const char *names; /* between spaces */
    bool is_switch;
    FlagTaker *take;
    const char *why; /* it is refused, unless its value is among `harmless` */
    const char *fix;
    const char *harmless;
} DockerFlag;

static int take_env(DockerRun *run, const char *value, Error *err)
{
    if (value[0] == '\0' || value[0] == '=') {
        error_record(err, -EINVAL, "a variable has no name");
        return error_fix(err, -EINVAL, "Write NAME=VALUE, or NAME to pass on your own variable.");
    }
    strlist_add(&run->env, value);
    return 0;
}

static int take_env_file(DockerRun *run, const char *value, Error *err)
{
    (void)err;
    strlist_add(&run->env_files, value);
    return 0;
}

static int take_mount(DockerRun *run, int (*parse)(const char *, DockerMount *, Error *),
                      const char *value, Error *err)
{
    if (run->mount_count == POLICY_MAX_PATHS) {
        error_record(err, -E2BIG, "there are more than %d mounts", POLICY_MAX_PATHS);
        return error_fix(err, -E2BIG, "Name a folder that holds several of them.");
    }
    DockerMount *mount = ARRAY_PUSH(run->mounts, run->mount_count);
    int r = parse(value, mount, err);
    for (const DockerMount *other = run->mounts; r == 0 && other < mount; other++) {
        if (strcmp(other->target, mount->target) == 0) {
            error_record(err, -EINVAL, "two things are mounted at %.200s", mount->target);
            r = error_fix(err, -EINVAL, "Leave one out.");
        }
    }
    return r;
}

static int take_volume(DockerRun *run, const char *value, Error *err)
{
    return take_mount(run, docker_mount_from_volume, value, err);
}

static int take_fields(DockerRun *run, const char *value, Error *err)
{
    return take_mount(run, docker_mount_from_fields, value, err);
}

static int take_tmpfs(DockerRun *run, const char *value, Error *err)
{
    return take_mount(run, docker_mount_from_tmpfs, value, err);
}

/* To Docker an empty value is none. */
static void set_unless_empty(char **field, const char *value)
{
    free(MOVE_VALUE(*field, value[0] ? xstrdup(value) : NULL));
}

static int take_workdir(DockerRun *run, const char *value, Error *err)
{
    if (value[0] && value[0] != '/') {
        error_record(err, -EINVAL, "\"%.200s\" is not an absolute path", value);
        return error_fix(err, -EINVAL, "Name a folder in the container, such as /app.");
    }
    set_unless_empty(&run->workdir, value);
    return 0;
}

static int take_user(DockerRun *run, const char *value, Error *err)
{
    (void)err;
    set_unless_empty(&run->user, value);
    return 0;
}

static int take_entrypoint(DockerRun *run, const char *value, Error *err)
{
    (void)err;
    free(MOVE_VALUE(run->entrypoint, xstrdup(value)));
    return 0;
}

static int take_memory(DockerRun *run, const char *value, Error *err)
{
    if (units_parse_size(value, &run->memory_bytes))
        return 0;
    error_record(err, -EINVAL, "\"%.200s\" is not a size", value);
    return error_fix(err, -EINVAL, "Write a number with its unit, such as 512m or 2g.");
}

static int take_cpus(DockerRun *run, const char *value, Error *err)
{
    AUTO_FREE char *whole = xasprintf("0%s", value);
    char *point = strchr(whole, '.');
    const char *fraction = point ? point + 1 : "";
    if (point)
        *point = '\0';
    uint64_t count = 0;
    bool is_number = strpbrk(value, "0123456789") && units_parse_count(whole, &count) &&
                     !fraction[strspn(fraction, "0123456789")];
    count += fraction[strspn(fraction, "0")] != '\0';
    if (!is_number || count > POLICY_MAX_CPUS) {
        error_record(err, -EINVAL, "\"%.200s\" is not a number of processors", value);
        return error_fix(err, -EINVAL, "Write one of at most %d.", POLICY_MAX_CPUS);
    }
    run->cpus = (unsigned)count;
    return 0;
}

static int take_network(DockerRun *run, const char *value, Error *err)
{
    (void)err;
    run->no_network |= strcmp(value, "none") == 0;
    return 0;
}

#define LEAVE_OUT "Leave it out."
#define NO_PRIVILEGE "Leave it out. For root in the server's own machine, write: --user 0"
#define STDIO_ONLY "Leave it out, and start the server in its stdio mode."

static const DockerFlag FLAGS[] = {
    {"-e --env", .take = take_env},
    {"--env-file", .take = take_env_file},
    {"-v --volume", .take = take_volume},
    {"--mount", .take = take_fields},
    {"--tmpfs", .take = take_tmpfs},
    {"-w --workdir", .take = take_workdir},
    {"-u --user", .take = take_user},
    {"--entrypoint", .take = take_entrypoint},
    {"-m --memory", .take = take_memory},
    {"--cpus", .take = take_cpus},
    {"--network --net", false, take_network, "the server joins no network, the host's least of all",
     "Leave it out, and name what it may reach before the --, as in: --allow localhost:5432",
     "none bridge default private"},

    /* What every session does anyway, and what matters only to Docker's own bookkeeping. */
    {"-i --interactive -t --tty --rm --init -q --quiet --sig-proxy --no-healthcheck", true},
    {"--name -l --label --annotation -a --attach -h --hostname --expose --log-driver --log-opt "
     "--stop-timeout --health-cmd --health-interval --health-retries --health-timeout "
     "--health-start-period --health-start-interval"},
    /* These guard a kernel that is shared. Ours is the server's own, within the machine's limits.
     */
    {"--read-only", true},
    {"--cap-drop --pids-limit --ulimit --shm-size --memory-swap --memory-reservation "
     "--memory-swappiness -c --cpu-shares --oom-score-adj"},

    {"--pull",
     .why = "Docker's own store is not read, and a registry may have another image of "
            "that name",
     "Run docker save -o image.tar NAME, and name ./image.tar as the image.",
     "always missing newer"},
    {"--platform", .why = "the machine is linux/amd64", "Use an image for that platform.",
     "linux linux/amd64 linux/x86_64 linux/amd64/v1 amd64 x86_64"},
    {"--security-opt", .why = "it sets how the host confines a container", LEAVE_OUT,
     "no-new-privileges no-new-privileges=true no-new-privileges:true"},
    {"--restart", .why = "a server ends with its session", LEAVE_OUT, "no"},
    {"--ipc --pid --uts --userns --cgroupns", .why = "the server shares no namespace with the host",
     LEAVE_OUT, "private none"},
    {"--privileged", true, .why = "it would hand the host to the server", NO_PRIVILEGE},
    {"--cap-add", .why = "the server gets no privilege on the host", NO_PRIVILEGE},
    {"--device --device-cgroup-rule --gpus", .why = "no device of the host reaches the machine",
     LEAVE_OUT},
    {"--use-api-socket", true, .why = "whoever has Docker's socket has the host", LEAVE_OUT},
    {"-p --publish", .why = "nothing can connect to the machine", STDIO_ONLY},
    {"-P --publish-all", true, .why = "nothing can connect to the machine", STDIO_ONLY},
    {"-d --detach", true, .why = "the client speaks to the server on its stdin and stdout",
     "Write -i in its place."},
    {"--add-host --link --dns --dns-option --dns-search", .why = "fourwalls resolves every name",
     "Leave it out. Before the --, write --allow localhost:PORT for a service on this host, or "
     "--resolve HOST=ADDRESS with --allow HOST."},
    {"--volumes-from --volume-driver", .why = "Docker's own volumes are out of reach",
     "Mount a host folder with -v HOST:CONTAINER."},
    {"--group-add", .why = "the host's groups mean nothing in the machine",
     "Leave it out: any user can use a mounted folder."},
};

static int refuse_flag(const DockerFlag *flag, const char *name, const char *value, Error *err)
{
    bool with_value = flag->harmless != NULL;
    error_record(err, -EPERM, "%s%s%.100s is refused: %s", name, with_value ? " " : "",
                 with_value ? value : "", flag->why);
    return error_fix(err, -EPERM, "%s", flag->fix);
}

static const DockerFlag *find_flag(const char *name, Error *err)
{
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++)
        if (docker_word_is_among(name, FLAGS[i].names))
            return &FLAGS[i];
    error_record(err, -EINVAL, "%.100s is refused: fourwalls does not know that flag", name);
    error_advise(err, "Leave it out. Options of fourwalls go before the --.");
    return NULL;
}

/* `attached` is the value within the flag's own word, or NULL. `*next` is the word after it. */
static int take_flag(DockerRun *run, const DockerFlag *flag, const char *name, const char *attached,
                     char *const **next, Error *err)
{
    const char *value = attached ?: flag->is_switch ? "true" : **next;
    bool is_on = true;
    if (!value || (flag->is_switch && !docker_parse_bool(value, &is_on))) {
        error_record(err, -EINVAL, "%s %s", name, value ? "takes no value" : "needs a value");
        return error_fix(err, -EINVAL, "Correct the line, as Docker would ask you to.");
    }
    *next += !attached && !flag->is_switch;
    if (flag->why && is_on && !docker_word_is_among(value, flag->harmless ?: ""))
        return refuse_flag(flag, name, value, err);
    int r = flag->take ? flag->take(run, value, err) : 0;
    return r < 0 ? error_wrap(err, r, "%s", name) : 0;
}

static int take_long(DockerRun *run, const char *word, char *const **next, Error *err)
{
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "= "));
    const char *rest = word + strlen(name);
    if (rest[0] == ' ') {
        error_record(err, -EINVAL, "\"%.100s ...\" is one argument with a space in it", name);
        return error_fix(err, -EINVAL, "Give the flag and its value as two arguments.");
    }
    const DockerFlag *flag = find_flag(name, err);
    return flag ? take_flag(run, flag, name, rest[0] ? rest + 1 : NULL, next, err) : -EINVAL;
}

/* As in -it, -ie NAME, -eNAME and -e=NAME: the first letter that takes a value takes the rest. */
static int take_letters(DockerRun *run, const char *letters, char *const **next, Error *err)
{
    for (; *letters; letters++) {
        const char name[] = {'-', *letters, '\0'};
        const DockerFlag *flag = find_flag(name, err);
        if (!flag)
            return -EINVAL;
        const char *rest = letters + 1;
        const char *attached = rest[0] == '='                ? rest + 1
                               : rest[0] && !flag->is_switch ? rest
                                                             : NULL;
        int r = take_flag(run, flag, name, attached, next, err);
        if (r < 0 || attached)
            return r;
    }
    return 0;
}

/* The word after "run", or NULL. Flags before "run" have values that we cannot tell from it. */
static char *const *skip_to_flags(char *const *words)
{
    if (!words || !words[0] || !words[1] ||
        !docker_word_is_among(path_name(words[0]), "docker podman"))
        return NULL;
    char *const *at = words + 1 + (strcmp(words[1], "container") == 0);
    while (words[1][0] == '-' && *at && strcmp(*at, "run") != 0)
        at++;
    return *at && strcmp(*at, "run") == 0 ? at + 1 : NULL;
}

bool docker_run_is(char *const *words)
{
    return skip_to_flags(words) != NULL;
}

static int parse_line(char *const *words, DockerRun *run, Error *err)
{
    char *const *next = skip_to_flags(words);
    if (!next)
        return error_set(err, -EINVAL, "this is another command");
    if (words[1][0] == '-') {
        error_record(err, -EINVAL, "%.*s is refused: it is for Docker itself, which does not run",
                     (int)strcspn(words[1], "= "), words[1]);
        return error_fix(err, -EINVAL, "Leave out the flags before run.");
    }
    while (*next && (*next)[0] == '-' && (*next)[1]) {
        const char *word = *next++;
        if (strcmp(word, "--") == 0)
            break;
        int r = word[1] == '-' ? take_long(run, word, &next, err)
                               : take_letters(run, word + 1, &next, err);
        if (r < 0)
            return r;
    }
    if (!*next) {
        error_record(err, -EINVAL, "no image is named");
        return error_fix(err, -EINVAL, "Put it after the flags: docker run -i --rm IMAGE");
    }
    /* No name of an image has one, and the value may be a key. */
    size_t name_size = strcspn(*next, "=/");
    if ((*next)[name_size] == '=') {
        error_record(err, -EINVAL, "\"%.*s=...\" stands where the image should be",
                     (int)MIN(name_size, 100), *next);
        return error_fix(err, -EINVAL, "Give each variable its own -e.");
    }
    run->image = xstrdup(*next);
    strlist_add_all(&run->arguments, next + 1);
    return 0;
}

int docker_run_parse(char *const *words, DockerRun *run, Error *err)
{
    int r = parse_line(words, run, err);
    if (r < 0)
        err->status = STATUS_USAGE;
    return r;
}

void docker_run_free(DockerRun *run)
{
    free(run->image);
    strlist_free(&run->arguments);
    strlist_free(&run->env);
    strlist_free(&run->env_files);
    for (size_t i = 0; i < run->mount_count; i++)
        docker_mount_free(&run->mounts[i]);
    free(run->mounts);
    free(run->workdir);
    free(run->user);
    free(run->entrypoint);
    *run = (DockerRun){0};
}

/* Docker takes a value as it stands, with any quotes and spaces. */
int docker_env_file_parse(Span text, StrList *env, Error *err)
{
    static const char MARK[] = "\xef\xbb\xbf";
    static const char FIX[] = "Write one NAME=VALUE on each line, in UTF-8 and without \"export\".";
    AUTO_FREE char *copy = xstrndup(text.data, text.size);
    if (strlen(copy) != text.size) {
        error_record(err, -EINVAL, "it is not text");
        return error_fix(err, -EINVAL, FIX);
    }
    char *rest = copy + (text_starts_with(copy, MARK) ? strlen(MARK) : 0);
    for (unsigned number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        if (text_ends_with(line, "\r"))
            line[strlen(line) - 1] = '\0';
        line += strspn(line, " \t");
        if (line[0] == '\0' || line[0] == '#')
            continue;
        if (line[0] == '=' || strcspn(line, " \t") < strcspn(line, "=")) {
            error_record(err, -EINVAL, "line %u: a variable's name is empty or has a space",
                         number);
            return error_fix(err, -EINVAL, FIX);
        }
        if (env->count >= POLICY_MAX_SETTINGS) {
            error_record(err, -E2BIG, "there are more than %d variables", POLICY_MAX_SETTINGS);
            return error_fix(err, -E2BIG, "Keep those that the server needs.");
        }
        strlist_add(env, line);
    }
    return 0;
}
