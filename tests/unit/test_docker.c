#include <sys/stat.h>

#include "base/jspan.h"
#include "monitor/roots.h"
#include "policy/docker_run.h"
#include "policy/image_name.h"
#include "policy_rig.h"

#define HASH "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define MIB (1024ULL * 1024)

static void assert_grant(const Policy *policy, const char *target, GrantKind kind, const char *name)
{
    for (size_t i = 0; i < policy->grant_count; i++) {
        if (strcmp(grant_target(&policy->grants[i]), target) != 0)
            continue;
        assert_int_equal(policy->grants[i].kind, kind);
        assert_in_home(policy->grants[i].path, name);
        return;
    }
    fail_msg("nothing is granted at %s", target);
}

static void assert_variable(const Policy *policy, const char *name, const char *value)
{
    assert_string_equal(strlist_get_variable(&policy->env, name) ?: "(unset)", value);
}

TEST(an_image_is_named_in_full)
{
    static const char *const CASES[][2] = {
        {"alpine", "docker.io/library/alpine:latest"},
        {"mcp/time:1.0_a-B", "docker.io/mcp/time:1.0_a-B"},
        {"index.docker.io/node:22", "docker.io/library/node:22"},
        {"localhost/a", "localhost/a:latest"},
        {"localhost:5000", "docker.io/library/localhost:5000"},
        {"[::1]:5000/a__b/c--d.e", "[::1]:5000/a__b/c--d.e:latest"},
        {"ghcr.io/a/b:1@sha256:" HASH, "ghcr.io/a/b@sha256:" HASH},
    };
    static const char *const WRONG[] = {"",         "Alpine", "a:",     "a:-x", "a//b",
                                        "a/../b",   "a___b",  "-a",     "a b",  "h.io:0/a",
                                        "a@md5:00", HASH,     "a.io/b/"};
    Error err;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *name = NULL;
        assert_int_equal(image_name_in_full(CASES[i][0], &name, &err), 0);
        assert_string_equal(name, CASES[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(WRONG); i++)
        if (image_name_in_full(WRONG[i], &(char *){NULL}, &err) == 0)
            fail_msg("accepted: %s", WRONG[i]);
    assert_true(image_name_in_full("me:hunter2@host.io/a", &(char *){NULL}, &err) < 0);
    assert_null(strstr(err.text, "hunter2"));
}

TEST(an_image_may_be_a_folder_or_an_archive)
{
    static const char *const CASES[][3] = {
        {"--image ./d", "oci:", "d"},
        {"--image oci:d:v1", "oci:", "d:v1"},
        {"--image i.tar", "archive:", "i.tar"},
        {"--image d/i.tar:v1", "archive:", "d/i.tar:v1"},
        {"--image docker-archive:~/i.tar:a/b:1", "docker-archive:", "i.tar:a/b:1"},
    };
    scratch_write("d/index.json", "");
    scratch_write("i.tar", "");
    scratch_write("d/i.tar", "");
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_POLICY Policy policy = loaded(CASES[i][0]);
        AUTO_FREE char *expected = xasprintf("%s%s/%s", CASES[i][1], scratch_home, CASES[i][2]);
        assert_string_equal(policy.image, expected);
    }
    AUTO_POLICY Policy named = loaded("--image d");
    assert_string_equal(named.image, "docker://docker.io/library/d:latest");
    assert_null(named.image_cwd);
    refused("--image oci:i.tar", "not a folder", "OCI folder");
    refused("--image docker-daemon:a:1", "store", "docker save");
    refused("--user 1 -- x", "--user is for an image", "--image");
    refused("--image a --user :1", "not a user", "1000:1000");
    refused("--image ./d --write d/index.json", "change its image", "narrower");
    accepted("--image ./d --read d");
}

