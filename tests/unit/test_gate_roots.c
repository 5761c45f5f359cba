#include <limits.h>

#include "gate/roots.h"
#include "gate/roots_uri.h"
#include "guard_rig.h"

#define ROOT(path) "{'uri':'file://" path "'}"

/* Takes the pairs of GateSetup. */
#define START(...) start((char *[]){__VA_ARGS__, NULL})

static void start(char *const *folders)
{
    strlist_add_all(&guard_rig.setup.folders, folders);
    guard_rig_start((const Guard *const[]){&ROOTS_GUARD, NULL});
}

static void client_answers(const char *body)
{
    server_sends("{@,'id':1,'method':'roots/list'}");
    EXPECT_TRACE("call roots/list\nclient");
    client_sends("{@,'id':1,%s}", body);
}

#define EXPECT_TOLD(before, roots) \
    EXPECT_TRACE(before "result\nserver {@,'id':1,'result':{'roots':[" roots "]}}")

static void assert_path(const char *uri, const char *expected)
{
    AUTO_FREE char *path = roots_uri_read(span_of(uri));
    assert_string_equal(path ?: "none", expected);
}

TEST(a_uri_is_read_in_each_usual_spelling)
{
    assert_path("file:///a/b", "/a/b");
    assert_path("FILE://LocalHost/a/b/", "/a/b");
    assert_path("file:/a/./b//c", "/a/b/c");
    assert_path("file:///a%20b/c d/%C3%a9/100%", "/a b/c d/\xc3\xa9/100%");
    assert_path("file:///a/..b/%252e%252e", "/a/..b/%2e%2e");
    assert_path("file:///", "/");
}

TEST(a_uri_that_receivers_could_read_differently_names_nothing)
{
    static const char *const URIS[] = {
        "",
        "/a",
        "file:a",
        "file://",
        "file://host/a",
        "file://localhost.test/a",
        "file:////host/a",
        "https:///a",
        "file:///a/../b",
        "file:///a/%2e%2E",
        "file:///a/.\t./b",
        "file:///a/.. ",
        "file:///a/..\\b",
        "file:///a%2Fb",
        "file:///a%00",
        "file:///a?/b",
        "file:///a#/b",
    };
    for (size_t i = 0; i < COUNT_OF(URIS); i++)
        assert_path(URIS[i], "none");
    assert_null(roots_uri_read((Span){"file:///a\0b", 11}));
    AUTO_FREE char *longest = xasprintf("file:///%0*d", PATH_MAX - 2, 0);
    AUTO_FREE char *too_long = xasprintf("%s0", longest);
    assert_path(longest, longest + strlen("file://"));
    assert_path(too_long, "none");
}

TEST(every_path_comes_back_from_its_uri)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF Buf path = {0};
        for (uint32_t parts = 1 + random_below(&seed, 4); parts > 0; parts--) {
            buf_add_text(&path, "/x");
            for (uint32_t left = random_below(&seed, 6); left > 0; left--) {
                int byte = 1 + (int)random_below(&seed, 255);
                buf_add_byte(&path, byte == '/' ? '%' : byte);
            }
        }
        AUTO_BUF Buf uri = {0};
        roots_uri_put(&uri, path.data);
        assert_path(uri.data, path.data);
    }
}

TEST(roots_inside_the_grants_keep_their_bytes)
{
    START("/a", "/a", "/real", "/link");
    client_answers(
        "'result':{'roots':[ {'name':'A', 'uri':'file://localhost/%61/x'} , " ROOT("/link/y") "]}");
    EXPECT_TOLD("", " {'name':'A', 'uri':'file://localhost/%61/x'} , " ROOT("/link/y"));
}

TEST(other_roots_give_way_to_the_folders_with_one_notice)
{
    START("/a", "/a", "/b c", "/b c");
    client_answers("'result':{'roots':[" ROOT("/ab") "," ROOT("/a/x") "," ROOT("/") "]}");
    EXPECT_TOLD("notice the server was not told of the client\n", ROOT("/a/x") "," ROOT("/b%20c"));
    client_answers("'result':{'roots':[" ROOT("/private/../a") "," ROOT("/a/../private") "]}");
    EXPECT_TOLD("", ROOT("/a") "," ROOT("/b%20c"));
}

