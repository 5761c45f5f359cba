#include "policy/docker_options.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "policy/docker_run.h"
#include "policy/options.h"
#include "policy/trail.h"

enum {
    MAX_ENV_FILE_BYTES = 1024 * 1024
};

static int apply_as(Draft *draft, const char *option, const char *value, Error *err)
{
    return option_find(option)->apply(draft, value, err);
}

/* A learned policy names the image of the line that it was learned from. */
static int apply_line_image(Draft *draft, const DockerRun *run, Error *err)
{
    AUTO_FREE char *named = MOVE_PTR(draft->policy->image);
    int r = apply_as(draft, "image", run->image, err);
    if (r < 0 || !named || strcmp(named, draft->policy->image) == 0)
        return r;
    error_record(err, -EINVAL,
                 "both --image and the docker run line name an image, and they differ");
    return error_fix(err, -EINVAL, "Leave out --image, or the policy's \"image\".");
}

static int apply_settings(Draft *draft, const DockerRun *run, Error *err)
{
    Policy *policy = draft->policy;
    int r = apply_line_image(draft, run, err);
    if (r == 0 && run->user && !policy->user)
        r = apply_as(draft, "user", run->user, err);
    if (r == 0 && run->entrypoint && !policy->entrypoint)
        r = apply_as(draft, "entrypoint", run->entrypoint, err);
    if (run->workdir && !draft->given_cwd)
        draft->given_cwd = xstrdup(run->workdir);
    policy->cpus = policy->cpus ?: run->cpus;
    if (r < 0 || !run->memory_bytes || policy->memory_bytes)
        return r;
    /* Docker's limit has no kernel in it, and may be too little for ours. */
    AUTO_FREE char *size = xasprintf("%llu", MAX(run->memory_bytes, POLICY_MIN_MEMORY_BYTES));
    r = apply_as(draft, "memory", size, err);
    return r < 0 ? error_wrap(err, r, "--memory") : 0;
}

static int check_network(const Policy *policy, const DockerRun *run, Error *err)
{
    bool reaches = policy->allow.count > 0 || policy->secret_count > 0 ||
                   gate_rules_have_grants(&policy->rules);
    if (!run->no_network || !reaches)
        return 0;
    error_record(err, -EINVAL, "--network none contradicts the policy's rules and secrets");
    return error_fix(err, -EINVAL, "Leave it out: the server reaches only what you allow.");
}

static int read_env_file(Draft *draft, const char *value, StrList *entries, Error *err)
{
    AUTO_FREE char *given = NULL;
    AUTO_FREE char *real = NULL;
    AUTO_BUF Buf text = {0};
    mode_t mode = 0;
    int r = draft_find_path(draft, value, &given, &real, &mode, err);
    /* A pipe may be the client's own messages. */
    if (r == 0 && !S_ISREG(mode)) {
        error_record(err, -EINVAL, "it is not a file");
        r = error_fix(err, -EINVAL, "Name an ordinary file.");
    }
    if (r == 0)
        r = file_read(real, MAX_ENV_FILE_BYTES, &text, err);
    if (r == 0)
        r = docker_env_file_parse(buf_span(&text), entries, err);
    if (r < 0)
        return error_wrap(err, r, "--env-file %.200s", value);
    strlist_add(&draft->given_env_files, given);
    return 0;
}

/* The secret that has this name, or else one that comes from this variable of ours. */
static const SecretSpec *secret_behind(const Policy *policy, const char *name)
{
    const SecretSpec *found = NULL;
    for (size_t i = 0; i < policy->secret_count; i++) {
        const SecretSpec *secret = &policy->secrets[i];
        if (strcmp(secret->name, name) == 0)
            return secret;
        if (secret->source == SOURCE_ENV && strlist_has(&secret->from, name))
            found = secret;
    }
    return found;
}

static int apply_variable(Draft *draft, const StrList *ours, const char *entry, Error *err)
{
    AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
    bool passes_on = !strchr(entry, '=');
    const SecretSpec *secret = secret_behind(draft->policy, name);
    if (strlist_get_variable(ours, name) || (secret && strcmp(secret->name, name) == 0))
        return 0;
    if (secret && passes_on) {
        AUTO_FREE char *placeholder = xasprintf("%s={{%s}}", name, secret->name);
        return apply_as(draft, "env", placeholder, err);
    }
    /* As in Docker, so that one line serves with and without an optional setting. */
    if (passes_on && !getenv(name) && !strchr(name, ' '))
        return 0;
    return apply_as(draft, "env", entry, err);
}

