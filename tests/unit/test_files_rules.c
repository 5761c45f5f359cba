#include "base/alloc.h"
#include "base/buf.h"
#include "files/permit.h"
#include "files/rules.h"
#include "unit.h"

static Bars judge(const char *grant, const char *rest)
{
    AUTO_FREE char *path = xasprintf("%s%s%s", grant, rest[0] ? "/" : "", rest);
    AUTO_FREE char *folded = rules_fold(path);
    return rules_judge(folded, rules_depth(rest));
}

static void assert_all(const char *grant, const char *paths, Bars expected)
{
    AUTO_FREE char *list = xstrdup(paths);
    char *rest = NULL;
    for (char *path = strtok_r(list, " ", &rest); path; path = strtok_r(NULL, " ", &rest))
        if ((judge(grant, path) & ~BAR_ANCHOR) != expected)
            fail_msg("%s beneath %s has bars %#x", path, grant, judge(grant, path));
}

TEST(credentials_are_hidden_at_any_depth)
{
    assert_all("/p",
               ".env a/b/.env.local .ssh/id_rsa .aws .npmrc .netrc .pypirc .git-credentials "
               ".gnupg/x .kube/config .docker/config.json .config/gcloud/x .config/gh/hosts.yml "
               ".local/share/keyrings/x .mozilla/firefox .config/google-chrome-beta .bash_history",
               BAR_SECRET);
    assert_all("/h", ".cache/huggingface/token .cache/huggingface/stored_tokens", BAR_SECRET);
    assert_all("/h", ".cache/huggingface/hub/m/tokenizer.json", 0);
    assert_all("/p", "env .env.example .env.local.sample .env.template .environment .docker/x", 0);
}

TEST(what_the_host_obeys_is_read_only)
{
    assert_all("/p",
               ".git .git/config .git/hooks/pre-commit a/.git/modules/m/config "
               ".git/modules/m/hooks/x .git/worktrees/w/config.worktree .git/commondir .husky/x "
               ".mcp.json .claude.json .config/Claude/claude_desktop_config.json .cursor/mcp.json "
               ".config/Code/User/mcp.json .vscode/tasks.json .codex/config.toml "
               ".gemini/settings.json .codeium/windsurf/mcp_config.json .config/zed/settings.json "
               ".copilot/mcp-config.json a.code-workspace .envrc .bashrc .zshenv .gitconfig "
               ".config/autostart/x.desktop .config/systemd/user/x.service",
               BAR_OBEYED);
    assert_all("/p",
               "config hooks/x .git/index .git/HEAD .git/config.lock .git/refs/heads/config "
               ".git/modules/m/refs/heads/hooks .gitignore .github/workflows/x .config/app/x",
               0);
}

TEST(naming_a_path_lifts_its_own_rule_and_no_other)
{
    assert_all("/h/.ssh", "id_rsa", 0);
    assert_all("/h", "s/fourwalls/keys/seal.key fourwalls/secrets fourwalls/records", BAR_SECRET);
    assert_all("/h", "fourwalls/src/keys.c", 0);
    assert_all("/h/.ssh", ".env", BAR_SECRET);
    assert_all("/p/.git/hooks", "pre-commit", 0);
    assert_all("/p/.git", "hooks hooks/pre-commit config", BAR_OBEYED);
    assert_all("/h/.config", "gh/hosts.yml", BAR_SECRET);
    assert_all("/h/.config", "autostart/x", BAR_OBEYED);
    assert_all("/h/.vscode/extensions/e", "index.js", 0);
    assert_int_equal(judge("/p/.git/config", ""), 0);
    assert_int_equal(judge("/p/.git", ""), 0);
}

TEST(packages_may_ship_special_names_but_no_repository)
{
    assert_all("/p", "node_modules/a/.npmrc node_modules/a/.vscode/x a/node_modules/b/.husky", 0);
    assert_all("/p/node_modules", "a/.env", 0);
    assert_all("/p", "node_modules/a/.git node_modules/a/.git/config", BAR_OBEYED);
    assert_all("/p", ".ssh/node_modules/x", BAR_SECRET);
    assert_all("/lib/node_modules/tool", ".env", BAR_SECRET);
}

TEST(the_start_of_a_longer_rule_is_an_anchor)
{
    assert_int_equal(judge("/h", ".config"), BAR_ANCHOR);
    assert_int_equal(judge("/h", ".local/share"), BAR_ANCHOR);
    assert_int_equal(judge("/h", ".git/modules/m"), BAR_ANCHOR);
    assert_int_equal(judge("/h", ".config/app"), 0);
}

TEST(no_spelling_that_a_file_system_folds_escapes)
{
    assert_all("/p", ".ENV .\u00dfh .\u017fsh .\u212aube .e\u200cnv .env.", BAR_SECRET);
    assert_all("/p", ".GIT/con\ufb01g .git./HOOKS", BAR_OBEYED);
    assert_all("/p", ".\u00e9nv \xff.env", 0);
}