TEST(a_root_in_a_mounted_folder_gives_way_to_the_mount_without_a_notice)
{
    strlist_add_all(&guard_rig.setup.mounted, (char *[]){"/real", "/link", NULL});
    START("/work", "/work");
    client_answers("'result':{'roots':[" ROOT("/real") "," ROOT("/link/x") "]}");
    EXPECT_TOLD("", ROOT("/work"));
    client_answers("'result':{'roots':[" ROOT("/real") "," ROOT("/really") "]}");
    EXPECT_TOLD("notice the server was not told of the client\n", ROOT("/work"));
}

TEST(a_root_counts_for_each_folder_around_it)
{
    START("/a", "/a", "/a/b", "/a/b", "/a/c", "/a/c");
    client_answers("'result':{'roots':[" ROOT("/a/b/x") "]}");
    EXPECT_TOLD("", ROOT("/a/b/x") "," ROOT("/a/c"));
}

TEST(an_answer_of_another_shape_tells_only_the_folders)
{
    START("/a", "/a");
    static const char *const BODIES[] = {
        "'result':{}",
        "'result':{'Roots':[" ROOT("/private") "]}",
        "'result':{'roots':'/private','cwd':'/private'}",
        "'result':{'roots':['file:///private',{'uri':7},null]}",
        "'result':['/private']",
        "'error':{'code':-32603,'message':'cannot read /private'}",
    };
    for (size_t i = 0; i < COUNT_OF(BODIES); i++) {
        client_answers(BODIES[i]);
        EXPECT_TOLD("", ROOT("/a"));
    }
    client_answers("'result':{'roots':[{'uri':'file:///a','URI':'file:///private'}]}");
    EXPECT_TOLD("notice\n", ROOT("/a"));
    client_answers("'result':{'roots':[{'uri':'file:///a','ur\\u0131':'file:///private'}]}");
    EXPECT_TOLD("", ROOT("/a"));
}

TEST(without_folders_an_error_stays_one_but_loses_its_words)
{
    START(NULL);
    client_answers("'error':{'code':-32601,'message':'/private','data':'/private'}");
    assert_null(strstr(guard_rig.trace.data, "private"));
    EXPECT_TRACE("error\nserver {@,'id':1,'error':{'code':-32601,");
    client_answers("'result':{'roots':[" ROOT("/private") "]}");
    EXPECT_TOLD("notice\n", "");
}

TEST(roots_are_filtered_under_any_method_and_in_a_batch)
{
    START("/a", "/a");
    server_sends("[{@,'id':1,'method':'tasks/result'},{@,'id':2,'method':'ping'}]");
    client_sends("[{@,'id':1,'result':{'roots':[" ROOT("/private") "]}},{@,'id':2,'result':{}}]");
    EXPECT_TRACE("call\nclient\nclient\nnotice\nresult\n"
                 "server [{@,'id':1,'result':{'roots':[" ROOT("/a") "]}},{@,'id':2,'result':{}}]");
}

TEST(modern_answers_are_filtered_in_retries_and_task_updates)
{
    START("/a", "/a");
#define ANSWERS(path) \
    "'inputResponses':{'r':{'roots':[" ROOT(path) "]},'e':{'content':{'roots':'/mine'}}}}}"
    client_sends("{@,'id':1,'method':'tools/call','params':{'name':'t'," ANSWERS("/private"));
    EXPECT_TRACE("notice\ncall t\n"
                 "server {@,'id':1,'method':'tools/call','params':{'name':'t'," ANSWERS("/a"));
    client_sends("{@,'id':2,'method':'tasks/update','params':{" ANSWERS("/private"));
    EXPECT_TRACE("call\nserver {@,'id':2,'method':'tasks/update','params':{" ANSWERS("/a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_uri_is_read_in_each_usual_spelling),
        RIG_TEST(a_uri_that_receivers_could_read_differently_names_nothing),
        RIG_TEST(every_path_comes_back_from_its_uri),
        RIG_TEST(roots_inside_the_grants_keep_their_bytes),
        RIG_TEST(other_roots_give_way_to_the_folders_with_one_notice),
        RIG_TEST(a_root_in_a_mounted_folder_gives_way_to_the_mount_without_a_notice),
        RIG_TEST(a_root_counts_for_each_folder_around_it),
        RIG_TEST(an_answer_of_another_shape_tells_only_the_folders),
        RIG_TEST(without_folders_an_error_stays_one_but_loses_its_words),
        RIG_TEST(roots_are_filtered_under_any_method_and_in_a_batch),
        RIG_TEST(modern_answers_are_filtered_in_retries_and_task_updates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
