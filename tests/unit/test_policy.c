#include <sys/stat.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/places.h"
#include "base/text.h"
#include "policy/arguments.h"
#include "policy/file.h"
#include "policy/load.h"
#include "policy/trail.h"
#include "policy/units.h"
#include "policy_rig.h"

#define MIB (1024ULL * 1024)

TEST(without_options_nothing_is_granted)
{
    AUTO_POLICY Policy policy = loaded("-- node --read x");
    assert_int_equal(policy.command.count, 3);
    assert_int_equal(policy.grant_count + policy.keep.count + policy.env.count, 0);
    assert_int_equal(policy.cpus, 1);
    assert_int_equal(policy.timeout_ms, 600000);
    assert_false(policy.timeout_given || policy.ignore_scripts || policy.cold ||
                 policy.fresh_calls);
    assert_string_equal(policy.cwd, scratch_home);
}

TEST(the_disk_always_fits_in_the_memory)
{
    static const struct {
        const char *line;
        uint64_t memory_mib, disk_mib;
    } CASES[] = {
        {"-- x", 1024, 512},
        {"--memory=4g -- x", 4096, 2048},
        {"--memory 192M -- x", 192, 64},
        {"--disk 16M -- x", 1024, 16},
        {"--disk 1.5GiB -- x", 2048, 1536},
        {"--memory 1G --disk 896M -- x", 1024, 896},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_POLICY Policy policy = loaded(CASES[i].line);
        assert_int_equal(policy.memory_bytes, CASES[i].memory_mib * MIB);
        assert_int_equal(policy.disk_bytes, CASES[i].disk_mib * MIB);
    }
    refused("--memory 1G --disk 897M -- x", "less than 128M", "--memory 1409M, or --disk 896M");
}

