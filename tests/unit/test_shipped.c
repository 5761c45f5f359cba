#include <errno.h>

#include "base/alloc.h"
#include "policy/shipped.h"
#include "unit.h"

static const char SAMPLE[] = "{\"version\":1,\"policies\":{"
                             "\"b\":{\"summary\":\"s\",\"npm\":[\"p\"],\"oci\":[\"i\",\"j\"]},"
                             "\"a\":{\"summary\":\"t\",\"variant-of\":\"b\"}}}";

static void assert_picks(const char *type, const char *package, const char *expected)
{
    AUTO(shipped_index_free) ShippedIndex index = {0};
    Error err;
    assert_int_equal(shipped_load_index(&index, &err), 0);
    const ShippedEntry *entry = shipped_index_pick(&index, type, package);
    assert_string_equal(entry ? entry->name : "none", expected);
}

static void a_package_gets_its_full_policy(void **state)
{
    (void)state;
    assert_picks("npm", "@modelcontextprotocol/server-github", "github");
    assert_picks("oci", "docker.io/mcp/github", "github");
    assert_picks("pypi", "mcp-server-fetch", "fetch");
    /* Anyone may have these names, and would get the policy's secrets. */
    assert_picks("npm", "mcp-server-fetch", "none");
    assert_picks("npm", "server-github", "none");
    assert_picks("oci", "example.com/mcp/github", "none");
    assert_picks("gem", "tavily-mcp", "none");
}

static void only_a_listed_name_has_a_path(void **state)
{
    (void)state;
    AUTO_STRLIST StrList names = {0};
    Error err;
    assert_int_equal(shipped_list(&names, &err), 0);
    assert_true(strlist_has(&names, "github-read"));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = NULL;
        assert_int_equal(shipped_path(names.items[i], &path, &err), 0);
        assert_int_equal(access(path, R_OK), 0);
        assert_true(i == 0 || strcmp(names.items[i - 1], names.items[i]) < 0);
    }
    char *none = NULL;
    assert_int_equal(shipped_path("../policies/github", &none, &err), -ENOENT);
}

static void assert_refused(const char *text, const char *cause)
{
    AUTO(shipped_index_free) ShippedIndex index = {0};
    Error err;
    assert_true(shipped_index_parse(span_of(text), &index, &err) < 0);
    assert_contains(err.text, cause);
}

static void a_bad_index_is_refused(void **state)
{
    (void)state;
    assert_refused("{\"version\":2,\"policies\":{}}", "version");
    assert_refused("[]", "must be an object");
    assert_refused("{\"policies\":{\"../a\":{\"summary\":\"s\"}}}", "no name for a policy");
    assert_refused("{\"policies\":{\"a\":{}}}", "no \"summary\"");
    assert_refused("{\"policies\":{\"a\":{\"gem\":[]}}}", "unknown key");
    assert_refused("{\"policies\":{\"a\":{\"npm\":\"p\"}}}", "not a list");
    assert_refused("{\"policies\":{\"a\":{\"npm\":[1]}}}", "not a string");
}

static void no_changed_byte_gives_a_name_with_a_slash(void **state)
{
    (void)state;
    size_t accepted = 0;
    for (size_t at = 0; SAMPLE[at]; at++) {
        for (const char *byte = "/\"{}[],1 x"; *byte; byte++) {
            AUTO_FREE char *text = xstrdup(SAMPLE);
            text[at] = *byte;
            AUTO(shipped_index_free) ShippedIndex index = {0};
            Error err;
            if (shipped_index_parse(span_of(text), &index, &err) < 0)
                continue;
            accepted++;
            for (size_t i = 0; i < index.count; i++)
                assert_true(index.entries[i].summary && !strchr(index.entries[i].name, '/'));
        }
    }
    assert_true(accepted > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_package_gets_its_full_policy),
        cmocka_unit_test(only_a_listed_name_has_a_path),
        cmocka_unit_test(a_bad_index_is_refused),
        cmocka_unit_test(no_changed_byte_gives_a_name_with_a_slash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
