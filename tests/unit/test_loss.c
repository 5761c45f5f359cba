/* What counts as a server's data, and what the user is told of it. The agent's part is compiled in.
 */
#include "../../guest/data_names.c" /* NOLINT(bugprone-suspicious-include) */

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "monitor/loss.h"
#include "monitor/root_tree.h"
#include "scratch_home.h"
#include "wire/control.h"

#define PACKAGE "/fourwalls-package/node_modules/@scope/server"

/* As the agent walks. The read-only tree has the folders that lead to `old`. */
static bool counts(const char *path, const char *home, const char *old)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
        if (!folder_may_hold_data(folder, home, !path_beneath(folder, old)))
            return false;
    }
    return file_looks_like_data(path, home, S_IFREG | 0644, 10);
}

TEST(data_counts_wherever_a_server_puts_it)
{
    static const char *const PATHS[] = {
        "/home/a/notes.md",         "/home/a/.config/app/state.json", "/home/a/.local/share/x/db",
        "/data/app.sqlite-wal",     "/var/lib/app/store.db",          PACKAGE "/dist/memory.jsonl",
        "/home/a/blog/catalog.txt", PACKAGE "/new/tasks.json",
    };
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        if (!counts(PATHS[i], "/home/a", PACKAGE "/dist"))
            fail_msg("%s does not count", PATHS[i]);
    assert_true(
        counts("/usr/lib/node_modules/x-cache/a.db", "/h", "/usr/lib/node_modules/x-cache"));
}

TEST(caches_logs_scratch_and_installed_packages_do_not_count)
{
    static const char *const PATHS[] = {
        "/tmp/a.json",
        "/run/a.db",
        "/var/tmp/a/b",
        "/var/log/a",
        "/var/cache/apt/a.bin",
        "/var/lib/dpkg/status",
        "/etc/a.conf",
        "/usr/share/doc/a.txt",
        "/usr/lib/a.txt",
        "/home/a/.cache/x/a.db",
        "/home/a/.npm/_logs/a",
        "/home/a/app/Logs/today",
        "/home/a/server.log.1",
        "/home/a/a.jsonl.12ab.tmp",
        "/home/a/.bash_history",
        "/home/a/x/__pycache__/a.txt",
        "/home/a/p/node_modules/x/a.json",
        "/home/a/p/package-lock.json",
        "/home/a/.local/lib/python3/site-packages/x/a.txt",
        "/fourwalls-package/node_modules/new/a.json",
        "/fourwalls-package/node_modules/@scope/new/a.json",
        (PACKAGE "/node_modules/x/a.json"),
    };
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        if (counts(PATHS[i], "/home/a", PACKAGE "/dist") || counts(PATHS[i], "/home/a", "/usr/lib"))
            fail_msg("%s counts", PATHS[i]);
    assert_false(file_looks_like_data("/data/a", "/h", S_IFREG | 0644, 0));
    assert_false(file_looks_like_data("/data/a", "/h", S_IFREG | 0755, 10));
    assert_false(file_looks_like_data("/data/a", "/h", S_IFLNK | 0644, 10));
}

TEST(a_home_beneath_tmp_is_a_home)
{
    assert_true(counts("/tmp/cache/a/notes.md", "/tmp/cache/a", "/usr"));
    assert_false(counts("/tmp/cache/notes.md", "/tmp/cache/a", "/usr"));
    assert_false(counts("/tmp/notes.md", "/", "/usr"));
}

static Error told;

/* The host's /etc stands for a package at /package. */
static const char *advice_for(char *const *items)
{
    AUTO(files_setup_free) FilesSetup files = {0};
    files_setup_add(&files, SHARE_SYSTEM, "/etc", "/package");
    AUTO_STRLIST StrList paths = {0};
    AUTO_STRLIST StrList keep = {0};
    strlist_add_all(&paths, items);
    loss_explain(&paths, &files, &keep, &told);
    const char *options = strstr(told.fix, "add: ");
    return options ? options + strlen("add: ") : "";
}

