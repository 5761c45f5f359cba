#include <errno.h>
#include <sys/stat.h>

#include "base/listing.h"
#include "client_samples.h"
#include "clients/layout.h"
#include "clients/restore.h"
#include "clients/rewrite.h"
#include "scratch_home.h"
#include "secret/store.h"

#define CONFIG(name) AUTO(client_config_free) ClientConfig name = {0}
#define NOTES ".local/state/fourwalls/wrapped"

/* Every token of the tests, as pairs; unwrap() starts from them, so that no store is needed. */
static StrList known_tokens;

typedef struct {
    ClientConfig config;
    Rewrite rewrites[8];
    size_t count;
} Wrapping;

static void wrapping_free(Wrapping *wrapping)
{
    for (size_t i = 0; i < wrapping->count; i++)
        rewrite_free(&wrapping->rewrites[i]);
    client_config_free(&wrapping->config);
}

static void check(int r, const Error *err)
{
    if (r < 0)
        fail_msg("%s", err->text);
}

static char *content_of(const char *path)
{
    Buf text = {0};
    Error err;
    check(file_read(path, SIZE_MAX / 8, &text, &err), &err);
    return buf_take(&text);
}

static void assert_content(const char *path, const char *expected)
{
    AUTO_FREE char *text = content_of(path);
    assert_string_equal(text, expected);
}

static void edit(const char *path, const char *from, const char *to)
{
    AUTO_FREE char *text = content_of(path);
    const char *at = strstr(text, from);
    if (!at)
        fail_msg("%s is not in %s", from, text);
    AUTO_FREE char *edited = xasprintf("%.*s%s%s", (int)(at - text), text, to, at + strlen(from));
    scratch_write(path, edited);
}

/* A token runs from "tok" to the end of its word. Returns the word with a placeholder. */
static char *move_token(Rewrite *rewrite, const char *word)
{
    const char *token = strstr(word, "tok0");
    if (!token)
        return xstrdup(word);
    AUTO_FREE char *name = xasprintf("T%.4s", token + 3);
    strlist_add_all(&rewrite->tokens, (char *[]){name, (char *)token, NULL});
    return xasprintf("%.*s{{%s}}", (int)(token - word), word, name);
}

static void plan_wrap(const char *path, Wrapping *wrapping)
{
    Error err;
    check(client_config_read(path, &wrapping->config, &err), &err);
    strlist_free(&known_tokens);
    for (size_t i = 0; i < wrapping->config.count; i++) {
        const ClientEntry *entry = &wrapping->config.entries[i];
        if (strcmp(entry->name, "bare") == 0)
            continue;
        Rewrite *rewrite = &wrapping->rewrites[wrapping->count++];
        rewrite->entry = i;
        AUTO_FREE char *policy = xasprintf("p%zu", i);
        strlist_add_all(&rewrite->command,
                        (char *[]){"/b/fourwalls", "run", "--policy", policy, "--", NULL});
        STRLIST_FOREACH (word, &entry->command)
            if (strcmp(word, "-y") != 0)
                strlist_take(&rewrite->command, move_token(rewrite, word));
        STRLIST_FOREACH (assignment, &entry->env) {
            free(move_token(rewrite, assignment));
            if (!text_starts_with(assignment, "KEEP"))
                strlist_take(&rewrite->dropped_env, xstrndup(assignment, strcspn(assignment, "=")));
        }
        if (i == 2)
            strlist_add_all(&rewrite->added_env, (char *[]){"NEW=${input:a}", "N.2=", NULL});
        strlist_add_all(&known_tokens, rewrite->tokens.items);
    }
}

/* Returns the diff. */
static char *wrap(const char *path)
{
    AUTO(wrapping_free) Wrapping it = {0};
    plan_wrap(path, &it);
    Error err;
    Buf diff = {0};
    check(rewrite_show(&it.config, it.rewrites, it.count, &diff, &err), &err);
    check(rewrite_apply(&it.config, it.rewrites, it.count, &err), &err);
    return buf_take(&diff);
}

