/* What this host's proxies, registries and authorities come to. Nothing here connects. */
#include <errno.h>

#include "base/alloc.h"
#include "base/pem.h"
#include "net/reach.h"
#include "package/apt_config.h"
#include "package/pip_config.h"
#include "policy/rule.h"
#include "scratch_home.h"

#define CERTIFICATE(body) "-----BEGIN CERTIFICATE-----\n" body "\n-----END CERTIFICATE-----\n"
#define KEY "-----BEGIN PRIVATE KEY-----\nhush\n-----END PRIVATE KEY-----\n"
#define LIST(...) ((StrList){(char *[]){__VA_ARGS__, NULL}, COUNT_OF(((char *[]){__VA_ARGS__}))})

static Error err;

static int enter(void **state)
{
    clearenv();
    int r = scratch_home_enter(state);
    setenv("npm_config_globalconfig", "none", 1);
    setenv("PIP_CONFIG_FILE", "/dev/null", 1);
    return r;
}

#define REACH_TEST(name) cmocka_unit_test_setup_teardown(name, enter, scratch_home_leave)

static void assert_list(const StrList *list, const char *expected)
{
    AUTO_BUF Buf joined = {0};
    STRLIST_FOREACH (item, list)
        buf_printf(&joined, "%s%s", joined.size ? "|" : "", item);
    assert_string_equal(buf_span(&joined).data, expected);
}

static void read_dialer_setup(const Reach *reach, DialerSetup *setup)
{
    Reader reader = reader_of(buf_span(&reach->dialer_setup));
    assert_int_equal(dialer_setup_read(&reader, setup), 0);
}

static bool goes_by_proxy(const char *skip, const char *text)
{
    Endpoint to;
    assert_true(endpoint_parse(span_of(text), 443, &to));
    return proxy_settings_choose(&(ProxySettings){"p", .skip = skip}, PROXY_FOR_HTTPS, &to) != NULL;
}

