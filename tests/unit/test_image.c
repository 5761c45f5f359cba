#include <errno.h>

#include "base/alloc.h"
#include "image/accounts.h"
#include "image/image_config.h"
#include "image/image_manifest.h"
#include "image/image_origin.h"
#include "image/image_routes.h"
#include "image/logins.h"
#include "image/skopeo.h"
#include "policy/rule.h"
#include "unit.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define PLATFORM "\"os\":\"linux\",\"architecture\":\"amd64\""

static const char PASSWD[] = "# a remark\nroot:x:0:0::/root:/bin/sh\nbad:x:-1:0::/:\n"
                             "app:x:1000:1001::/home/app:\napp:x:5:5::/later:";
static const char GROUP[] = "staff:x:50:other,app\napps:x:51:apps\nwheel:x:10:root";
static const char CONFIG[] =
    "{" PLATFORM ",\"created\":\"1970-01-02T01:00:05.123456789+01:00\",\"config\":{"
    "\"Entrypoint\":[\"e\"],\"Cmd\":[\"c\"],\"Env\":[\"A=1\",\"A=2\"],\"WorkingDir\":\"../w/\"}}";

static char *joined(const StrList *words)
{
    Buf text = {0};
    STRLIST_FOREACH (word, words)
        buf_printf(&text, " %s", word);
    return buf_take(&text);
}

TEST(a_user_is_found_as_docker_finds_it)
{
    static const char *const CASES[][2] = {
        {"", "0:0 /root 10"},
        {"app", "1000:1001 /home/app 50"},
        {"1000", "1000:1001 /home/app 50"},
        {"app:wheel", "1000:10 /home/app"},
        {"77", "77:0 /"},
        {"77:88", "77:88 /"},
        {"ap", NULL},
        {"bad", NULL},
        {"app:none", NULL},
        {"4294967295", NULL},
        {"4294967296", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO(launch_free) Launch launch = {0};
        Error err;
        int r = accounts_choose(CASES[i][0], span_of(PASSWD), span_of(GROUP), &launch, &err);
        assert_int_equal(r, CASES[i][1] ? 0 : -ENOENT);
        AUTO_FREE char *groups = joined(&launch.groups);
        AUTO_FREE char *found =
            xasprintf("%u:%u %s%s", launch.uid, launch.gid, launch.home ?: "/", groups);
        if (r == 0)
            assert_string_equal(found, CASES[i][1]);
    }
}

TEST(the_users_words_replace_the_images_as_under_docker)
{
    static char *const CASES[][3] = {
        {NULL, NULL, " e c"}, {NULL, "x", " e x"}, {"p", NULL, " p"},
        {"p", "x", " p x"},   {"", "x", " x"},     {"", NULL, ""},
    };
    AUTO(image_config_free) ImageConfig config = {0};
    Error err;
    assert_int_equal(image_config_parse(span_of(CONFIG), &config, &err), 0);
    assert_string_equal(config.cwd, "/w");
    assert_int_equal(config.built, 86405);
    assert_string_equal(strlist_get_variable(&config.env, "A"), "2");
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char *command[] = {CASES[i][1], NULL};
        const Policy policy = {.entrypoint = CASES[i][0], .command = {command, command[0] != NULL}};
        AUTO_STRLIST StrList argv = {0};
        int r = image_config_command(&config, &policy, &argv, &err);
        assert_int_equal(r, CASES[i][2][0] ? 0 : -EINVAL);
        AUTO_FREE char *found = joined(&argv);
        assert_string_equal(found, CASES[i][2]);
    }
}

TEST(a_malformed_configuration_is_refused)
{
    static const char *const SETTINGS[] = {
        "\"Cmd\":\"sh\"", "\"Cmd\":[\"a\",1]", "\"Env\":[\"A\"]",
        "\"User\":0",     "\"Env\":[\"=a\"]",  "\"WorkingDir\":\"a\\u0000b\"",
    };
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        AUTO_FREE char *text = xasprintf("{" PLATFORM ",\"config\":{%s}}", SETTINGS[i]);
        AUTO(image_config_free) ImageConfig config = {0};
        Error err;
        assert_int_equal(image_config_parse(span_of(text), &config, &err), -EBADMSG);
    }
}

static char *damaged(const char *text, uint64_t *seed)
{
    static const char BYTES[] = "/.:,\"\n0a";
    char *copy = xstrdup(text);
    copy[random_below(seed, strlen(copy))] = BYTES[random_below(seed, sizeof(BYTES))];
    return copy;
}

TEST(no_damage_makes_a_digest_a_path_or_an_id_too_large)
{
    static const char MANIFEST[] =
        "{\"schemaVersion\":2,\"config\":{\"digest\":\"" DIGEST "\"},\"layers\":[{\"mediaType\":"
        "\"application/vnd.docker.image.rootfs.diff.tar.gzip\",\"digest\":\"" DIGEST "\"}]}";
    unsigned accepted = 0;
    for (uint64_t round = 0, seed = 1; round < 2000; round++) {
        Error err;
        AUTO_FREE char *text = damaged(MANIFEST, &seed);
        AUTO(image_manifest_free) ImageManifest manifest = {0};
        if (image_manifest_parse(span_of(text), &manifest, &err) == 0) {
            assert_null(strpbrk(manifest.config, "/."));
            assert_null(strpbrk(manifest.layers.items[0], "/."));
            accepted++;
        }
        AUTO_FREE char *settings = damaged(CONFIG, &seed);
        AUTO(image_config_free) ImageConfig config = {0};
        if (image_config_parse(span_of(settings), &config, &err) == 0)
            assert_true(config.cwd[0] == '/' && !strstr(config.cwd, "/../"));
        AUTO_FREE char *passwd = damaged(PASSWD, &seed);
        AUTO(launch_free) Launch launch = {0};
        if (accounts_choose("bad", span_of(passwd), span_of(GROUP), &launch, &err) == 0)
            assert_true(launch.uid <= 1);
    }
    assert_in_range(accepted, 100, 1900);
}

