#include <sys/file.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "package/cache.h"
#include "package/entry.h"
#include "policy/config.h"
#include "scratch_home.h"

#define CACHE ".cache/fourwalls/"
#define SNAPSHOTS CACHE "snapshots/"
#define PACKAGES CACHE "packages/"
#define SETTINGS ".config/fourwalls/settings.json"

enum {
    MIB = 1024 * 1024,
    HOUR_S = 3600,
    WEEK_S = 7 * 24 * HOUR_S,
};

static void set_age(const char *path, time_t age_s)
{
    const struct timespec then = {.tv_sec = time(NULL) - age_s};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}

/* Random, so that no file system stores it in less than 1M. */
static void put_file(const char *path)
{
    static uint32_t words[MIB / sizeof(uint32_t)];
    static uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = random_below(&seed, UINT32_MAX);
    scratch_write(path, "");
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(write_all(fd, words, sizeof(words)), 0);
}

/* Sparse, and with a time of change that says nothing, as real ones are. */
static void put_snapshot(const char *path, time_t age_s)
{
    put_file(path);
    assert_int_equal(truncate(path, 1024L * MIB), 0);
    const struct timespec times[] = {{.tv_sec = time(NULL) - age_s}, {.tv_sec = 1000000000}};
    assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

static void put_folder(const char *path, time_t age_s)
{
    AUTO_FREE char *file = path_join(path, ENTRY_TREE "/bin");
    put_file(file);
    set_age(path, age_s);
}

static void put_marker(const char *path, time_t age_s)
{
    scratch_write(path, "");
    set_age(path, age_s);
}

static int hold(const char *path, int operation)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(fd, operation), 0);
    return fd;
}