#define ADVICE(...) advice_for((char *[]){__VA_ARGS__, NULL})

TEST(the_advice_names_the_fewest_folders_quoted)
{
    assert_string_equal(ADVICE("/a/b/c/1", "/a/b/2", "/a/b/3", "/x/$(y) z/4"),
                        "--keep /a/b --keep '/x/$(y) z'");
    assert_contains(told.text, "/a/b/3 and more");
    assert_string_equal(ADVICE("/package/new.db", "/package/new/1", "/package/ssl/1"),
                        "--keep /package --keep /package/ssl");
}

TEST(no_advice_is_given_that_would_not_work)
{
    assert_string_equal(ADVICE("/top.db", "/a\nb/1", "/package/passwd"), "");
    assert_contains(told.fix, "its own settings");

    AUTO_FREE char *quotes = xasprintf("/%0400d/1", 0);
    memset(quotes + 1, '\'', 400);
    assert_string_equal(ADVICE(quotes, "/a/1"), "--keep /a");
}

TEST(no_advice_would_keep_what_programs_run_unasked)
{
    static char *const PATHS[] = {
        "/h/.bashrc",
        "/h/.ZSHENV",
        "/h/.config/fish/config.fish",
        "/h/.config/autostart/a.desktop",
        "/h/.local/bin/ls",
        "/h/p/.git/hooks/pre-commit",
    };
    assert_string_equal(ADVICE("/h/notes.md", "/h/.notes/db"), "--keep /h");
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        assert_string_equal(ADVICE(PATHS[i]), "");
        assert_contains(told.text, PATHS[i]);
        assert_null(strstr(told.fix, "--keep"));
        /* The folder of an innocent file would keep it too. */
        assert_string_equal(ADVICE("/h/notes.md", PATHS[i]), "");
        assert_string_equal(ADVICE("/h/notes.md", "/h/.notes/db", "/h/a", PATHS[i]),
                            "--keep /h/.notes");
        assert_contains(told.text, PATHS[i]);
        assert_contains(told.fix, "Do not keep");
    }
}

TEST(nothing_kept_takes_the_place_of_what_the_package_has)
{
    AUTO(files_setup_free) FilesSetup files = {0};
    files_setup_add(&files, SHARE_SYSTEM, "/etc", "/package");
    assert_false(mkdir("kept", 0700) || mkdir("kept/ssl", 0700) || mkdir("kept/own", 0700));
    AUTO_FREE char *kept = realpath("kept", NULL);
    assert_int_equal(root_tree_prepare_kept(&files, kept, "/package", &told), 0);

    assert_false(rmdir("kept/ssl") || symlink("own", "kept/ssl"));
    assert_int_equal(root_tree_prepare_kept(&files, kept, "/package", &told), -EEXIST);
    assert_contains(told.text, "/package/ssl");
    assert_false(unlink("kept/ssl") || mkdir("kept/passwd", 0700));
    assert_int_equal(root_tree_prepare_kept(&files, kept, "/package", &told), -EEXIST);

    /* A stand-in from when the package had a folder of that name. */
    const struct timespec times[] = {{STAND_IN_TIME_S}, {STAND_IN_TIME_S}};
    assert_int_equal(utimensat(AT_FDCWD, "kept/passwd", times, 0), 0);
    assert_int_equal(root_tree_prepare_kept(&files, kept, "/package", &told), 0);
    assert_true(access("kept/passwd", F_OK) < 0 && access("kept/own", F_OK) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_counts_wherever_a_server_puts_it),
        cmocka_unit_test(caches_logs_scratch_and_installed_packages_do_not_count),
        cmocka_unit_test(a_home_beneath_tmp_is_a_home),
        cmocka_unit_test(the_advice_names_the_fewest_folders_quoted),
        cmocka_unit_test(no_advice_is_given_that_would_not_work),
        cmocka_unit_test(no_advice_would_keep_what_programs_run_unasked),
        TEST_IN_HOME(nothing_kept_takes_the_place_of_what_the_package_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