TEST(a_registry_gets_its_own_login_and_no_other)
{
    static const char LOGINS[] =
        "{\"auths\":{\"https://index.docker.io/v1/\":{\"auth\":\"hub\",\"email\":\"e\"},"
        "\"a.test\":{\"auth\":\"a\"},\"a.test/team\":{\"auth\":\"team\"},\"b.test\":{},"
        "\"\":{\"auth\":\"none\"}},\"credHelpers\":{\"b.test\":\"pass\"}}";
    static const char *const CASES[][2] = {
        {"docker.io/library/x", "hub"}, {"a.test/x", "a"},       {"a.test/team/x", "team"},
        {"a.test/teams/x", "a"},        {"a.test:5000/x", NULL}, {"a.test.evil.test/x", NULL},
        {"evil.test/a.test", NULL},     {"b.test/x", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO(image_login_free) ImageLogin login = {0};
        assert_true(image_login_read(span_of(LOGINS), CASES[i][0], &login));
        AUTO_FREE char *entry = CASES[i][1] ? xasprintf("{\"auth\":\"%s\"}", CASES[i][1]) : NULL;
        assert_string_equal(login.entry ?: "", entry ?: "");
        assert_string_equal(login.helper ?: "", CASES[i][0][0] == 'b' ? "pass" : "");
    }
}

/* By the dialer's tables alone; nothing is dialled. */
static bool may_reach(const char *image, const char *host)
{
    AUTO(image_origin_free) ImageOrigin origin = {0};
    AUTO(dialer_setup_free) DialerSetup routes = {0};
    AUTO(net_rules_free) NetRules rules = {0};
    Endpoint to;
    Error err;
    assert_true(endpoint_parse(span_of(host), 443, &to));
    assert_int_equal(image_origin_parse(image, &origin, &err), 0);
    assert_int_equal(image_routes_make(&origin.registry, &(Policy){0}, &routes, &err), 0);
    assert_int_equal(net_rules_parse(&routes.allow, true, &rules, &err), 0);
    bool reaches = dialer_setup_find(&routes, &to) != NULL;
    for (size_t i = 0; i < rules.count; i++)
        reaches |= net_rule_reaches(rules.items[i], &to);
    return reaches;
}

TEST(a_pull_reaches_its_registry_and_only_that_ones_companions)
{
    static const char *const CASES[][2] = {
        {"docker://docker.io/library/x:1", "registry-1.docker.io"},
        {"docker://docker.io/library/x:1", "auth.docker.io"},
        {"docker://ghcr.io/a/x@" DIGEST, "pkg-containers.githubusercontent.com"},
        {"docker://quay.io/a/x:1", "cdn01.quay.io"},
        {"docker://registry.gitlab.com/a/x:1", "gitlab.com"},
        {"docker://mcr.microsoft.com/x:1", "westus.data.mcr.microsoft.com"},
        {"docker://public.ecr.aws/a/x:1", "d2glxqk2uabbnd.cloudfront.net"},
        {"docker://gcr.io/a/x:1", "storage.googleapis.com"},
        {"docker://localhost:5000/x:1", (IMAGE_LOOPBACK_ALIAS ":5000")},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_true(may_reach(CASES[i][0], CASES[i][1]));
        assert_false(may_reach("docker://example.test/x:1", CASES[i][1]));
        assert_false(may_reach(CASES[i][0], IMAGE_LOOPBACK_ALIAS ":22"));
    }
}

TEST(a_failed_pull_has_its_fix_in_the_words_of_any_skopeo)
{
    static const char *const CASES[][3] = {
        {"errors:\\ndenied: no\\n", "errors: denied: no", "skopeo login a.test"},
        {"requested access to the resource is denied", "is denied", "skopeo login a.test"},
        {"authentication required", "required", "skopeo login a.test"},
        {"in a.test/x: denied", "denied", "skopeo login a.test"},
        {"toomanyrequests: You have reached your pull rate limit", "rate limit", "Wait"},
        {"Manifest does not match provided manifest digest", "Manifest", "has changed"},
        {"no image found in index for \\\"amd64\\\"", "for \"amd64\"", "linux/amd64"},
    };
    const ImageOrigin origin = {IMAGE_IN_REGISTRY, "a.test/x"};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *output = xasprintf("time=\"t\" level=fatal msg=\"%s\"\n", CASES[i][0]);
        Error err;
        assert_int_equal(skopeo_explain(output, 1, &origin, &(ImageLogin){0}, &err), -EIO);
        assert_non_null(strstr(err.text, CASES[i][1]));
        assert_non_null(strstr(err.fix, CASES[i][2]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_user_is_found_as_docker_finds_it),
        cmocka_unit_test(the_users_words_replace_the_images_as_under_docker),
        cmocka_unit_test(a_malformed_configuration_is_refused),
        cmocka_unit_test(no_damage_makes_a_digest_a_path_or_an_id_too_large),
        cmocka_unit_test(a_registry_gets_its_own_login_and_no_other),
        cmocka_unit_test(a_pull_reaches_its_registry_and_only_that_ones_companions),
        cmocka_unit_test(a_failed_pull_has_its_fix_in_the_words_of_any_skopeo),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