TEST(short_names_are_hidden_because_they_may_stand_for_any_other)
{
    assert_all("/p", "GIT~1/config ENV~1 a/MCP~12.JSO GI7EBA~1 _GIT4A~K node_modules/a/git~1.",
               BAR_SHORT_NAME);
    assert_all("/p", "a~ a.txt~ a.~1~ a~b ~ a~HEAD longname~1 a~1.json a.b~1", 0);
    assert_all("/c/PROGRA~1", "a", 0);
}

TEST(the_toolchain_hides_only_credentials)
{
    assert_int_equal(rules_judge_system("/usr/local/etc/npmrc", 3), BAR_SECRET);
    assert_int_equal(rules_judge_system("/opt/py/pip.conf", 3), BAR_SECRET);
    assert_int_equal(rules_judge_system("/usr/local/etc", 3), 0);
    assert_int_equal(rules_judge_system("/usr/lib/x/.vscode", 3), 0);
    assert_int_equal(rules_judge_system("/usr/src/app/.env", 3), BAR_SECRET);
    assert_int_equal(rules_judge_system("/usr/src/app/.aws/config", 4), BAR_SECRET);
    assert_int_equal(rules_judge_system("/usr/var/fourwalls/keys/seal.key", 4), BAR_SECRET);
    assert_int_equal(rules_judge_system("/usr/share/doc/fourwalls/secrets.md", 4), 0);
    assert_int_equal(rules_judge_system("/usr/src/app/.env.example", 3), 0);
    assert_int_equal(rules_judge_system("/p/node_modules/a/.env", 3), 0);
    assert_int_equal(rules_judge_system("/usr/lib/python3/dist-packages/a/.env", 5), 0);
    assert_int_equal(rules_judge_system("/h/.var/app/x/bin/node", 2), 0);
    assert_int_equal(rules_judge_system("/etc/npmrc", 1), BAR_SECRET);
    assert_int_equal(rules_judge_system("/etc/npmrc", 0), 0);
}

static void add_random_names(Buf *path, uint64_t *seed)
{
    static const char *const NAMES[] = {
        "a",   ".git",   "hooks", "config",       "modules", ".Config", "gh",     ".ENV",
        "..a", "\u200b", ". .",   "node_modules", ".vscode", "\xc3",    ".local", "share",
    };
    for (uint32_t left = 1 + random_below(seed, 3); left > 0; left--)
        buf_printf(path, "%s%s", path->size ? "/" : "", NAMES[random_below(seed, COUNT_OF(NAMES))]);
}

TEST(folding_is_settled_and_keeps_the_components)
{
    uint64_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        AUTO_BUF Buf path = {0};
        add_random_names(&path, &seed);
        AUTO_FREE char *once = rules_fold(path.data);
        AUTO_FREE char *twice = rules_fold(once);
        assert_string_equal(once, twice);
        assert_int_equal(rules_depth(once), rules_depth(path.data));
    }
}

/* This is why a rename need not look inside a folder. */
TEST(names_are_judged_alike_in_any_two_ordinary_folders)
{
    uint64_t seed = 2;
    int compared = 0;
    for (int i = 0; i < 20000; i++) {
        AUTO_BUF Buf folder = {0};
        AUTO_BUF Buf inside = {0};
        add_random_names(&folder, &seed);
        add_random_names(&inside, &seed);
        if (judge("/p", folder.data) != 0 || strstr(folder.data, "node_modules"))
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s", folder.data, inside.data);
        assert_int_equal(judge("/p", path), judge("/p", inside.data));
        compared++;
    }
    assert_true(compared > 1000);
}

TEST(the_disk_keeps_256_mib_or_two_percent)
{
    const uint64_t mib = 1024 * 1024;
    struct statfs large = {.f_frsize = mib, .f_blocks = 1000000, .f_bavail = 300};
    assert_true(disk_has_room(&large, 44 * mib));
    assert_false(disk_has_room(&large, 44 * mib + 1));
    struct statfs small = {.f_frsize = mib, .f_blocks = 100, .f_bavail = 3};
    assert_true(disk_has_room(&small, mib));
    assert_false(disk_has_room(&small, mib + 1));
    assert_false(disk_has_room(&small, UINT64_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_are_hidden_at_any_depth),
        cmocka_unit_test(what_the_host_obeys_is_read_only),
        cmocka_unit_test(naming_a_path_lifts_its_own_rule_and_no_other),
        cmocka_unit_test(packages_may_ship_special_names_but_no_repository),
        cmocka_unit_test(the_start_of_a_longer_rule_is_an_anchor),
        cmocka_unit_test(no_spelling_that_a_file_system_folds_escapes),
        cmocka_unit_test(short_names_are_hidden_because_they_may_stand_for_any_other),
        cmocka_unit_test(the_toolchain_hides_only_credentials),
        cmocka_unit_test(folding_is_settled_and_keeps_the_components),
        cmocka_unit_test(names_are_judged_alike_in_any_two_ordinary_folders),
        cmocka_unit_test(the_disk_keeps_256_mib_or_two_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
