/* Installing at run time: naming what was fetched, and leading an image's apt to a mirror. */
#include "base/alloc.h"
#include "base/percent.h"
#include "net/apt_image.h"
#include "net/fetched.h"
#include "package/apt_config.h"
#include "package/environment.h"
#include "scratch_home.h"

static void assert_fetched(const char *target, const char *expected)
{
    Fetched found;
    AUTO_FREE char *text = fetched_identify(target, &found)
                               ? xasprintf("%s %s %s", found.registry, found.name, found.version)
                               : xstrdup("");
    assert_string_equal(text, expected);
}

TEST(an_archives_path_names_its_package)
{
    static const char *const CASES[][2] = {
        {"/left-pad/-/left-pad-1.3.0-rc.1.tgz?x=1.whl", "npm left-pad 1.3.0-rc.1"},
        {"/repo/npm/@a%2fb-2/-/b-2-1.0.0.tgz", "npm @a/b-2 1.0.0"},
        {"/api/npm/@a/b/-/@a/b-1.0.0.tgz", "npm @a/b 1.0.0"},
        {"/packages/ab/cd/Zope.Interface-6.0%2Bcpu-1-cp311-abi3-any.whl",
         "pypi zope-interface 6.0+cpu"},
        {"/packages/ab/python-dateutil-2.9.0.post0.tar.gz", "pypi python-dateutil 2.9.0.post0"},
        {"/debian/pool/main/g/g%2b%2b-12_12.2%7erc1-14_amd64.deb", "debian g++-12 12.2~rc1-14"},
        {"/packages/a-1.0-py3-none-any.whl.metadata", ""},
        {"/releases/tool-1.0.tar.gz", ""},
        {"/a/-/b-1.0.0.tgz", ""},
        {"/-/1.tgz", ""},
        {"/a%1b_1_all.deb", ""},
        {"/a_1_all.deb%00.txt", ""},
        {"/left-pad", ""},
        {"*", ""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_fetched(CASES[i][0], CASES[i][1]);
}

static char *random_word(uint64_t *seed, const char *first, const char *others)
{
    Buf word = {0};
    buf_add_text(&word, first);
    for (uint32_t left = random_below(seed, 12); left > 0; left--)
        buf_add_byte(&word, others[random_below(seed, (uint32_t)strlen(others))]);
    return buf_take(&word);
}

TEST(any_name_and_version_come_back_from_their_path)
{
    uint64_t seed = 11;
    for (int round = 0; round < 500; round++) {
        AUTO_FREE char *name = random_word(&seed, "a", "ab1-.+");
        AUTO_FREE char *version = random_word(&seed, "1", "0a.-+~");
        AUTO_BUF Buf encoded = {0};
        percent_encode(&encoded, span_of(version));
        AUTO_FREE char *tarball = xasprintf("/x/@s/%s/-/%s-%s.tgz", name, name, encoded.data);
        AUTO_FREE char *of_npm = xasprintf("npm @s/%s %s", name, version);
        assert_fetched(tarball, of_npm);
        AUTO_FREE char *deb = xasprintf("/pool/%s_%s_all.deb", name, encoded.data);
        AUTO_FREE char *of_debian = xasprintf("debian %s %s", name, version);
        assert_fetched(deb, of_debian);
    }
}

TEST(a_virtual_environments_home_is_read_whatever_surrounds_it)
{
    uint64_t seed = 5;
    for (int round = 0; round < 500; round++) {
        AUTO_FREE char *noise = random_word(&seed, "x", "home= \r\n");
        AUTO_FREE char *blanks = random_word(&seed, "", " \t");
        AUTO_FREE char *path = random_word(&seed, "/", "a =/#");
        AUTO_FREE char *text = xasprintf("homes=1\n%shome%s=%s%sz%s\r\n%s", blanks, blanks, blanks,
                                         path, blanks, noise);
        AUTO_FREE char *expected = xasprintf("%sz", path);
        AUTO_FREE char *home = environment_setting(text, "home");
        assert_string_equal(home, expected);
    }
}

TEST(a_third_partys_source_is_not_taken_for_debians_mirror)
{
    scratch_write("sources.list", "deb https://a.test/linux/debian bookworm stable\n"
                                  "deb [signed-by=/k.gpg] https://b.test/debian bookworm main\n"
                                  "deb https://c.test/chrome/deb/ stable main\n"
                                  "deb http://d.test/ubuntu noble main\n");
    AUTO(registry_free) Registry registry = {0};
    Error err;
    assert_int_equal(apt_config_load(scratch_home, &registry, &err), 0);
    assert_string_equal(registry.mirrors.archive, "http://deb.debian.org/debian");
    assert_true(strlist_has(&registry.places, registry.mirrors.security));

    registry_free(&registry);
    scratch_write("sources.list.d/a.list", "deb http://e.test/tools bookworm main\n");
    scratch_write("sources.list.d/debian.sources",
                  "URIs: https://me:hush@f.test/debian/\nSuites: trixie\nComponents: main contrib\n"
                  "Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg\n\n"
                  "URIs: http://g.test/safe\nSuites: trixie-security\nComponents: main\n");
    assert_int_equal(apt_config_load(scratch_home, &registry, &err), 0);
    assert_string_equal(registry.mirrors.archive, "https://f.test/debian");
    assert_string_equal(registry.mirrors.security, "http://g.test/safe");
    assert_false(strlist_has(&registry.places, "http://deb.debian.org/debian"));
}

TEST(a_source_on_the_hosts_disk_is_no_mirror)
{
    scratch_write("sources.list", "deb file:/srv/debian bookworm main\n"
                                  "deb http://m.test/debian bookworm main\n");
    AUTO(registry_free) Registry registry = {0};
    Error err;
    assert_int_equal(apt_config_load(scratch_home, &registry, &err), 0);
    assert_string_equal(registry.mirrors.archive ?: "", "http://m.test/debian");
}

TEST(an_image_gets_the_mirrors_and_keeps_its_release)
{
    scratch_write("etc/apt/sources.list", "deb http://deb.debian.org/debian/ sid main\n"
                                          "deb http://security.debian.org/debian-security s main\n"
                                          "deb http://deb.debian.org.test/debian sid main");
    scratch_write("etc/apt/sources.list.d/a.sources",
                  "URIs: https://deb.debian.org/debian-security\n");
    scratch_write("etc/apt/sources.list.d/other.list", "deb http://other.test/ x main\n");
    scratch_write("hush", "deb http://deb.debian.org/debian hush main\n");
    AUTO_FREE char *link = xasprintf("%s/etc/apt/sources.list.d/b.list", scratch_home);
    assert_int_equal(symlink("../../../hush", link), 0);

    AUTO(files_setup_free) FilesSetup files = {0};
    AUTO_STRLIST StrList pairs = {0};
    files_setup_add(&files, SHARE_SYSTEM, scratch_home, "/");
    apt_image_add_files(&(AptMirrors){"http://m.test/d"}, &files, &pairs);
    assert_int_equal(pairs.count, 4);
    assert_string_equal(pairs.items[0], "/etc/apt/sources.list");
    assert_string_equal(pairs.items[1], "deb http://m.test/d sid main\n"
                                        "# deb http://security.debian.org/debian-security s main\n"
                                        "deb http://deb.debian.org.test/debian sid main");
    assert_string_equal(pairs.items[3],
                        "Enabled: no\nURIs: https://deb.debian.org/debian-security\n");
}

#define IN_HOME(test) cmocka_unit_test_setup_teardown(test, scratch_home_enter, scratch_home_leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_archives_path_names_its_package),
        cmocka_unit_test(any_name_and_version_come_back_from_their_path),
        cmocka_unit_test(a_virtual_environments_home_is_read_whatever_surrounds_it),
        IN_HOME(a_third_partys_source_is_not_taken_for_debians_mirror),
        IN_HOME(a_source_on_the_hosts_disk_is_no_mirror),
        IN_HOME(an_image_gets_the_mirrors_and_keeps_its_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