static bool exists(const char *path)
{
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void keep_within(const char *size)
{
    AUTO_FREE char *text = xasprintf("{\"cache-size\": \"%s\"}", size);
    scratch_write(SETTINGS, text);
    cache_keep_within_limit();
}

/* Returns how many items are left. */
static size_t remove_all(void)
{
    AUTO(cache_free) Cache cache = {0};
    Error err;
    assert_int_equal(cache_survey(&cache, &err), 0);
    assert_int_equal(cache_trim(&cache, 0, 0, &err), 0);
    size_t left = 0;
    for (size_t i = 0; i < cache.count; i++) {
        assert_true(cache.items[i].removed != cache.items[i].busy);
        left += cache.items[i].busy;
    }
    return left;
}

TEST(snapshots_go_first_and_trees_last_each_by_last_use)
{
    static const char *const ORDER[] = {
        SNAPSHOTS "b.snap", SNAPSHOTS "a.snap", PACKAGES "p/work", PACKAGES "q/1", PACKAGES "p/1",
    };
    put_snapshot(ORDER[0], 2L * HOUR_S);
    put_snapshot(ORDER[1], HOUR_S);
    put_folder(ORDER[2], 3L * HOUR_S);
    put_folder(ORDER[3], 2L * WEEK_S);
    put_folder(ORDER[4], WEEK_S);
    for (size_t gone = 0; gone <= COUNT_OF(ORDER); gone++) {
        AUTO_FREE char *size = xasprintf("%zu.5M", COUNT_OF(ORDER) - gone);
        keep_within(size);
        for (size_t i = 0; i < COUNT_OF(ORDER); i++)
            assert_int_equal(exists(ORDER[i]), i >= gone);
    }
}

TEST(a_new_snapshot_stays_and_costs_no_tree)
{
    put_snapshot(SNAPSHOTS "new.snap", 0);
    put_snapshot(SNAPSHOTS "old.snap", HOUR_S);
    put_folder(PACKAGES "p/1", WEEK_S);
    keep_within("1.5M");
    assert_true(exists(SNAPSHOTS "new.snap") && exists(PACKAGES "p/1"));
    assert_false(exists(SNAPSHOTS "old.snap"));
    assert_int_equal(remove_all(), 0);
}

TEST(opening_a_tree_counts_as_use)
{
    Error err;
    put_folder(PACKAGES "p/draft", 0);
    put_folder(PACKAGES "q/1", HOUR_S);
    AUTO_FREE char *draft = path_join(scratch_home, PACKAGES "p/draft");
    AUTO_FREE char *entry = path_join(scratch_home, PACKAGES "p/1");
    assert_int_equal(entry_commit(draft, entry, "bin", &err), 0);
    set_age(entry, WEEK_S);
    assert_int_equal(close(entry_open(entry, "bin", false)), 0);
    keep_within("1.5M");
    assert_true(exists(entry));
    assert_false(exists(PACKAGES "q/1"));
}

TEST(what_a_session_holds_stays)
{
    put_marker(SNAPSHOTS "a.lock", WEEK_S);
    put_folder(PACKAGES "running/1", WEEK_S);
    put_folder(PACKAGES "preparing/1", WEEK_S);
    put_folder(PACKAGES "preparing/work", WEEK_S);
    {
        AUTO_CLOSE int lock_fd = hold(SNAPSHOTS "a.lock", LOCK_EX);
        AUTO_CLOSE int tree_fd = hold(PACKAGES "running/1", LOCK_SH);
        AUTO_CLOSE int turn_fd = hold(PACKAGES "preparing", LOCK_EX);
        assert_int_equal(remove_all(), 4);
        assert_true(exists(SNAPSHOTS "a.lock") && exists(PACKAGES "running/1/tree/bin"));
    }
    assert_int_equal(remove_all(), 0);
    assert_false(exists(SNAPSHOTS "a.lock") || exists(PACKAGES "running/1"));
}

TEST(stale_leftovers_go_even_within_the_limit)
{
    put_marker(SNAPSHOTS "old.lock", WEEK_S);
    put_marker(SNAPSHOTS "old.declined", WEEK_S);
    put_marker(SNAPSHOTS "new.declined", HOUR_S / 2);
    put_folder(PACKAGES "old/work", WEEK_S);
    put_folder(PACKAGES "new/work", HOUR_S);
    put_snapshot(SNAPSHOTS "old.snap", WEEK_S);
    cache_keep_within_limit();
    assert_false(exists(SNAPSHOTS "old.lock") || exists(SNAPSHOTS "old.declined") ||
                 exists(PACKAGES "old/work"));
    assert_true(exists(SNAPSHOTS "new.declined") && exists(PACKAGES "new/work") &&
                exists(SNAPSHOTS "old.snap"));
}

TEST(no_link_is_followed)
{
    put_file("outside/inner/file");
    put_folder(PACKAGES "p/1", WEEK_S);
    AUTO_FREE char *outside = path_join(scratch_home, "outside");
    static const char *const LINKS[] = {
        CACHE "snapshots", PACKAGES "q", PACKAGES "p/2", PACKAGES "p/work", PACKAGES "p/1/tree/a",
    };
    for (size_t i = 0; i < COUNT_OF(LINKS); i++)
        assert_int_equal(symlink(outside, LINKS[i]), 0);
    AUTO(cache_free) Cache cache = {0};
    Error err;
    assert_int_equal(cache_survey(&cache, &err), 0);
    assert_in_range(cache.bytes, MIB, 2 * MIB - 1);
    assert_int_equal(remove_all(), 0);
    assert_false(exists(PACKAGES "p/1"));
    assert_true(exists("outside/inner/file"));
}

TEST(wrong_settings_are_named_and_remove_nothing)
{
    static const char *const CASES[][2] = {
        {"{\"cache_size\": \"1G\"}", "unknown key"},
        {"{\"cache-size\": 8}", "not a size"},
        {"{\"cache-size\": [\"1G\"]}", "not a size"},
        {"{\"cache-size\": \"1K\", \"version\": 2}", "version 2"},
        {"[]", "JSON object"},
        {"{\n\"cache-size\" \"1K\"}", "line 2"},
    };
    Config config;
    Error err;
    put_snapshot(SNAPSHOTS "a.snap", WEEK_S);
    assert_int_equal(config_load(&config, &err), 0);
    assert_int_equal(config.cache_bytes, 4096ULL * MIB);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        scratch_write(SETTINGS, CASES[i][0]);
        assert_true(config_load(&config, &err) < 0);
        assert_contains(err.text, "settings.json");
        assert_contains(err.text, CASES[i][1]);
        cache_keep_within_limit();
        assert_true(exists(SNAPSHOTS "a.snap"));
    }
    scratch_write(SETTINGS, "{\"version\": 1, // small\r\n\"cache-size\": \"1K\",}");
    cache_keep_within_limit();
    assert_false(exists(SNAPSHOTS "a.snap"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_HOME(snapshots_go_first_and_trees_last_each_by_last_use),
        TEST_IN_HOME(a_new_snapshot_stays_and_costs_no_tree),
        TEST_IN_HOME(opening_a_tree_counts_as_use),
        TEST_IN_HOME(what_a_session_holds_stays),
        TEST_IN_HOME(stale_leftovers_go_even_within_the_limit),
        TEST_IN_HOME(no_link_is_followed),
        TEST_IN_HOME(wrong_settings_are_named_and_remove_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