TEST(a_wrong_command_line_names_its_fix)
{
    static const char *const CASES[][3] = {
        {"--raed . -- x", "unknown option --raed", "--read"},
        {"--mount=a -- x", "unknown option --mount", "help run"},
        {"--read -- x", "--read needs a value", "--read PATH"},
        {"--read= -- x", "empty", "Give a path"},
        {"--ignore-scripts=no -- x", "takes no value", "alone"},
        {"--fresh always -- x", "neither session nor call", "Write call"},
        {"npx -y a", "\"--\" is missing", "-- npx ..."},
        {"--read a b -- x", "unexpected argument \"b\"", "Repeat"},
        {"--", "no command", "after --"},
        {"--name ../a -- x", "not a valid name", "letters"},
        {"--memory 191M -- x", "from 192M to 256G", "unit"},
        {"--memory 257G -- x", "from 192M to 256G", "unit"},
        {"--disk 512 -- x", "from 1M to 255G", "unit"},
        {"--cpus 0 -- x", "processors", "1 to 64"},
        {"--cpus 65 -- x", "processors", "1 to 64"},
        {"--timeout 8d -- x", "at most 7d", "none"},
        {"--isolation chroot -- x", "not a tier", "emulated"},
        {"--env FOURWALLS_UNSET -- x", "is not set", "FOURWALLS_UNSET=VALUE"},
        {"--env =a -- x", "name is empty", "NAME=VALUE"},
        {"--read gone -- x", "gone does not exist", "create it"},
        {"--read $HOME -- x", "does not exist", "only a leading ~/"},
        {"--read / -- x", "whole file system", "Name only"},
        {"--read /proc/self/cwd -- x", "its own /proc", "Name only"},
        {"--write /dev/null -- x", "its own /dev", "Name only"},
        {"--keep /a/../sys/b -- x", "its own /sys", "Name only"},
        {"--keep / -- x", "whole file system", "Name only"},
        {"--keep ~ --read . -- x", "both granted and under --keep", "alone"},
        {"--kernel . -- x", "not a file", "kernel image"},
        {"--policy . -- x", "not an ordinary file", "JSON"},
        {"--policy a --policy b -- x", "twice", "one policy"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        refused(CASES[i][0], CASES[i][1], CASES[i][2]);
    accepted("--memory 256G --disk 255G --cpus 64 --timeout 7d --name a.b_c-1 --keep /data -- x");
}

TEST(only_files_and_folders_are_granted)
{
    scratch_write("file", "");
    assert_int_equal(mknod("socket", S_IFSOCK | 0600, 0) | mkfifo("pipe", 0600), 0);
    assert_int_equal(symlink("/", "root") | symlink("loop", "loop"), 0);
    accepted("--read file -- x");
    refused("--read socket -- x", "is a socket", "files and folders");
    refused("--read pipe -- x", "is a named pipe", "files and folders");
    refused("--read root -- x", "whole file system", "Name only");
    refused("--read loop -- x", "cannot reach", "Check the path");
    refused("--cwd file -- x", "not a folder", "Name the folder");
}

TEST(a_path_that_is_read_and_written_is_read_only)
{
    scratch_write("a/b/file", "");
    assert_int_equal(symlink("a", "link"), 0);
    AUTO_POLICY Policy first = loaded("--write ~/a --read link -- x");
    assert_int_equal(first.grant_count, 1);
    assert_int_equal(first.grants[0].kind, GRANT_READ);
    assert_in_home(first.grants[0].path, "a");
    assert_in_home(first.grants[0].alias, "link");

    AUTO_POLICY Policy second = loaded("--read a --write a/ --write a/b -- x");
    AUTO_FREE char *file = path_join(scratch_home, "a/b/file");
    assert_int_equal(second.grants[0].kind, GRANT_READ);
    assert_int_equal(policy_grant_for(&second, file)->kind, GRANT_WRITE);
    assert_null(policy_grant_for(&second, scratch_home));
}

TEST(two_hundred_paths_fit)
{
    AUTO_BUF Buf line = {0};
    for (int i = 0; i < POLICY_MAX_PATHS; i++)
        buf_printf(&line, "--keep /k%d ", i);
    AUTO_FREE char *full = xasprintf("%s-- x", line.data);
    AUTO_FREE char *over = xasprintf("%s--read . -- x", line.data);
    accepted(full);
    refused(over, "more than 200", "Name a folder");
}

TEST(options_add_to_lists_and_override_values)
{
    scratch_write("conf/data/file", "");
    scratch_write("conf/p.json",
                  "{\"version\": 1, \"command\": [\"a\"], \"read\": [\"data\"], \"cpus\": 2,"
                  " \"env\": {\"A\": \"1\", \"B\": 2}, \"ignore_scripts\": true,"
                  " \"isolation\": \"kvm\", \"cwd\": \"new\"}");
    setenv("A", "secret", 1);
    AUTO_POLICY Policy policy =
        loaded("--cpus 3 --policy conf/p.json --read conf --env A --timeout none -- b");
    assert_in_home(policy.grants[0].path, "conf/data");
    assert_in_home(policy.grants[1].path, "conf");
    assert_in_home(policy.cwd, "conf/new");
    assert_int_equal(policy.cpus, 3);
    assert_string_equal(strlist_get_variable(&policy.env, "A"), "secret");
    assert_string_equal(strlist_get_variable(&policy.env, "B"), "2");
    assert_string_equal(policy.command.items[0], "b");
    assert_true(policy.ignore_scripts && policy.timeout_given && policy.timeout_ms == 0);

    AUTO_BUF Buf described = {0};
    Span value;
    Error err;
    policy_describe(&policy, &described);
    assert_int_equal(jspan_check(buf_span(&described), &value, &err), 0);
    assert_contains(described.data, "\"env\":[\"A\",\"B\"]");
    assert_null(strstr(described.data, "secret\""));

    accepted("--policy conf/p.json --isolation kvm");
    refused("--isolation auto --policy conf/p.json", "would weaken kvm", "Leave this out");
    refused("--policy conf/p.json --isolation emulated", "would weaken kvm", "Leave this out");
    refused("--policy conf/p.json --isolation wasm", "would weaken kvm", "says kvm");
    refused("--isolation emulated --isolation wasm -- x", "would weaken emulated", "says emulated");
    refused("--isolation auto --isolation wasm -- x", "would weaken auto", "says auto");
    accepted("--isolation wasm --isolation emulated -- x");
    accepted("--isolation wasm -- x");
}

TEST(how_fresh_a_machine_is_can_be_set_and_is_on_record)
{
    scratch_write("p.json", "{\"fresh\": \"call\", \"cold\": true}");
    static const char *const CASES[][2] = {
        {"-- x", "\"fresh\":\"session\",\"cold\":false"},
        {"--fresh call -- x", "\"fresh\":\"call\",\"cold\":false"},
        {"--cold -- x", "\"fresh\":\"session\",\"cold\":true"},
        {"--policy p.json -- x", "\"fresh\":\"call\",\"cold\":true"},
        {"--fresh=session --policy p.json -- x", "\"fresh\":\"session\",\"cold\":true"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_POLICY Policy policy = loaded(CASES[i][0]);
        AUTO_BUF Buf described = {0};
        policy_describe(&policy, &described);
        assert_contains(described.data, CASES[i][1]);
    }
}

TEST(a_name_never_comes_from_the_current_folder)
{
    scratch_write("mine", "{\"cpus\": 2}");
    scratch_write("mine.json", "{\"cpus\": 2}");
    refused("--policy mine -- x", "no policy named mine", ".config/fourwalls/policies/mine.json");
    scratch_write(".config/fourwalls/policies/mine.json", "{\"cpus\": 3}");
    AUTO_POLICY Policy policy = loaded("--policy mine -- x");
    assert_int_equal(policy.cpus, 3);
}

TEST(a_wrong_file_names_its_line)
{
    static const char *const CASES[][3] = {
        {"/* a\nb */ {\n\"wirte\":\n[]}", "p.json: line 3: unknown key \"wirte\"", "\"write\""},
        {"{\"policy\": \"a\"}", "unknown key", "nearest"},
        {"{\"read\": [\".\",\r\n\"gone\"]}", "line 2: \"read\": ", "create it"},
        {"{\"cpus\": 1,\n\"cpus\": 2}", "line 2: duplicate", "once"},
        {"{\"ignore-scripts\": true, \"ignore_scripts\": false}", "same key", "Remove"},
        {"{\"cpus\": 1\n\"name\": \"a\"}", "line 2, column", "comma"},
        {"{\"read\": [,]}", "line 1, column", "comma"},
        {"{} /* open", "line 1, column", "not closed"},
        {"{\"read\": \"a\"}", "must be a list", "[\"PATH\"]"},
        {"{\"command\": \"npx a\"}", "must be a list", "\"npx\""},
        {"{\"command\": []}", "must be a list", "\"npx\""},
        {"{\"env\": {\"A=B\": \"c\"}}", "names with their values", "NAME"},
        {"{\"ignore-scripts\": \"no\"}", "true or false", "true"},
        {"{\"name\": \"a\\u0000b\"}", "\\u0000", ""},
        {"{\"name\": \"\xe9\"}", "line 1", "UTF-8"},
        {"{\"new\": 1,\n\"version\": 2}", "line 2: the file has version 2", "Upgrade"},
        {"[]", "must be a JSON object", "{"},
        {"// nothing\n", "empty", "{}"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        file_refused(CASES[i][0], CASES[i][1], CASES[i][2]);

    Error err;
    AUTO_FREE char *path = path_join(scratch_home, "p.json");
    assert_int_equal(file_replace(path, (Span){"\xff\xfe{\0}\0", 6}, &err), 0);
    refused("--policy p.json -- x", "UTF-16", "Save the file as UTF-8");

    AUTO_FREE char *largest = xasprintf("%-*s", POLICY_MAX_FILE_BYTES, "{}");
    AUTO_FREE char *over = xasprintf("%s ", largest);
    scratch_write("p.json", largest);
    accepted("--policy p.json -- x");
    file_refused(over, "limit of 1M", "policy file");
}

TEST(layout_never_changes_what_a_file_says)
{
    /* NULL stands where a trailing comma may. */
    static const char *const TOKENS[] = {
        "{",
        "\"env\"",
        ":",
        "[",
        "\"A=//a/*b*/,]\"",
        ",",
        "\"B=\\\"\\\\\"",
        NULL,
        "]",
        ",",
        "\"cpus\"",
        ":",
        "2",
        NULL,
        "}",
    };
    static const char *const GAPS[] = {
        "", " ", "\t", "\n", "\r\n", "// \" ] /*\n", "// a\r", "/* \" , // */", "/*\n*/", "/***/",
    };
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF Buf text = {0};
        buf_add_text(&text, random_below(&seed, 2) ? "\xef\xbb\xbf" : "");
        for (size_t i = 0; i < COUNT_OF(TOKENS); i++) {
            buf_add_text(&text, TOKENS[i] ?: random_below(&seed, 2) ? "," : "");
            buf_add_text(&text, GAPS[random_below(&seed, COUNT_OF(GAPS))]);
        }
        AUTO(settings_free) Settings settings = {0};
        Error err;
        if (policy_file_parse(buf_span(&text), &settings, &err) < 0)
            fail_msg("%s in: %s", err.text, text.data);
        assert_int_equal(settings.count, 3);
        assert_string_equal(settings.items[0].value, "A=//a/*b*/,]");
        assert_string_equal(settings.items[1].value, "B=\"\\");
        assert_string_equal(settings.items[2].value, "2");
    }
}

TEST(sizes_and_times_read_back)
{
    uint64_t seed = 2;
    uint64_t value = 0;
    for (int round = 0; round < 2000; round++) {
        uint64_t bytes = (uint64_t)random_below(&seed, 5000) << random_below(&seed, 36);
        AUTO_FREE char *size = text_size(bytes);
        assert_true(units_parse_size(size, &value));
        assert_int_equal(value, bytes);
        uint32_t ms = random_below(&seed, UINT32_MAX);
        AUTO_FREE char *time = xasprintf("%u.%03us", ms / 1000, ms % 1000);
        assert_true(units_parse_time(time, &value));
        assert_int_equal(value, ms);
    }
    static const char *const BAD[] = {"", "-1", "1.", ".5", "1,5", "1e3", "0x1", "99999999999999T"};
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_false(units_parse_size(BAD[i], &value) || units_parse_time(BAD[i], &value));
}

TEST(a_trail_ends_where_the_kernel_does)
{
    static const char *const NAMES[] = {"a", "b", "up", "deep", "whole", "loop", "f", ".", ".."};
    scratch_write("a/b/f", "");
    assert_int_equal(symlink("..", "a/up") | symlink("a/up/a/b", "deep"), 0);
    assert_int_equal(symlink(scratch_home, "a/b/whole") | symlink("loop", "loop"), 0);
    uint64_t seed = 3;
    for (int round = 0; round < 3000; round++) {
        AUTO_BUF Buf path = {0};
        buf_add_text(&path, scratch_home);
        for (uint32_t left = random_below(&seed, 6); left > 0; left--)
            buf_printf(&path, "/%s", NAMES[random_below(&seed, COUNT_OF(NAMES))]);
        AUTO_FREE char *real = realpath(path.data, NULL);
        AUTO_TRAIL Trail trail = trail_follow(path.data);
        assert_int_equal(trail.error == 0, real != NULL);
        if (real)
            assert_string_equal(trail.real, real);
    }
}

TEST(a_session_cannot_write_its_policy_or_kernel)
{
    scratch_write("work/sub/p.json", "{}");
    scratch_write("safe/p.json", "{}");
    assert_int_equal(symlink("../safe", "work/out") | symlink("work/out", "through"), 0);
    accepted("--policy safe/p.json --kernel safe/p.json --write work -- x");
    accepted("--policy work/sub/p.json --read work -- x");
    refused("--policy work/sub/p.json --write work -- x", "its policy file", "narrower");
    refused("--policy safe/p.json --write safe/p.json -- x", "its policy file", "narrower");
    refused("--policy work/sub/p.json --write work --read work/sub -- x", "its policy", "narrower");
    refused("--policy through/p.json --write work -- x", "its policy file", "link");
    refused("--policy work/sub/../../safe/p.json --write work -- x", "its policy file", "link");
    refused("--kernel work/out/p.json --write work -- x", "the guest kernel", "link");
}

TEST(a_session_cannot_write_our_program)
{
    Error err;
    AUTO_FREE char *program = NULL;
    assert_int_equal(place_program(&program, &err), 0);
    AUTO_FREE char *folder = path_parent(program);
    assert_int_equal(symlink(folder, "bin"), 0);
    accepted("--read bin -- x");
    refused("--write bin -- x", "the fourwalls program", "narrower");
}

TEST(our_folders_may_be_inside_a_grant_but_not_hold_one)
{
    scratch_write(".config/fourwalls/policies/a.json", "{}");
    scratch_write("elsewhere/file", "");
    accepted("--write ~ --policy a -- x");
    refused("--read ~/.config/fourwalls/policies -- x", "belongs to fourwalls", "Copy");
    /* The broker guards the folders, but not a link on the way to them. */
    assert_int_equal(symlink("elsewhere", ".cache"), 0);
    accepted("--write ~/elsewhere -- x");
    refused("--write ~ -- x", "the folder of fourwalls", "link");
}

TEST(a_planted_link_widens_no_grant)
{
    scratch_write("work/real/file", "");
    scratch_write("work/.env", "");
    scratch_write("private/key", "");
    assert_int_equal(symlink("../private", "work/out") | symlink("real", "work/in"), 0);
    assert_int_equal(symlink(".env", "work/dot"), 0);
    accepted("--write work --read work/in/file -- x");
    accepted("--read work --read work/out -- x");
    refused("--read work/out/key --write work -- x", "leads out of it", "private/key");
    refused("--write work --write work/dot -- x", "leads to a dot file", "work/.env");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_HOME(without_options_nothing_is_granted),
        TEST_IN_HOME(the_disk_always_fits_in_the_memory),
        TEST_IN_HOME(a_wrong_command_line_names_its_fix),
        TEST_IN_HOME(only_files_and_folders_are_granted),
        TEST_IN_HOME(a_path_that_is_read_and_written_is_read_only),
        TEST_IN_HOME(two_hundred_paths_fit),
        TEST_IN_HOME(options_add_to_lists_and_override_values),
        TEST_IN_HOME(how_fresh_a_machine_is_can_be_set_and_is_on_record),
        TEST_IN_HOME(a_name_never_comes_from_the_current_folder),
        TEST_IN_HOME(a_wrong_file_names_its_line),
        TEST_IN_HOME(layout_never_changes_what_a_file_says),
        TEST_IN_HOME(sizes_and_times_read_back),
        TEST_IN_HOME(a_trail_ends_where_the_kernel_does),
        TEST_IN_HOME(a_session_cannot_write_its_policy_or_kernel),
        TEST_IN_HOME(a_session_cannot_write_our_program),
        TEST_IN_HOME(our_folders_may_be_inside_a_grant_but_not_hold_one),
        TEST_IN_HOME(a_planted_link_widens_no_grant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
