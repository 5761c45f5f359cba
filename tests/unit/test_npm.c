/* What we read from npm's world: specs, settings, locks, its log and its proxy requests. */
#include <errno.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/file.h"
#include "package/lock.h"
#include "package/lock_file.h"
#include "package/npm_config.h"
#include "package/npm_hook.h"
#include "package/npm_log.h"
#include "package/npmrc.h"
#include "package/npx_line.h"
#include "package/origin.h"
#include "package/proxy_request.h"
#include "unit.h"

#define PINNED "'version':'1.0.0','integrity':'sha512-AAAA'"

#define COMMIT "0123456789012345678901234567890123456789"

static Spec tool = {"tool", "*"};
static const Specs TOOL = {&tool, 1};

TEST(a_spec_has_one_spelling_or_is_refused)
{
    static const char *const GOOD[][2] = {
        {"a", "a@*"},
        {"@s/a.js@1.2.3-rc.1+x", "@s/a.js@1.2.3-rc.1+x"},
        {"a@>=1 <2 || ^3", "a@>=1 <2 || ^3"},
        {"a@next", "a@next"},
        {"git@2", "git@2"},
        {"u/r", "git+https://github.com/u/r.git"},
        {"github:u/r#v1.0", "git+https://github.com/u/r.git#v1.0"},
        {"https://github.com/u/r", "git+https://github.com/u/r.git"},
        {"git@github.com:u/r.git", "git+https://github.com/u/r.git"},
        {"git+ssh://git@gitlab.com/g/s/r.git#a/b", "git+https://gitlab.com/g/s/r.git#a/b"},
        {"a@bitbucket:u/r", "a@git+https://bitbucket.org/u/r.git"},
        {"git+http://h.test:81/github.com/r#", "git+http://h.test:81/github.com/r"},
        {"git+https://github.com.h.test/u/r", "git+https://github.com.h.test/u/r"},
        {"https://github.com/u/r/archive/v1.tar.gz", "https://github.com/u/r/archive/v1.tar.gz"},
        {"https://h.test/@s/a.tgz?v=1#sum", "https://h.test/@s/a.tgz?v=1"},
        {"a.tgz", "file:/here/a.tgz"},
        {"dist/a.tgz", "file:/here/dist/a.tgz"},
        {"a@file:../b c.tar.gz", "a@file:/b c.tar.gz"},
    };
    static const char *const BAD[] = {
        "",
        ".",
        "../a",
        "/a",
        "a@file:x",
        "a@..",
        "@s",
        "@s/..",
        "@s/a/b",
        "-a",
        "a@1\n",
        "git@h.test:a",
        "git+ssh://git@h.test/a",
        "git+file:///a",
        "git+ext::sh",
        "u/r#--upload-pack",
        "u/r#semver:^1",
        "u/r#a:b",
        "git+https://hush@h.test/a",
        "git+https://hush@github.com/u/r",
        "https://me:hush@h.test/a.tgz",
        "ftp://h.test/a.tgz",
        "./a%2f.tgz",
        "./\xff.tgz",
    };
    Error err;
    for (size_t i = 0; i < COUNT_OF(GOOD); i++) {
        AUTO(spec_free) Spec spec = {0};
        assert_int_equal(spec_parse(GOOD[i][0], "/here", &spec, &err), 0);
        AUTO_FREE char *text = spec_text(&spec);
        assert_string_equal(text, GOOD[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        AUTO(spec_free) Spec spec = {0};
        assert_int_equal(spec_parse(BAD[i], "/here", &spec, &err), -EINVAL);
        assert_int_equal(err.status, STATUS_USAGE);
        assert_null(strstr(err.text, "hush"));
    }
}

TEST(an_origin_reads_back_as_it_was_spelled)
{
    static const char *const STARTS[] = {"",         "github:", "git+https://",
                                         "https://", "file:",   "git@"};
    static const char *const PIECES[] = {"a", "/", "/",    "github.com", ":",
                                         "#", "@", ".git", ".tgz",       "-"};
    uint64_t seed = 5;
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF Buf text = {0};
        buf_add_text(&text, STARTS[random_below(&seed, COUNT_OF(STARTS))]);
        for (uint32_t left = 1 + random_below(&seed, 6); left > 0; left--)
            buf_add_text(&text, PIECES[random_below(&seed, COUNT_OF(PIECES))]);
        AUTO(origin_free) Origin origin = {0};
        AUTO(origin_free) Origin again = {0};
        Error err;
        if (origin_parse(text.data, "/here", &origin, &err) < 0)
            continue;
        AUTO_FREE char *canonical = origin_text(&origin);
        assert_int_equal(origin_parse(canonical, "/", &again, &err), 0);
        assert_string_equal(again.address, origin.address);
        assert_true(origin_fits(&again, &origin) && endpoint_equal(&again.host, &origin.host));
        accepted++;
    }
    assert_true(accepted > 1000);
}

/* The caller's own "PACKAGES | WORDS" for a command with no blank in any word, or the refusal. */
static char *read_command(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_STRLIST StrList command = {0};
    for (char *rest = copy; rest;)
        strlist_add(&command, strsep(&rest, " "));
    if (!npx_line_matches(&command))
        return xstrdup("no npx");
    AUTO(npx_line_free) NpxLine line = {0};
    Error err;
    if (npx_line_parse(&command, "/", &line, &err) < 0)
        return xstrdup(err.text);
    Buf out = {0};
    for (size_t i = 0; i < line.specs.count; i++)
        buf_printf(&out, "%s ", line.specs.items[i].name);
    buf_add_text(&out, line.names_program ? "| run" : "|");
    STRLIST_FOREACH (word, &line.words)
        buf_printf(&out, " %s", word);
    return buf_take(&out);
}

TEST(npx_and_npm_exec_end_their_options_where_npm_does)
{
    static const char *const CASES[][2] = {
        {"npx -y a -p b -- c", "a | -p b -- c"},
        {"/bin/npx -- a", "a |"},
        {"npx -p a --package=b@1 -y --package c x -y", "a b c | run x -y"},
        {"npm -y x a b -y -- -y", "a | b -y"},
        {"npm exec --package=a -- x -p", "a | run x -p"},
        {"npm exec a --port=1", "the npm exec option --port is not supported"},
        {"npm exec -p a x", "the npm exec option -p is not supported"},
        {"npx -p a", "npx was given no program to run"},
        {"npx -p", "npx was given no program to run"},
        {"npx -p a -p a@2 x", "npx was given the package a twice"},
        {"npm x", "npx was given no package"},
        {"npm run x", "no npx"},
        {"npm", "no npx"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *seen = read_command(CASES[i][0]);
        assert_string_equal(seen, CASES[i][1]);
    }
}

TEST(npm_can_have_nothing_unpacked_outside_its_folder)
{
    static const char *const CASES[][2] = {
        {"/project/node_modules/a", "node_modules/a"},
        {"/project", "refused"},
        {"/project/../etc", "refused"},
        {"/projects/a", "refused"},
        {"project/a", "refused"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        json_auto_t *words = json_pack("[sisss]", "unpack", 1, CASES[i][0], "a", "");
        HookRequest request;
        bool is_good = npm_hook_read(words, "/project", &request);
        assert_string_equal(is_good ? request.into : "refused", CASES[i][1]);
    }
}

TEST(no_accepted_name_climbs_out_of_its_folder)
{
    static const char *const PIECES[] = {"a", "@", "/", ".", "..", "-", "\\", "\""};
    uint64_t seed = 3;
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF Buf name = {0};
        for (uint32_t left = 1 + random_below(&seed, 5); left > 0; left--)
            buf_add_text(&name, PIECES[random_below(&seed, COUNT_OF(PIECES))]);
        if (!spec_is_name(name.data))
            continue;
        assert_true(name.data[0] != '.' && name.data[0] != '/');
        assert_true(!strstr(name.data, "/.") && !strpbrk(name.data, "\\\""));
        accepted++;
    }
    assert_true(accepted > 100);
}

TEST(an_npmrc_reads_as_it_does_for_npm)
{
    static const char TEXT[] = "\xef\xbb\xbf; note\r\na = 1 ; note\r\nb=\"x;\\ny\"\nc='z'\nflag\n"
                               "d=${NPMRC_TEST}-${NPMRC_UNSET}-${NPMRC_UNSET?}\nca[]=p\nca[]=q\n"
                               "e=first\ne=a\\#b==\nstrict-ssl=true\n[section]\nf=1\n";
    static const char *const EXPECTED[][2] = {
        {"a", "1"},
        {"b", "x;\ny"},
        {"c", "z"},
        {"flag", "true"},
        {"d", "set-${NPMRC_UNSET}-"},
        {"ca", "p\nq"},
        {"e", "a#b=="},
        {"strict-ssl", "false"},
        {"//h/:_authToken", "t"},
    };
    char *const variables[] = {"NPM_CONFIG_STRICT_SSL=false", "npm_config_//h/:_authToken=t", NULL};
    setenv("NPMRC_TEST", "set", 1);
    AUTO_STRLIST StrList settings = {0};
    npmrc_add_variables(&settings, variables);
    npmrc_add_text(&settings, span_of(TEXT));
    assert_int_equal(settings.count, COUNT_OF(EXPECTED));
    for (size_t i = 0; i < COUNT_OF(EXPECTED); i++)
        assert_string_equal(strlist_get_variable(&settings, EXPECTED[i][0]), EXPECTED[i][1]);
}

TEST(no_value_becomes_a_second_setting)
{
    static const char ALPHABET[] = "a=\n\r\"'\\;#[ ";
    uint64_t seed = 4;
    for (int round = 0; round < 2000; round++) {
        char value[9] = "";
        for (size_t i = 0; i + 1 < sizeof(value); i++)
            value[i] = ALPHABET[random_below(&seed, sizeof(ALPHABET) - 1)];
        AUTO_BUF Buf line = {0};
        AUTO_STRLIST StrList settings = {0};
        npmrc_write(&line, "key", value);
        npmrc_add_text(&settings, buf_span(&line));
        assert_int_equal(settings.count, 1);
        assert_string_equal(strlist_get_variable(&settings, "key"), value);
    }
}

TEST(the_jail_gets_only_its_registries_and_their_tokens)
{
    static const char TEXT[] = "registry=https://a.test/npm/\n@s:registry=http://in.b.test:81\n"
                               "//a.test/npm/:_authToken=ours\n//c.test/:_authToken=other\n"
                               "https-proxy=u:p%40@proxy.test:3128\nnoproxy=st,.b.test\n"
                               "git=/bin/evil\nignore-scripts=false\n";
    AUTO_STRLIST StrList settings = {0};
    AUTO(npm_config_free) NpmConfig config = {0};
    Error err;
    npmrc_add_text(&settings, span_of(TEXT));
    assert_int_equal(npm_config_from_settings(&settings, &config, &err), 0);
    assert_string_equal(config.npmrc.data, "\"registry\"=\"https://a.test/npm/\"\n"
                                           "\"@s:registry\"=\"http://in.b.test:81\"\n"
                                           "\"//a.test/npm/:_authToken\"=\"ours\"\n"
                                           "\"before\"=\"9999-01-01\"\n");
    assert_int_equal(config.registries.route_count, 2);
    assert_string_equal(config.registries.routes[0].proxy, "u:p%40@proxy.test:3128");
    assert_null(config.registries.routes[1].proxy);
}

TEST(a_password_leaves_the_address_of_its_registry)
{
    static const char TEXT[] = "registry=https://u:p%40@A.test:443/npm\nbefore=2020-01-01\n";
    AUTO_STRLIST StrList settings = {0};
    AUTO(npm_config_free) NpmConfig config = {0};
    Error err;
    npmrc_add_text(&settings, span_of(TEXT));
    assert_int_equal(npm_config_from_settings(&settings, &config, &err), 0);
    assert_string_equal(config.npmrc.data, "\"registry\"=\"https://a.test/npm/\"\n"
                                           "\"//a.test/npm/:_auth\"=\"dTpwQA==\"\n"
                                           "\"before\"=\"2020-01-01\"\n");
}

/* Takes the members of "packages", with ' for ". */
static int import(const char *entries, const Specs *specs, json_t **ret_packages, Error *err)
{
    AUTO_FREE char *text = xasprintf("{'':{},%s}", entries);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    json_auto_t *parsed = NULL;
    assert_int_equal(json_parse(span_of(text), "it", &parsed, err), 0);
    return lock_check_tree(parsed, specs, ret_packages, err);
}

static int read_stored(const char *text, json_t **ret_lock, Error *err)
{
    AUTO_CLOSE int fd = memfd_create("lock", MFD_CLOEXEC);
    assert_int_equal(write_all(fd, text, strlen(text)), 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    return lock_file_read(path, ret_lock, err);
}

TEST(a_lock_holds_no_address_and_a_newer_one_is_refused)
{
    json_auto_t *lock = NULL;
    json_auto_t *again = NULL;
    Error err;
    assert_int_equal(
        import("'node_modules/tool':{" PINNED ",'resolved':'https://r.test/t.tgz',"
               "'bundleDependencies':['b'],'dependencies':{'b':'git+https://r.test'}},"
               "'node_modules/tool/node_modules/b':{'version':'1.0.0','inBundle':true}",
               &TOOL, &lock, &err),
        0);
    AUTO_FREE char *text = json_compact(lock);
    assert_null(strstr(text, "r.test"));
    assert_int_equal(lock_check_tree(lock, &TOOL, &again, &err), 0);
    assert_true(json_equal(lock, again));
    assert_int_equal(read_stored("{\"version\":2}", &again, &err), -EPROTONOSUPPORT);
}

TEST(a_lock_cannot_give_another_package_the_commands_name)
{
    json_auto_t *lock = NULL;
    Error err;
    assert_int_equal(import("'node_modules/tool':{" PINNED ",'name':'other'}", &TOOL, &lock, &err),
                     -EBADMSG);
    assert_non_null(strstr(err.text, "tool from somewhere else"));
    assert_int_equal(import("'node_modules/tool':{" PINNED ",'name':'Tool'}", &TOOL, &lock, &err),
                     0);
}

TEST(a_tree_that_is_not_pinned_is_refused)
{
    static const char *const CASES[][2] = {
        {"'node_modules/../x':{" PINNED "}", "not a package's folder"},
        {"'/etc':{" PINNED "}", "not a package's folder"},
        {"'node_modules/x':{'version':'1.0.0'}", "checksum"},
        {"'node_modules/x':{'version':'1.0.0','inBundle':true}", "checksum"},
        {"'node_modules/x':{'version':'file:..','integrity':'sha1-A'}", "version"},
        {"'node_modules/x':{'link':true,'resolved':'../x'}", "version"},
        {"'node_modules/x':{" PINNED ",'origin':'git+https://h.test/x#main'}", "origin"},
        {"'node_modules/x':{" PINNED ",'origin':'git+ssh://h.test/x#" COMMIT "'}", "origin"},
        {"'node_modules/x':{" PINNED ",'origin':'../x.tgz'}", "origin"},
        {"'node_modules/x':{" PINNED ",'dependencies':{'../y':'1'}}", "no valid name"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *entries = xasprintf("'node_modules/tool':{" PINNED "},%s", CASES[i][0]);
        json_t *lock = NULL;
        Error err;
        assert_true(import(entries, &TOOL, &lock, &err) < 0);
        assert_non_null(strstr(err.text, CASES[i][1]));
    }
}

TEST(a_lock_cannot_swap_what_the_command_names)
{
    static const struct {
        const char *spec;
        const char *origin;
        bool fits;
    } CASES[] = {
        {"tool@u/r#main", "git+https://github.com/u/r.git#" COMMIT, true},
        {"tool@u/r#" COMMIT, "git+https://github.com/u/r.git#" COMMIT, true},
        {"tool@u/r#aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
         "git+https://github.com/u/r.git#" COMMIT, false},
        {"tool@u/r", "git+https://github.com/u/other.git#" COMMIT, false},
        {"tool@/a.tgz", "file:/b.tgz", false},
        {"tool", "https://h.test/tool.tgz", false},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO(spec_free) Spec spec = {0};
        AUTO_FREE char *entry =
            xasprintf("'node_modules/tool':{" PINNED ",'origin':'%s'}", CASES[i].origin);
        json_auto_t *packages = NULL;
        Error err;
        assert_int_equal(spec_parse(CASES[i].spec, "/", &spec, &err), 0);
        assert_int_equal(import(entry, &(Specs){&spec, 1}, &packages, &err) == 0, CASES[i].fits);
    }
}

TEST(the_program_is_picked_as_npx_does_and_stays_in_its_package)
{
    static const char *const CASES[][2] = {
        {"{'x':'a.js','y':'a.js'}", "node_modules/tool/a.js"},
        {"{'x':'a.js','tool':'./b.js'}", "node_modules/tool/b.js"},
        {"{'x':'../../../etc/a'}", "node_modules/tool/etc/a"},
        {"{'x':'a.js','y':'b.js'}", "none"},
        {"{}", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *entry = xasprintf("'node_modules/tool':{" PINNED ",'bin':%s}", CASES[i][0]);
        json_auto_t *lock = NULL;
        AUTO_FREE char *path = NULL;
        Error err;
        assert_int_equal(import(entry, &TOOL, &lock, &err), 0);
        (void)lock_choose_bin(lock, &tool, &path, &err);
        assert_string_equal(path ?: "none", CASES[i][1]);
    }
}

TEST(only_the_named_package_counts_as_unknown)
{
    static const struct {
        const char *log;
        int status;
    } CASES[] = {
        {"npm ERR! code E404\nnpm ERR! 404  'tool@*' is not in this registry.\n", STATUS_NOT_FOUND},
        {"npm error code E404\nnpm error 404  'my-tool@*' is not here.\n", STATUS_SANDBOX},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO(npm_log_free) NpmLog log = {0};
        Error err;
        for (const char *at = CASES[i].log; *at; at++)
            npm_log_add(&log, (Span){at, 1});
        assert_true(npm_log_explain(&log, &TOOL, false, 1, &err) < 0);
        assert_int_equal(err.status, CASES[i].status);
    }
}

TEST(the_proxy_takes_only_tunnels_and_plain_downloads)
{
    static const char GET[] = "GET http://A.test/x?y HTTP/1.1\r\nhost: a.test\r\n"
                              "Proxy-Connection: keep-alive\r\nconnection: keep-alive\r\n\r\n";
    static const char *const BAD[] = {
        "PUT http://a.test/ HTTP/1.1\r\n\r\n",
        "GET /x HTTP/1.1\r\n\r\n",
        "GET https://a.test/ HTTP/1.1\r\n\r\n",
        "CONNECT a.test HTTP/1.1\r\n\r\n",
        "CONNECT a.test:1 HTTP/1.1\r\na: b\nc: d\r\n\r\n",
        "\r\n\r\n",
    };
    ProxyRequest request;
    AUTO_BUF Buf forward = {0};
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_int_equal(proxy_request_parse(span_of(BAD[i]), &request, &forward), -EBADMSG);
    for (size_t size = 0; size < strlen(GET); size++)
        assert_int_equal(proxy_request_parse((Span){GET, size}, &request, &forward), 0);
    assert_int_equal(proxy_request_parse(span_of(GET), &request, &forward), 1);
    assert_true(endpoint_equal(&request.to, &(Endpoint){"a.test", 80}));
    assert_string_equal(forward.data,
                        "GET /x?y HTTP/1.1\r\nhost: a.test\r\nConnection: close\r\n\r\n");
    Span tunnel = span_of("CONNECT [::1]:8 HTTP/1.1\r\n\r\nmore");
    assert_int_equal(proxy_request_parse(tunnel, &request, &forward), 1);
    assert_true(request.is_tunnel && request.head_size == tunnel.size - strlen("more"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spec_has_one_spelling_or_is_refused),
        cmocka_unit_test(an_origin_reads_back_as_it_was_spelled),
        cmocka_unit_test(npx_and_npm_exec_end_their_options_where_npm_does),
        cmocka_unit_test(npm_can_have_nothing_unpacked_outside_its_folder),
        cmocka_unit_test(a_lock_cannot_swap_what_the_command_names),
        cmocka_unit_test(no_accepted_name_climbs_out_of_its_folder),
        cmocka_unit_test(an_npmrc_reads_as_it_does_for_npm),
        cmocka_unit_test(no_value_becomes_a_second_setting),
        cmocka_unit_test(the_jail_gets_only_its_registries_and_their_tokens),
        cmocka_unit_test(a_password_leaves_the_address_of_its_registry),
        cmocka_unit_test(a_lock_holds_no_address_and_a_newer_one_is_refused),
        cmocka_unit_test(a_lock_cannot_give_another_package_the_commands_name),
        cmocka_unit_test(a_tree_that_is_not_pinned_is_refused),
        cmocka_unit_test(the_program_is_picked_as_npx_does_and_stays_in_its_package),
        cmocka_unit_test(only_the_named_package_counts_as_unknown),
        cmocka_unit_test(the_proxy_takes_only_tunnels_and_plain_downloads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