static int apply_variables(Draft *draft, const DockerRun *run, Error *err)
{
    AUTO_STRLIST StrList entries = {0};
    AUTO_STRLIST StrList ours = {0};
    int r = 0;
    for (size_t i = 0; r == 0 && i < run->env_files.count; i++)
        r = read_env_file(draft, run->env_files.items[i], &entries, err);
    strlist_add_all(&entries, run->env.items);
    strlist_add_all(&ours, draft->policy->env.items);
    for (size_t i = 0; r == 0 && i < entries.count; i++)
        r = apply_variable(draft, &ours, entries.items[i], err);
    return r;
}

/* The line is somebody else's, so it gets no more than the first `own_count` grants give there. */
static int apply_bind_mount(Draft *draft, size_t own_count, const DockerMount *mount, Error *err)
{
    AUTO_FREE char *given = NULL;
    int r = draft_path(draft, mount->source, &given, err);
    if (r < 0)
        return r;
    AUTO_TRAIL Trail trail = trail_follow(given);
    const Policy own = {.grants = draft->policy->grants, .grant_count = own_count};
    const Grant *around = policy_grant_for(&own, trail.real);
    GrantKind kind = mount->read_only ? GRANT_READ : around ? around->kind : GRANT_WRITE;
    struct stat st;
    if (kind == GRANT_STAGE && stat(trail.real, &st) == 0 && !S_ISDIR(st.st_mode)) {
        notice("%s is read-only, since only a folder can be staged.", mount->target);
        kind = GRANT_READ;
    }
    return draft_grant(draft, kind, given, mount->target, err);
}

static int apply_mount(Draft *draft, size_t own_count, const DockerMount *mount, Error *err)
{
    Policy *policy = draft->policy;
    /* The machine has that one already. */
    if (mount->kind == DOCKER_TMPFS && strcmp(mount->target, "/dev/shm") == 0)
        return 0;
    int r = draft_refuse_system_path(mount->target, err);
    if (r < 0)
        return r;
    if (mount->kind == DOCKER_BIND)
        return apply_bind_mount(draft, own_count, mount, err);
    if (!mount->source) {
        strlist_add(mount->kind == DOCKER_TMPFS ? &policy->scratch : &policy->folders,
                    mount->target);
        return 0;
    }
    strlist_add_all(&policy->volumes, (char *[]){mount->target, mount->source, NULL});
    return apply_as(draft, "keep", mount->target, err);
}

/* A mount that only covers something is made by the guest, which could also take it away. */
static int check_cover(const Policy *policy, const char *place, Error *err)
{
    const char *covered = NULL;
    for (size_t i = 0; i < policy->grant_count; i++)
        if (path_beneath(grant_target(&policy->grants[i]), place))
            covered = grant_target(&policy->grants[i]);
    STRLIST_FOREACH (kept, &policy->keep)
        if (path_beneath(kept, place))
            covered = kept;
    if (!covered)
        return 0;
    error_record(err, -EPERM, "an empty mount at %s cannot hide that part of %s from the server",
                 place, covered);
    return error_fix(err, -EPERM, "Leave it out, and mount only what the server may see.");
}

static int apply_mounts(Draft *draft, const DockerRun *run, Error *err)
{
    size_t own_count = draft->policy->grant_count;
    for (size_t i = 0; i < run->mount_count; i++) {
        int r = apply_mount(draft, own_count, &run->mounts[i], err);
        if (r < 0)
            return error_wrap(err, r, "the mount at %.200s", run->mounts[i].target);
    }
    int r = 0;
    for (size_t i = 0; r == 0 && i < run->mount_count; i++)
        if (!run->mounts[i].source)
            r = check_cover(draft->policy, run->mounts[i].target, err);
    return r;
}

int docker_options_settle(Draft *draft, Error *err)
{
    Policy *policy = draft->policy;
    if (!docker_run_is(policy->command.items))
        return 0;
    AUTO(docker_run_free) DockerRun run = {0};
    int r = docker_run_parse(policy->command.items, &run, err);
    if (r == 0)
        r = check_network(policy, &run, err);
    if (r == 0)
        r = apply_settings(draft, &run, err);
    if (r == 0)
        r = apply_variables(draft, &run, err);
    if (r == 0)
        r = apply_mounts(draft, &run, err);
    if (r < 0)
        return error_wrap(err, r, "%s run", path_name(policy->command.items[0]));
    run.arguments = MOVE_VALUE(policy->command, run.arguments);
    return 0;
}