TEST(a_line_becomes_an_image_with_variables_and_grants)
{
    scratch_write("a/file", "");
    scratch_write("b,c/file", "");
    setenv("SET", "yes", 1);
    AUTO_POLICY Policy policy = loaded(
        "-- /usr/bin/podman container run -ite SET -eUNSET -e=A=b=c --rm --init --name x -v "
        "~/a:/work/ --mount type=bind,\"src=./b,c\",dst=/b,readonly -v data:/data --tmpfs "
        "/t:size=1m "
        "-v /anonymous -w /work -u1:2 --entrypoint= -m 64m --cpus 1.5 --pull=always --read-only "
        "--cap-drop ALL --privileged=false --platform linux/amd64 --network none a/b -v --rm");
    assert_string_equal(policy.image, "docker://docker.io/a/b:latest");
    assert_int_equal(policy.command.count, 2);
    assert_string_equal(policy.command.items[0], "-v");
    assert_int_equal(policy.env.count, 2);
    assert_variable(&policy, "SET", "yes");
    assert_variable(&policy, "A", "b=c");
    assert_int_equal(policy.grant_count, 2);
    assert_grant(&policy, "/work", GRANT_WRITE, "a");
    assert_grant(&policy, "/b", GRANT_READ, "b,c");
    assert_true(strlist_has(&policy.keep, "/data") && strlist_has(&policy.volumes, "data"));
    assert_true(strlist_has(&policy.scratch, "/t") && strlist_has(&policy.folders, "/anonymous"));
    assert_string_equal(policy.image_cwd, "/work");
    assert_string_equal(policy.user, "1:2");
    assert_string_equal(policy.entrypoint, "");
    assert_int_equal(policy.memory_bytes, 192 * MIB);
    assert_int_equal(policy.cpus, 2);
    assert_null(policy.name);

    AUTO_BUF Buf text = {0};
    Error err;
    policy_describe(&policy, &text);
    assert_int_equal(jspan_check(buf_span(&text), &(Span){0}, &err), 0);
    AUTO_FREE char *mounts = xasprintf("\"mounts\":{\"/work\":\"%s/a\",", scratch_home);
    assert_contains(text.data, mounts);
    assert_contains(text.data, "\"image\":\"docker://docker.io/a/b:latest\"");

    AUTO_STRLIST StrList roots = {0};
    roots_list_folders(&policy, &roots);
    assert_string_equal(roots.items[0], "/work");
    assert_string_equal(roots.items[1], "/work");
    AUTO_STRLIST StrList mounted = {0};
    roots_list_mounted(&policy, &mounted);
    assert_int_equal(mounted.count, 4);
    assert_in_home(mounted.items[0], "a");

    AUTO_POLICY Policy other = loaded("-- docker --version");
    assert_null(other.image);
}