TEST(no_proxy_covers_domains_ports_and_networks)
{
    static const char *const CASES[][3] = {
        /* no_proxy, skipped, not skipped */
        {"A.test", "a.test", "ba.test"},
        {"x, .a.test", "b.a.test", "a.test.evil"},
        {"*.a.test.", "c.b.a.test", "test"},
        {"a.test:8443", "b.a.test:8443", "a.test"},
        {"10.0.0.1", "10.0.0.1:80", "110.0.0.1"},
        {"0.1,10.0.0.0/9", "10.127.0.1", "10.128.0.1"},
        {"fd00::/8", "[fd12::1]", "[fe80::1]"},
        {"fd00::0:1", "[fd00::1]", "[fd00::2]"},
        {"[fd00::1]:81", "[fd00::1]:81", "[fd00::1]"},
        {"0.0.0.0/0", "1.2.3.4", "a.test"},
        {"1.2.3.4/,1.2.3.4/x,,.", "localhost", "1.2.3.4"},
        {"", "127.9.9.9", "128.0.0.1"},
        {"", "[::1]", "localhost.test"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        if (goes_by_proxy(CASES[i][0], CASES[i][1]) || !goes_by_proxy(CASES[i][0], CASES[i][2]))
            fail_msg("wrong for %s", CASES[i][0]);
    assert_false(goes_by_proxy("a,*", "b.test"));
}

TEST(a_network_holds_just_the_addresses_with_its_prefix)
{
    uint64_t seed = 4;
    for (int round = 0; round < 2000; round++) {
        uint32_t a = 0x0a000000 | random_below(&seed, 1 << 24);
        uint32_t b = a ^ (1U << random_below(&seed, 24));
        unsigned bits = 1 + random_below(&seed, 32);
        AUTO_FREE char *skip =
            xasprintf("10.%u.%u.%u/%u", a >> 16 & 255, a >> 8 & 255, a & 255, bits);
        AUTO_FREE char *to = xasprintf("10.%u.%u.%u", b >> 16 & 255, b >> 8 & 255, b & 255);
        assert_int_equal(goes_by_proxy(skip, to), (a ^ b) >> (32 - bits) != 0);
    }
}

TEST(the_plan_has_every_rule_and_takes_any_proxy_setting)
{
    setenv("HTTPS_PROXY", "http://upper", 1);
    setenv("https_proxy", "socks5://lower", 1);
    setenv("ALL_PROXY", "all", 1);
    Resolve resolves[] = {{"a.test", {"127.0.0.2", 1}}, {"b.test", {"10.0.0.1", 0}}};
    Policy policy = {
        .allow = LIST("a.test"), .deny = LIST("c.test"), .resolves = resolves, .resolve_count = 2};
    AUTO(reach_free) Reach reach = {0};
    AUTO(dialer_setup_free) DialerSetup setup = {0};
    policy.rules = (GateRules){true, &(ToolRule){"t", .allow = LIST("b.test/{x}")}, 1};
    assert_int_equal(reach_plan(&policy, &reach, &err), 0);
    read_dialer_setup(&reach, &setup);
    assert_list(&reach.allow, "a.test");
    assert_list(&reach.on_loopback, "a.test");
    assert_list(&setup.allow, "b.test/{x}|a.test");
    assert_list(&setup.deny, "c.test");
    assert_string_equal(setup.resolves[1].address.host, "10.0.0.1");
    assert_string_equal(setup.proxies.https, "socks5://lower");
    assert_string_equal(setup.proxies.all, "all");
}

static bool is_allowed(const StrList *rules, const char *method, const char *address)
{
    HttpUrl url;
    assert_true(http_url_parse(span_of(address), &url));
    const NetRequest request = {url.endpoint, url.tls, method, url.rest.data};
    bool allowed = false;
    STRLIST_FOREACH (text, rules) {
        NetRule *rule = NULL;
        assert_int_equal(net_rule_parse(text, false, &rule, &err), 0);
        allowed = allowed || net_rule_allows(rule, &request, NULL);
        net_rule_free(rule);
    }
    return allowed;
}

TEST(npm_stands_for_downloads_from_the_users_registries)
{
    scratch_write(".npmrc",
                  "registry=https://me:hush@a.test/repo/npm\n@s:registry=http://b.test:81/\n"
                  "//b.test:81/:_authToken=hush\nproxy=http://p.test\nnoproxy=b.test\n");
    AUTO(reach_free) Reach reach = {0};
    AUTO(dialer_setup_free) DialerSetup setup = {0};
    /* There is no such npx. */
    const Policy policy = {.command = LIST("/nowhere/npx"), .allow = LIST("@npm")};
    assert_int_equal(reach_plan(&policy, &reach, &err), 0);
    assert_list(&reach.guest_env,
                "npm_config_registry=https://a.test/repo/npm/|"
                "npm_config_@s:registry=http://b.test:81/|"
                "npm_config_globalconfig=/etc/fourwalls-npmrc|npm_config_update_notifier=false|"
                "npm_config_audit=false");
    assert_list(&reach.guest_files, "/etc/fourwalls-npmrc|@s:registry=http://b.test:81/\n");
    assert_true(is_allowed(&reach.allow, "GET", "https://a.test/repo/npm/@scope%2fname"));
    assert_true(is_allowed(&reach.allow, "HEAD", "http://b.test:81/@s%2fx"));
    assert_false(is_allowed(&reach.allow, "PUT", "https://a.test/repo/npm/name"));
    assert_false(is_allowed(&reach.allow, "GET", "https://a.test/repo/other"));
    assert_false(is_allowed(&reach.allow, "GET", "https://a.test/repo/npm/..%2fother"));
    assert_null(memmem(reach.dialer_setup.data, reach.dialer_setup.size, "hush", 4));
    read_dialer_setup(&reach, &setup);
    assert_string_equal(setup.routes[0].proxy, "http://p.test");
    assert_null(setup.routes[1].proxy);
}

TEST(a_denied_registry_gets_no_route_and_no_variable)
{
    setenv("npm_config_registry", "https://a.test/", 1);
    AUTO(reach_free) Reach reach = {0};
    AUTO(dialer_setup_free) DialerSetup setup = {0};
    const Policy policy = {.allow = LIST("*"), .deny = LIST("@npm", "@pypi")};
    assert_int_equal(reach_plan(&policy, &reach, &err), 0);
    read_dialer_setup(&reach, &setup);
    assert_list(&reach.deny, "https://a.test|https://pypi.org|https://files.pythonhosted.org");
    assert_int_equal(reach.guest_env.count + setup.route_count, 0);
}

TEST(an_address_of_a_registry_never_becomes_a_pattern)
{
    setenv("npm_config_registry", "https://a.test/*/", 1);
    AUTO(reach_free) Reach reach = {0};
    assert_int_equal(reach_plan(&(Policy){.allow = LIST("@npm")}, &reach, &err), -EINVAL);
    assert_contains(err.text, "@npm");
}

TEST(pypi_follows_pip_and_uv)
{
    scratch_write("pip.conf",
                  "[freeze]\nproxy = no\n[global]\nindex-url = https://no.test\n"
                  "Extra_Index_URL :\n  # note\n  http://b.test:81/simple/\n\n  file:///x\n"
                  "other = 1\n  proxy = no\n[install]\r\n"
                  "index-url=https://me:hush@a.test/repo/pypi/simple/\r\n");
    setenv("PIP_CONFIG_FILE", "pip.conf", 1);
    setenv("UV_INDEX", "name=https://hush@c.test/whl?token=hush", 1);
    AUTO(registry_free) Registry registry = {0};
    assert_int_equal(pip_config_load(&registry, &err), 0);
    assert_list(&registry.places, "https://a.test/repo/pypi|http://b.test:81|https://c.test/whl");
    assert_list(
        &registry.guest_env,
        "PIP_INDEX_URL=https://a.test/repo/pypi/simple|PIP_EXTRA_INDEX_URL=http://b.test:81/simple|"
        "UV_INDEX_URL=https://a.test/repo/pypi/simple|UV_INDEX=https://c.test/"
        "whl|PIP_TRUSTED_HOST=b.test");

    registry_free(&registry);
    setenv("PIP_INDEX_URL", "ftp://me:hush@a.test", 1);
    assert_int_equal(pip_config_load(&registry, &err), -EINVAL);
    assert_null(strstr(err.text, "hush"));
}

TEST(debian_follows_apts_sources_and_proxies)
{
    AUTO_FREE char *sources = xasprintf(
        "Types: deb\n# URIs: http://no.test\nuris: https://b.test/one\n http://c.test/two/\n"
        "Signed-By:\n http://no.test\n\nURIs: http://no.test\nEnabled: no\n\nURIs: "
        "mirror+file:%s/mirrors\n",
        scratch_home);
    scratch_write("mirrors", "# note\nhttps://d.test/debian\tpriority:1\n");
    scratch_write("sources.list.d/a.sources", sources);
    scratch_write("sources.list.d/b.list.save", "deb http://no.test/ x y\n");
    scratch_write("sources.list", "# deb http://no.test/ x y\ndeb cdrom:[x]/ y z\n"
                                  "deb [ arch=amd64 ] http://me:hush@a.test/debian sid main\n");
    scratch_write("apt.conf.d/01proxy",
                  "// Acquire::http::Proxy \"http://no.test\";\n"
                  "Acquire { HTTP { Proxy \"http://p.test\"; /* } */\n"
                  "Proxy::c.test DIRECT; }; https::Proxy::d.test \"http://q.test\"; };\n");
    scratch_write("apt.conf.d/02proxy.old", "Acquire::http::Proxy \"http://no.test\";\n");
    AUTO(registry_free) Registry registry = {0};
    assert_int_equal(apt_config_load(scratch_home, &registry, &err), 0);
    assert_list(&registry.places,
                "http://a.test/debian|https://b.test/one|http://c.test/two|https://d.test/debian");
    const DialerRoute *routes = registry.routes.routes;
    assert_string_equal(routes[0].proxy, "http://p.test");
    assert_string_equal(routes[1].proxy, "http://p.test");
    assert_null(routes[2].proxy);
    assert_string_equal(routes[3].proxy, "http://q.test");

    registry_free(&registry);
    assert_int_equal(apt_config_load("/nowhere", &registry, &err), 0);
    assert_true(strlist_has(&registry.places, "http://deb.debian.org/debian-security"));
}

static void set_to_file(const char *variable, const char *name, const char *content)
{
    AUTO_FREE char *path = path_join(scratch_home, variable);
    scratch_write(name ?: variable, content);
    setenv(variable, path, 1);
}

TEST(trust_has_every_authority_and_never_a_key)
{
    set_to_file("SSL_CERT_FILE", NULL, KEY CERTIFICATE("file") KEY);
    set_to_file("SSL_CERT_DIR", "SSL_CERT_DIR/0123abcd.0", CERTIFICATE("dir"));
    scratch_write("SSL_CERT_DIR/stray.pem", CERTIFICATE("hush"));
    set_to_file("NODE_EXTRA_CA_CERTS", NULL, CERTIFICATE("node"));
    set_to_file("REQUESTS_CA_BUNDLE", NULL, CERTIFICATE("requests"));
    set_to_file("CURL_CA_BUNDLE", NULL, CERTIFICATE(KEY) CERTIFICATE("curl"));
    set_to_file("npm_config_cafile", NULL, CERTIFICATE("npm") KEY);
    scratch_write("ca.pem", CERTIFICATE("option") KEY);
    scratch_write("key.pem", KEY);

    AUTO_BUF Buf trust = {0};
    assert_int_equal(reach_read_trust(&(Policy){.ca_files = LIST("ca.pem")}, &trust, &err), 0);
    assert_contains(trust.data, "CERTIFICATE-----\nMII");
    assert_contains(trust.data,
                    CERTIFICATE("file") CERTIFICATE("dir") CERTIFICATE("node")
                        CERTIFICATE("requests") CERTIFICATE("curl") CERTIFICATE("option"));
    assert_int_equal(reach_read_trust(&(Policy){.allow = LIST("@npm")}, &trust, &err), 0);
    assert_contains(trust.data, CERTIFICATE("npm"));
    assert_true(!strstr(trust.data, "hush\n") && !strstr(trust.data, "PRIVATE"));
    assert_int_equal(reach_read_trust(&(Policy){.ca_files = LIST("key.pem")}, &trust, &err),
                     -EINVAL);
}

TEST(a_registry_that_only_tools_allow_brings_its_authority_once)
{
    set_to_file("npm_config_cafile", NULL, CERTIFICATE("npm"));
    ToolRule tools[] = {
        {"a", .allow = LIST("a.test")}, {"b", .allow = LIST("@npm")}, {"c", .allow = LIST("@npm")}};
    Policy policy = {.rules = {true, tools, 1}};
    AUTO_BUF Buf trust = {0};
    assert_int_equal(reach_read_trust(&policy, &trust, &err), 0);
    assert_null(strstr(trust.data, CERTIFICATE("npm")));

    policy.rules.tool_count = COUNT_OF(tools);
    buf_truncate(&trust, 0);
    assert_int_equal(reach_read_trust(&policy, &trust, &err), 0);
    assert_contains(trust.data, CERTIFICATE("npm"));
    assert_null(strstr(strstr(trust.data, CERTIFICATE("npm")) + 1, CERTIFICATE("npm")));
}

TEST(no_mix_of_blocks_lets_a_key_through)
{
    static const char *const PIECES[] = {
        "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----", KEY, "AAAA", "\r\n", "-"};
    uint64_t seed = 5;
    size_t found = 0;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF Buf text = {0};
        AUTO_BUF Buf out = {0};
        for (int i = 0; i < 12; i++)
            buf_add_text(&text, PIECES[random_below(&seed, COUNT_OF(PIECES))]);
        found += pem_add_certificates(&out, buf_span(&text));
        assert_null(strstr(buf_span(&out).data, "hush"));
    }
    assert_true(found > 0);
}

TEST(no_mix_of_settings_puts_a_password_in_the_guest)
{
    static const char *const PIECES[] = {"\n[global]\n",
                                         "\nindex-url = ",
                                         "\nextra-index-url:",
                                         "\n ",
                                         " ",
                                         "\n#",
                                         " http://me:hush@a.test/simple ",
                                         " https://hush@b.test?hush "};
    uint64_t seed = 6;
    size_t found = 0;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF Buf text = {0};
        AUTO_STRLIST StrList settings = {0};
        AUTO(registry_free) Registry registry = {0};
        for (int i = 0; i < 12; i++)
            buf_add_text(&text, PIECES[random_below(&seed, COUNT_OF(PIECES))]);
        pip_config_add_text(&settings, buf_span(&text));
        (void)pip_config_from_settings(&settings, &registry, &err);
        found += strlist_has(&registry.places, "http://a.test");
        STRLIST_FOREACH (assignment, &registry.guest_env)
            assert_null(strstr(assignment, "hush"));
    }
    assert_true(found > 0);
}

