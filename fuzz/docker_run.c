/* The input is the words after `docker run`, with a NUL after each; and also an --env-file. */
#include "policy/docker_run.h"

#include "base/alloc.h"
#include "base/path.h"
#include "fuzz.h"
#include "policy/image_name.h"
#include "policy/options.h"

static void check_name(const char *text)
{
    AUTO_FREE char *name = NULL;
    AUTO_FREE char *again = NULL;
    Error err;
    if (image_name_in_full(text, &name, &err) < 0)
        return;
    REQUIRE(name[0] != '-' && !strstr(name, "/.") && !strpbrk(name, " \n%?#\\"));
    REQUIRE(image_name_in_full(name, &again, &err) == 0 && strcmp(name, again) == 0);
}

static void check_mount(const DockerMount *mount)
{
    AUTO_FREE char *normal = path_absolute("/", mount->target);
    REQUIRE(strcmp(normal, mount->target) == 0 && normal[1]);
    REQUIRE(mount->kind != DOCKER_BIND || mount->source);
    REQUIRE(mount->kind != DOCKER_TMPFS || !mount->source);
    if (mount->kind == DOCKER_VOLUME && mount->source)
        REQUIRE(!strchr(mount->source, '/') && mount->source[0] != '.' && !mount->read_only);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error err;
    AUTO_STRLIST StrList env = {0};
    (void)docker_env_file_parse((Span){(const char *)data, size}, &env, &err);
    STRLIST_FOREACH (entry, &env)
        REQUIRE(!strchr("=# ", entry[0]) && !strchr(entry, '\n'));

    AUTO_STRLIST StrList words = {0};
    strlist_add_all(&words, (char *[]){"docker", "run", NULL});
    for (size_t at = 0; at < size; at += strlen(words.items[words.count - 1]) + 1)
        strlist_take(&words, xstrndup((const char *)data + at, size - at));
    AUTO(docker_run_free) DockerRun run = {0};
    if (docker_run_parse(words.items, &run, &err) < 0) {
        REQUIRE(err.status == STATUS_USAGE && err.fix[0]);
        return 0;
    }
    REQUIRE(strcmp(run.image, words.items[words.count - run.arguments.count - 1]) == 0);
    REQUIRE(run.cpus <= POLICY_MAX_CPUS && (!run.workdir || run.workdir[0] == '/'));
    check_name(run.image);
    for (size_t i = 0; i < run.mount_count; i++)
        check_mount(&run.mounts[i]);
    return 0;
}