TEST(what_cannot_be_honoured_is_refused_by_name)
{
    static const char *const CASES[][3] = {
        {"--privileged", "--privileged is refused", "--user 0"},
        {"--net=host", "--net host is refused", "--allow"},
        {"-ip80:80", "-p is refused", "stdio"},
        {"-di", "-d is refused", "-i"},
        {"--device /dev/null", "--device is refused", "Leave"},
        {"--cap-add=SYS_ADMIN", "--cap-add is refused", "Leave"},
        {"--pid host", "--pid host is refused", "Leave"},
        {"--security-opt seccomp=unconfined", "--security-opt seccomp", "Leave"},
        {"--pull never", "--pull never is refused", "docker save"},
        {"--platform linux/arm64", "linux/amd64", "platform"},
        {"--novel=hunter2", "--novel is refused", "before the --"},
        {"-v /gone/docker.sock:/s", "docker.sock is refused", "Leave"},
        {"-v /:/host", "whole file system", "Name only"},
        {"-v ./a:/proc/a", "its own /proc", "Name only"},
        {"-v ./a:a", "no place", "absolute"},
        {"-v ./a:/a:rshared", "rshared", ":ro"},
        {"-v :/a", "no source", "src"},
        {"-v $PWD:/a", "neither a path", "no shell"},
        {"-v ./gone:/a", "does not exist", "create it"},
        {"-v data:/a:ro", "read-only", "host folder"},
        {"-v ./a:/a --tmpfs /a/", "two things", "Leave"},
        {"-v ./a:/a --tmpfs /a/keys", "cannot hide", "mount only"},
        {"-v ./a:/a -v /a/keys", "cannot hide", "mount only"},
        {"--mount dst=/a,volume-opt=device=/", "volume-opt", "type=bind"},
        {"--mount type=bind,src=a,dst=/a,ro=yes", "ro=yes", "type=bind"},
        {"--cpus 65", "processors", "64"},
        {"-w app", "absolute", "/app"},
        {"-e A=1 B=hunter2", "\"B=...\" stands where", "its own -e"},
        {"-e", "no image", "IMAGE"},
    };
    scratch_write("a/file", "");
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *line = xasprintf("-- docker run %s image", CASES[i][0]);
        refused(line, CASES[i][1], CASES[i][2]);
    }
    refused("-- docker -H tcp://h run a", "-H is refused", "before run");
    refused("--image b -- docker run a", "both --image", "Leave");
    accepted("--image docker://docker.io/library/a:latest -- docker run a");
    refused("--allow a.example -- docker run --network none a", "contradicts", "Leave");
    refused("--keep /a -- docker run -v ./a:/a a", "both granted", "alone");
    AUTO_FREE char *clash =
        xasprintf("--read a/file -- docker run -v ./a:%s/a/file a", scratch_home);
    refused(clash, "would see both", "elsewhere");
    accepted("--allow a.example -- docker run --network bridge -v ./a:/a --tmpfs /keys a");
}

TEST(a_secret_that_the_line_passes_on_is_a_placeholder)
{
    setenv("TOKEN", "the-real-value", 1);
    setenv("SOURCE", "the-other-value", 1);
    scratch_write("vars", "TOKEN=from-the-file\n");
    scratch_write("p.json", "{\"version\": 1, \"secrets\": {\"KEY\": {\"from\": {\"env\": "
                            "\"SOURCE\"}, \"hosts\": [\"a.example\"]}}}");
    AUTO_POLICY Policy policy = loaded("--policy p.json --secret TOKEN@a.example -- docker run "
                                       "--env-file vars -e TOKEN -e SOURCE a");
    assert_int_equal(policy.env.count, 1);
    assert_variable(&policy, "SOURCE", "{{KEY}}");
    AUTO_POLICY Policy plain = loaded("-- docker run -e TOKEN a");
    assert_variable(&plain, "TOKEN", "the-real-value");
}

TEST(our_options_win_over_the_line)
{
    scratch_write("a/b/file", "");
    AUTO_POLICY Policy policy =
        loaded("--stage a --env A=ours --user 7 --cwd /c --memory 2G --cpus 1 -- docker run -v "
               "./a:/a -v ./a/b:/b -v ./a/b/file:/f -e A=theirs -u 0 -w /w -m 1g --cpus 4 a");
    assert_grant(&policy, "/a", GRANT_STAGE, "a");
    assert_grant(&policy, "/b", GRANT_STAGE, "a/b");
    assert_grant(&policy, "/f", GRANT_READ, "a/b/file");
    assert_variable(&policy, "A", "ours");
    assert_string_equal(policy.user, "7");
    assert_string_equal(policy.image_cwd, "/c");
    assert_true(policy.memory_bytes == 2048 * MIB && policy.cpus == 1);

    AUTO_POLICY Policy stricter = loaded("--write a -- docker run -v ./a:/x -v ./a:/y:ro a");
    assert_int_equal(stricter.grant_count, 3);
    for (size_t i = 0; i < stricter.grant_count; i++)
        assert_int_equal(stricter.grants[i].kind, GRANT_READ);
}