TEST(braces_and_colons_mean_the_same_to_apt)
{
    static const char *const NAMES[] = {"Acquire", "http", "Proxy"};
    static const char *const NOISE[] = {" ",       "\n",      " /* { */ ",
                                        " // }\n", "\n# ;\n", " A { B \"}\"; \"c\"; }; "};
    uint64_t seed = 7;
    for (int round = 0; round < 500; round++) {
        AUTO_BUF Buf text = {0};
        AUTO(apt_config_free) AptConfig config = {0};
        for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
            const char *noise = NOISE[random_below(&seed, COUNT_OF(NOISE))];
            bool opens = random_below(&seed, 2);
            buf_printf(&text, "%s%s%s", NAMES[i], opens ? "{" : "::", opens ? noise : "");
        }
        buf_add_text(&text, "a.test \"http://p.test\";");
        apt_config_add_settings(&config, buf_span(&text));
        assert_string_equal(strlist_get_variable(&config.settings, "acquire::http::proxy::a.test")
                                ?: "",
                            "http://p.test");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_proxy_covers_domains_ports_and_networks),
        cmocka_unit_test(a_network_holds_just_the_addresses_with_its_prefix),
        REACH_TEST(the_plan_has_every_rule_and_takes_any_proxy_setting),
        REACH_TEST(npm_stands_for_downloads_from_the_users_registries),
        REACH_TEST(a_denied_registry_gets_no_route_and_no_variable),
        REACH_TEST(an_address_of_a_registry_never_becomes_a_pattern),
        REACH_TEST(pypi_follows_pip_and_uv),
        REACH_TEST(debian_follows_apts_sources_and_proxies),
        REACH_TEST(trust_has_every_authority_and_never_a_key),
        REACH_TEST(a_registry_that_only_tools_allow_brings_its_authority_once),
        cmocka_unit_test(no_mix_of_blocks_lets_a_key_through),
        REACH_TEST(no_mix_of_settings_puts_a_password_in_the_guest),
        cmocka_unit_test(braces_and_colons_mean_the_same_to_apt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