/* Returns the diff, the problems and the remarks. */
static char *unwrap(const char *path)
{
    CONFIG(config);
    AUTO(restore_plan_free) RestorePlan plan = {0};
    strlist_add_all(&plan.tokens, known_tokens.items);
    Error err;
    check(client_config_read(path, &config, &err), &err);
    check(restore_plan(&config, &(StrList){0}, &plan, &err), &err);
    check(restore_apply(&config, &plan, &err), &err);
    for (size_t i = 0; i < plan.count; i++) {
        buf_printf(&plan.diff, "%s %s\n", plan.items[i].problem ?: "", plan.items[i].fix ?: "");
        STRLIST_FOREACH (remark, &plan.items[i].remarks)
            buf_printf(&plan.diff, "%s\n", remark);
    }
    return buf_take(&plan.diff);
}

static StrList note_paths(void)
{
    AUTO_STRLIST StrList names = {0};
    AUTO_CLOSE int fd = open(NOTES, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert_int_equal(folder_list(fd, &names), 0);
    StrList paths = {0};
    STRLIST_FOREACH (name, &names)
        strlist_take(&paths, path_join(NOTES, name));
    return paths;
}

/* In no spelling, and not after a second round of escapes either. */
static void assert_no_token(const char *text)
{
    AUTO_FREE char *plain = xstrdup(text);
    for (int round = 0; round < 2; round++) {
        Buf next = {0};
        for (Span rest = span_of(plain); rest.size > 0;) {
            size_t size = doc_string_step(rest, true, &next) ?: 1;
            rest = (Span){rest.data + size, rest.size - size};
        }
        free(plain);
        plain = buf_take(&next);
        if (strstr(plain, "tok0"))
            fail_msg("a token is in %s", text);
    }
}

static void assert_no_token_on_disk(const char *path)
{
    AUTO_STRLIST StrList paths = note_paths();
    assert_true(paths.count > 0);
    strlist_add(&paths, path);
    STRLIST_FOREACH (each, &paths) {
        AUTO_FREE char *text = content_of(each);
        assert_no_token(text);
    }
}

TEST(wrap_then_unwrap_is_the_identity)
{
    for (uint64_t seed = 0; seed < 120; seed++) {
        const char *path = seed % 2 ? "a.toml" : "a.json";
        AUTO_FREE char *text = sample_config(seed, seed % 2);
        scratch_write(path, text);
        AUTO_FREE char *there = wrap(path);
        assert_no_token(there);
        assert_no_token_on_disk(path);
        AUTO_FREE char *back = unwrap(path);
        assert_no_token(back);
        assert_content(path, text);
        AUTO_STRLIST StrList left = note_paths();
        assert_int_equal(left.count, 0);
    }
}

TEST(entries_come_back_when_none_of_their_bytes_fit)
{
    for (uint64_t seed = 1000; seed < 1080; seed++) {
        const char *path = seed % 2 ? "a.toml" : "a.json";
        AUTO_FREE char *text = sample_config(seed, seed % 2);
        scratch_write(path, text);
        CONFIG(before);
        CONFIG(after);
        Error err;
        check(client_config_read(path, &before, &err), &err);
        free(wrap(path));
        AUTO_STRLIST StrList notes = note_paths();
        STRLIST_FOREACH (note, &notes) {
            AUTO_FREE char *noted = content_of(note);
            for (char *at = noted; (at = strstr(at, "\"digest\": \"")); at++)
                at[strlen("\"digest\": \"")] = 'x';
            scratch_write(note, noted);
        }
        AUTO_FREE char *said = unwrap(path);
        check(client_config_read(path, &after, &err), &err);
        for (size_t i = 0; i < before.count; i++)
            if (!client_entries_equal(&before.entries[i], &after.entries[i]))
                fail_msg("%s\nbecame\n%s\n%s", text, after.text.data, said);
    }
}

static const char PRETTY[] =
    "{\r\n\t\"mcpServers\": {\r\n\t\t\"gh\": {\r\n"
    "\t\t\t\"command\": \"npx\", // why\r\n"
    "\t\t\t\"args\": [\r\n\t\t\t\t\"pkg\"\r\n\t\t\t],\r\n"
    "\t\t\t\"env\": {\r\n\t\t\t\t\"KEEP\": \"1\",\r\n"
    "\t\t\t\t\"TOKEN\": \"tok0001\\/secret\"\r\n\t\t\t}\r\n\t\t}\r\n\t}\r\n}";

TEST(edits_follow_the_style_of_the_file)
{
    static const char *const CASES[][3] = {
        {"a.json", PRETTY,
         "{\r\n\t\"mcpServers\": {\r\n\t\t\"gh\": {\r\n"
         "\t\t\t\"command\": \"/b/fourwalls\", // why\r\n\t\t\t\"args\": [\r\n\t\t\t\t\"run\",\r\n"
         "\t\t\t\t\"--policy\",\r\n\t\t\t\t\"p0\",\r\n\t\t\t\t\"--\",\r\n\t\t\t\t\"npx\",\r\n"
         "\t\t\t\t\"pkg\"\r\n\t\t\t],\r\n\t\t\t\"env\": {\r\n\t\t\t\t\"KEEP\": \"1\"\r\n\t\t\t}\r\n"
         "\t\t}\r\n\t}\r\n}"},
        {"a.json", "{\"servers\":{\"a\":{\"command\":\"x\",\"env\":{\"A\":\"1\",\"KEEP\":\"\"}}}}",
         "{\"servers\":{\"a\":{\"command\":\"/b/fourwalls\",\"args\":[\"run\",\"--policy\",\"p0\","
         "\"--\",\"x\"],\"env\":{\"KEEP\":\"\"}}}}"},
        {"a.toml", "[mcp_servers]\n  a.command = 'x' # c\n  a.env.A = '1' # d\n  a.env.B = '2'",
         "[mcp_servers]\n  a.command = '/b/fourwalls' # c\n"
         "  a.args = ['run', '--policy', 'p0', '--', 'x']\n  # d"},
        {"a.toml",
         "[mcp_servers]\nbare.command = 'x'\na = {command = 'x'}\n[mcp_servers.b]\ncommand = 'x'\n"
         "[mcp_servers.b.env]\nKEEP = '1' # c\n",
         "[mcp_servers]\nbare.command = 'x'\n"
         "a = {command = '/b/fourwalls', args = ['run', '--policy', 'p1', '--', 'x']}\n"
         "[mcp_servers.b]\ncommand = '/b/fourwalls'\nargs = ['run', '--policy', 'p2', '--', 'x']\n"
         "[mcp_servers.b.env]\nKEEP = '1' # c\nNEW = '${input:a}'\n\"N.2\" = ''\n"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        scratch_write(CASES[i][0], CASES[i][1]);
        free(wrap(CASES[i][0]));
        assert_content(CASES[i][0], CASES[i][2]);
        free(unwrap(CASES[i][0]));
        assert_content(CASES[i][0], CASES[i][1]);
    }
}

TEST(edits_made_in_between_survive)
{
    static const char *const EDITS[][2] = {
        {"\"gh\": {", "\"new\": {\"command\": \"y\"},\r\n\t\t\"renamed\": {"},
        {"\"pkg\"", "\"pkg@2\",\r\n\t\t\t\t\"--more\""},
        {"\"KEEP\": \"1\"", "\"FIRST\": \"0\",\r\n\t\t\t\t\"KEEP\": \"1\""},
        {"// why", "// because"},
    };
    for (size_t i = 0; i < COUNT_OF(EDITS); i++) {
        scratch_write("a.json", PRETTY);
        scratch_write("expected", PRETTY);
        free(wrap("a.json"));
        edit("a.json", EDITS[i][0], EDITS[i][1]);
        edit("expected", EDITS[i][0], EDITS[i][1]);
        /* That env is no longer as it was left, so the token is spelled anew. */
        if (i == 2)
            edit("expected", "\\/", "/");
        free(unwrap("a.json"));
        AUTO_FREE char *expected = content_of("expected");
        assert_content("a.json", expected);
    }
}

TEST(a_reformatted_and_moved_file_comes_back)
{
    scratch_write("a.json", "{\"servers\": {\"a\": {\"command\": \"x\", \"args\": [\"k=tok0001\"], "
                            "\"env\": {\"A\": \"tok0002\", \"B\": \"tok0003\"}}}}");
    free(wrap("a.json"));
    scratch_write(
        "b.json",
        "{\"servers\":{\"a\":{\"env\":{\"B\":\"new\"},\"args\":[\"run\",\"--cold\","
        "\"--policy\",\"p0\",\"--\",\"x\",\"-v\",\"k={{T0001}}\"],\"command\":\"fourwalls\"}}}");
    AUTO_FREE char *said = unwrap("b.json");
    assert_content("b.json", "{\"servers\":{\"a\":{\"env\":{\"A\":\"tok0002\",\"B\":\"new\"},"
                             "\"args\":[\"-v\",\"k=tok0001\"],\"command\":\"x\"}}}");
    assert_contains(said, "B was set again");
    AUTO_STRLIST StrList notes = note_paths();
    assert_int_equal(notes.count, 1);
}

TEST(a_save_by_the_client_stays_unless_it_changed_the_entry)
{
    scratch_write("a.json", PRETTY);
    AUTO(wrapping_free) Wrapping it = {0};
    plan_wrap("a.json", &it);
    Error err;
    edit("a.json", "pkg", "other");
    AUTO_FREE char *changed = content_of("a.json");
    assert_int_equal(rewrite_apply(&it.config, it.rewrites, it.count, &err), -EAGAIN);
    assert_content("a.json", changed);

    scratch_write("a.json", PRETTY);
    edit("a.json", "\"gh\"", "\"bare\": {\"command\": \"y\"}, \"gh\"");
    AUTO_FREE char *saved = content_of("a.json");
    check(rewrite_apply(&it.config, it.rewrites, it.count, &err), &err);
    assert_no_token_on_disk("a.json");
    free(unwrap("a.json"));
    assert_content("a.json", saved);
}

TEST(links_and_modes_stay_and_what_cannot_be_replaced_is_refused)
{
    scratch_write("dot files/real", PRETTY);
    scratch_write("dot files/.real.fourwalls", "left by a kill");
    assert_int_equal(symlink("dot files/real", "a.json") | chmod("a.json", 0640), 0);
    free(wrap("a.json"));
    struct stat st;
    assert_true(lstat("a.json", &st) == 0 && S_ISLNK(st.st_mode));
    assert_true(stat("a.json", &st) == 0 && (st.st_mode & 0777) == 0640);
    assert_int_equal(access("dot files/.real.fourwalls", F_OK), -1);
    free(unwrap("a.json"));

    AUTO(wrapping_free) Wrapping it = {0};
    plan_wrap("a.json", &it);
    Error err;
    assert_int_equal(chmod("a.json", 0444), 0);
    assert_int_equal(rewrite_apply(&it.config, it.rewrites, it.count, &err), -EACCES);
    assert_contains(err.fix, "chmod u+w '/");
    assert_int_equal(chmod("a.json", 0644) | link("dot files/real", "twin"), 0);
    assert_int_equal(rewrite_apply(&it.config, it.rewrites, it.count, &err), -EMLINK);
    assert_content("a.json", PRETTY);
}

TEST(no_config_changes_before_its_note_is_saved)
{
    scratch_write("a.json", PRETTY);
    scratch_write(NOTES, "a file in the way");
    AUTO(wrapping_free) Wrapping it = {0};
    plan_wrap("a.json", &it);
    Error err;
    assert_true(rewrite_apply(&it.config, it.rewrites, it.count, &err) < 0);
    assert_content("a.json", PRETTY);

    /* As after a kill between the note and the config. */
    assert_int_equal(unlink(NOTES), 0);
    free(wrap("a.json"));
    scratch_write("a.json", PRETTY);
    free(unwrap("a.json"));
    free(wrap("a.json"));
    free(unwrap("a.json"));
    assert_content("a.json", PRETTY);
}

TEST(the_diff_shows_no_token_and_names_those_that_stay)
{
    scratch_write(
        "a.json",
        "{\"servers\":{\"bare\":{\"command\":\"y\",\"env\":{\"A\":\"hush\"}},\"a\":{"
        "\"command\":\"x\",\"headers\":{\"A\":\"hush\"},\"args\":[/* hush */\"--api-key\",\"hush\","
        "\"db://u:hush@h\",\"X_TOKEN=hush\",\"hush4567890123456789\",\"\\u001b\xe2\x80\xae\"],"
        "\"env\":{\"T\":\"tok0001/"
        "long\",\"KEEP\":\"hush\",\"KEEP2\":\"${A}\",\"KEEP3\":\"${A:-hush}\"}}}}\n"
        "// \"T\": \"tok0001\\/long\"\n");
    AUTO_FREE char *diff = wrap("a.json");
    assert_no_token(diff);
    assert_null(strstr(diff, "hush"));
    assert_null(strstr(diff, "\x80\xae"));
    assert_contains(diff, "+\"command\":\"/b/fourwalls\"");
    assert_contains(diff, "\"KEEP2\":\"${A}\"");
    assert_contains(diff, "the token T0001 also stands in");
    assert_contains(diff, "on line 2 ");
    AUTO_STRLIST StrList notes = note_paths();
    assert_int_equal(notes.count, 1);
    STRLIST_FOREACH (path, &notes) {
        AUTO_FREE char *note = content_of(path);
        assert_null(strstr(note, "hush"));
    }
}

TEST(tokens_in_copies_and_short_ones_are_named_too)
{
    static const char TEXT[] = "[mcp_servers.tok01]\ncommand = 'x'\nenv.A = 'tok01'\n"
                               "# x-tok01 tok012 tok01://\n# A = 'tok01'\n";
    scratch_write("a.toml", TEXT);
    scratch_write("a.toml.bak", TEXT);
    scratch_write("a.toml~", "nothing");
    AUTO_FREE char *diff = wrap("a.toml");
    assert_contains(diff, "/a.toml, on line 5 ");
    assert_contains(diff, "/a.toml.bak, on lines 3, 5.");
    assert_null(strstr(diff, "a.toml~"));
}

TEST(a_token_leaves_comments_and_comes_back_to_them)
{
    static const char *const CASES[][3] = {
        {"a.json",
         "{\"x\": \"\\\" // tok0001-long-one\", /* it's tok0001-long-one*/\r\n"
         "\"servers\": {\"a\": {\"command\": \"x\", \"env\": {\r\n"
         "// \"T\": \"tok0001-long-one\", [stored as T0002]\r\n\"T\": \"tok0001-long-one\"}},"
         "\"b\": {\"command\": \"x\", \"args\": [\"tok0001-long-one\", \"tok0002\"]}}}",
         "{\"x\": \"\\\" // tok0001-long-one\", /* it's [stored as T0001]*/"},
        {"a.toml",
         "x = \"\"\"\n# tok0001-long-one\"\"\"\"\ny = '\\' # tok0001-long-one\n"
         "[mcp_servers.a]\ncommand = 'x'\nenv.T = 'tok0001-long-one' # was tok0001-long-one",
         "\n# tok0001-long-one\"\"\"\"\ny = '\\' # [stored as T0001]\n"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        scratch_write(CASES[i][0], CASES[i][1]);
        AUTO_FREE char *diff = wrap(CASES[i][0]);
        assert_contains(diff, "The token T0001 also leaves the file's comments.");
        AUTO_FREE char *text = content_of(CASES[i][0]);
        assert_contains(text, CASES[i][2]);
        assert_no_token(strstr(text, "[stored as"));
        free(unwrap(CASES[i][0]));
        assert_content(CASES[i][0], CASES[i][1]);
    }
}

TEST(a_projects_file_gets_back_only_its_own_tokens)
{
    scratch_write("app/.mcp.json", PRETTY);
    free(wrap("app/.mcp.json"));
    AUTO_FREE char *wrapped = content_of("app/.mcp.json");
    Error err;
    check(secret_store_set("T0001", span_of("tok0001/secret"), KEPT_IN_FILE, &err), &err);
    const char *const texts[] = {wrapped,
                                 "{\"servers\": {\"z\": {\"command\": \"fourwalls\", \"args\": "
                                 "[\"run\", \"--secret\", \"T0001@h.test\", \"--\", \"x\"]}}}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        scratch_write("clone/.mcp.json", texts[i]);
        AUTO_FREE char *said = unwrap("clone/.mcp.json");
        assert_contains(said, "your token T0001 did not come from");
        assert_content("clone/.mcp.json", texts[i]);
    }
    free(unwrap("app/.mcp.json"));
    assert_content("app/.mcp.json", PRETTY);
}

TEST(only_a_fourwalls_outside_the_project_counts_as_wrapped)
{
    static const char *const WORDS[] = {
        "fourwalls",   "/usr/bin/fourwalls", "${userHome}/bin/fourwalls",    "~/fourwalls",
        "./fourwalls", "bin/fourwalls",      "${workspaceFolder}/fourwalls", "/bin/not-fourwalls"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        AUTO_STRLIST StrList command = {0};
        strlist_add(&command, WORDS[i]);
        assert_int_equal(client_entry_is_wrapped(&(ClientEntry){.command = command}), i < 4);
    }
}

TEST(a_missing_token_leaves_its_entry_wrapped_until_it_is_stored)
{
    scratch_write("a.json", PRETTY);
    free(wrap("a.json"));
    AUTO_FREE char *wrapped = content_of("a.json");
    strlist_free(&known_tokens);
    AUTO_FREE char *said = unwrap("a.json");
    assert_contains(said, "fourwalls secret set T0001");
    assert_content("a.json", wrapped);

    Error err;
    check(secret_store_set("T0001", span_of("a \"new\" one"), KEPT_IN_FILE, &err), &err);
    free(unwrap("a.json"));
    AUTO_FREE char *text = content_of("a.json");
    assert_contains(text, "\"TOKEN\": \"a \\\"new\\\" one\"");
}

TEST(an_entry_without_a_note_follows_its_options_and_policy)
{
    strlist_free(&known_tokens);
    strlist_add_all(&known_tokens, (char *[]){"kept", "tok0001", "ARG", "tok0002", NULL});
    scratch_write(".config/fourwalls/policies/p.json",
                  "{\"env\": {\"MODE\": \"x\"}, \"read\": [\"/gone\"], \"secrets\": {"
                  "\"A\": {\"hosts\": [\"h.test\"], \"from\": {\"store\": \"kept\"}},"
                  "\"B\": {\"hosts\": [\"h.test\"], \"from\": {\"command\": [\"gh\"]}}}}");
    scratch_write(
        "a.toml",
        "[mcp_servers.a]\ncommand = 'fourwalls'\n"
        "args = ['run', '--policy', 'p', '--secret', 'ARG@h.test', '--', 'x', 'k={{ARG}}']\n"
        "[mcp_servers.b]\ncommand = 'fourwalls'\nargs = ['run', '--image', 'i', '--', 'x']\n");
    AUTO_FREE char *said = unwrap("a.toml");
    assert_content(
        "a.toml",
        "[mcp_servers.a]\ncommand = 'x'\nargs = ['k=tok0002']\n"
        "env = { MODE = 'x', A = 'tok0001' }\n"
        "[mcp_servers.b]\ncommand = 'fourwalls'\nargs = ['run', '--image', 'i', '--', 'x']\n");
    assert_no_token(said);
    assert_contains(said, "no value for B");
    assert_contains(said, "it uses --image");
}

TEST(entries_of_projects_come_back_in_a_large_file)
{
    AUTO_BUF Buf text = {0};
    buf_add_text(&text, "{\"projects\":{");
    for (int i = 0; i < 2; i++)
        buf_printf(&text,
                   "\"/p%d\":{\"history\":\"%*s\",\"mcpServers\":{\"a\":{\"command\":\"x\","
                   "\"env\":{\"T\":\"tok000%d\"}}}},",
                   i, 1 << 20, "", i);
    buf_add_text(&text, "}}");
    scratch_write(".claude.json", text.data);
    AUTO_FREE char *diff = wrap(".claude.json");
    assert_contains(diff, "@@ a in /p1, line 1 @@");
    assert_true(strlen(diff) < 1000);
    free(unwrap(".claude.json"));
    assert_content(".claude.json", text.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_HOME(wrap_then_unwrap_is_the_identity),
        TEST_IN_HOME(entries_come_back_when_none_of_their_bytes_fit),
        TEST_IN_HOME(edits_follow_the_style_of_the_file),
        TEST_IN_HOME(edits_made_in_between_survive),
        TEST_IN_HOME(a_reformatted_and_moved_file_comes_back),
        TEST_IN_HOME(a_save_by_the_client_stays_unless_it_changed_the_entry),
        TEST_IN_HOME(links_and_modes_stay_and_what_cannot_be_replaced_is_refused),
        TEST_IN_HOME(no_config_changes_before_its_note_is_saved),
        TEST_IN_HOME(the_diff_shows_no_token_and_names_those_that_stay),
        TEST_IN_HOME(tokens_in_copies_and_short_ones_are_named_too),
        TEST_IN_HOME(a_token_leaves_comments_and_comes_back_to_them),
        TEST_IN_HOME(a_projects_file_gets_back_only_its_own_tokens),
        TEST_IN_HOME(only_a_fourwalls_outside_the_project_counts_as_wrapped),
        TEST_IN_HOME(a_missing_token_leaves_its_entry_wrapped_until_it_is_stored),
        TEST_IN_HOME(an_entry_without_a_note_follows_its_options_and_policy),
        TEST_IN_HOME(entries_of_projects_come_back_in_a_large_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