TEST(a_policy_file_may_hold_the_line)
{
    setenv("SET", "yes", 1);
    scratch_write("p/data/file", "");
    scratch_write("p/vars", "\xef\xbb\xbf# note\r\n  A=\"x y\" \r\n\nSET\nUNSET\nB=file");
    scratch_write("p/p.json", "{\"version\": 1, \"command\": [\"docker\", \"run\", \"-eB=flag\", "
                              "\"--env-file=vars\", \"-v\", \"./data:/data\", \"a\"]}");
    AUTO_POLICY Policy policy = loaded("--policy p/p.json");
    assert_grant(&policy, "/data", GRANT_WRITE, "p/data");
    assert_int_equal(policy.env.count, 3);
    assert_variable(&policy, "A", "\"x y\" ");
    assert_variable(&policy, "SET", "yes");
    assert_variable(&policy, "B", "flag");

    refused("-- docker run --env-file p/vars -v ./p:/p a", "change an --env-file", "narrower");
    accepted("-- docker run --env-file p/vars -v ./p:/p:ro a");
    scratch_write("bad", "A=1\nexport B=2\n");
    refused("-- docker run --env-file bad a", "line 2", "without \"export\"");
}

/* Adds a flag with a value, in any of the ways in which Docker takes one. */
static void spell(uint64_t *seed, StrList *words, char letter, const char *name, const char *value)
{
    static const char *const JOINTS[] = {NULL, "=", ""};
    bool is_long = random_below(seed, 2);
    const char *joint = JOINTS[random_below(seed, is_long ? 2 : 3)];
    AUTO_FREE char *flag = is_long ? xasprintf("--%s", name)
                                   : xasprintf("-%.*s%c", (int)random_below(seed, 3), "it", letter);
    strlist_take(words, xasprintf("%s%s%s", flag, joint ?: "", joint ? value : ""));
    if (!joint)
        strlist_add(words, value);
}

TEST(every_spelling_means_the_same_and_none_hides_a_refused_flag)
{
    static const char *const VALUES[] = {"A", "--privileged", "B=-p 80", "-it", "C==", "--"};
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round;
        AUTO_STRLIST StrList words = {0};
        AUTO_STRLIST StrList env = {0};
        strlist_add_all(&words, (char *[]){"docker", "run", NULL});
        bool publishes = false;
        for (uint32_t left = random_below(&seed, 6); left > 0; left--) {
            strlist_add(&env, VALUES[random_below(&seed, COUNT_OF(VALUES))]);
            spell(&seed, &words, 'e', "env", env.items[env.count - 1]);
            if (random_below(&seed, 8) == 0) {
                spell(&seed, &words, 'p', "publish", "80");
                publishes = true;
            }
        }
        strlist_add_all(&words, (char *[]){"image", "--privileged", NULL});
        AUTO(docker_run_free) DockerRun run = {0};
        Error err;
        assert_int_equal(docker_run_parse(words.items, &run, &err) < 0, publishes);
        if (publishes)
            continue;
        assert_string_equal(run.image, "image");
        assert_int_equal(run.arguments.count, 1);
        assert_int_equal(run.env.count, env.count);
        for (size_t i = 0; i < env.count; i++)
            assert_string_equal(run.env.items[i], env.items[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_image_is_named_in_full),
        TEST_IN_HOME(an_image_may_be_a_folder_or_an_archive),
        TEST_IN_HOME(a_line_becomes_an_image_with_variables_and_grants),
        TEST_IN_HOME(what_cannot_be_honoured_is_refused_by_name),
        TEST_IN_HOME(a_secret_that_the_line_passes_on_is_a_placeholder),
        TEST_IN_HOME(our_options_win_over_the_line),
        TEST_IN_HOME(a_policy_file_may_hold_the_line),
        cmocka_unit_test(every_spelling_means_the_same_and_none_hides_a_refused_flag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
