#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/jspan.h"
#include "client_samples.h"
#include "clients/layout.h"
#include "scratch_home.h"

#define CONFIG(name) AUTO(client_config_free) ClientConfig name = {0}

static void parse(const char *path, const char *text, ClientConfig *config)
{
    Error err;
    if (client_config_parse(path, span_of(text), config, &err) < 0)
        fail_msg("%s", err.text);
}

static void assert_words(const StrList *list, const char *expected)
{
    AUTO_BUF Buf joined = {0};
    STRLIST_FOREACH (word, list)
        buf_printf(&joined, "%s|", word);
    assert_string_equal(buf_span(&joined).data, expected);
}

TEST(each_config_is_found_once_and_tells_its_client)
{
    static const char *const FILES[][2] = {
        {".claude.json", "claude-code"},
        {"x d g/Claude/claude_desktop_config.json", "claude-desktop"},
        {".cursor/mcp.json", "cursor"},
        {"x d g/Code/User/mcp.json", "vscode"},
        {".copilot/mcp-config.json", "copilot"},
        {"elsewhere/config.toml", "codex"},
        {".gemini/settings.json", "gemini"},
        {".codeium/windsurf/mcp_config.json", "windsurf"},
        {"x d g/zed/settings.json", "zed"},
        {".mcp.json", "claude-code"},
        {".vscode/mcp.json", "vscode"},
    };
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        scratch_write(FILES[i][0], "");
    scratch_write(".config/zed/settings.json", "");
    AUTO_FREE char *xdg = path_join(scratch_home, "x d g");
    AUTO_FREE char *codex = path_join(scratch_home, "elsewhere");
    setenv("XDG_CONFIG_HOME", xdg, 1);
    setenv("CODEX_HOME", codex, 1);
    unsetenv("CLAUDE_CONFIG_DIR");
    Error err;
    AUTO_STRLIST StrList paths = {0};
    assert_int_equal(client_configs_find(scratch_home, &paths, &err), 0);
    assert_int_equal(paths.count, COUNT_OF(FILES));
    for (size_t i = 0; i < paths.count; i++) {
        CONFIG(config);
        assert_string_equal(path_beneath(scratch_home, paths.items[i]), FILES[i][0]);
        assert_int_equal(client_config_read(paths.items[i], &config, &err), 0);
        assert_string_equal(config.client->id, FILES[i][1]);
    }
}

TEST(keys_tell_the_client_of_any_other_file)
{
    static const struct {
        const char *text, *id;
        ClientVariables variables;
    } CASES[] = {
        {"{\"servers\":{\"a\":{\"command\":\"x\"}}}", "vscode", VARIABLES_EDITOR},
        {"// c\n{\"context_servers\":{\"a\":{\"command\":{\"path\":\"x\"}}}}", "zed"},
        {"[mcp_servers.a]\ncommand='x'", "codex"},
        {"{\"projects\":{\"/p\":{\"mcpServers\":{\"a\":{\"command\":\"x\"}}}}}", "claude-code",
         VARIABLES_BRACES},
        {"{\"mcpServers\":{\"a\":{\"command\":\"x\"}}}", "mcp", VARIABLES_BRACES},
        {"{\"mcpServers\":{\"a\":{\"command\":\"x\",\"cwd\":\"${env:A}\"}}}", "mcp",
         VARIABLES_EDITOR},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        CONFIG(config);
        parse("/some/file", CASES[i].text, &config);
        assert_string_equal(config.client->id, CASES[i].id);
        assert_int_equal(config.client->variables, CASES[i].variables);
        assert_int_equal(config.count, 1);
        assert_words(&config.entries[0].command, "x|");
    }
}

TEST(an_entry_is_read_whole)
{
    CONFIG(config);
    parse("/a.toml",
          "[mcp_servers.\"a b\"]\ncommand = 'C:\\x'\nargs = [\n \"\\u00e9\", # c\n '''\nl'''',\n]\n"
          "env_vars = ['A', {name = 'B', source = 'local'}]\ncwd = '/w'\nenabled = false\n"
          "[mcp_servers.remote]\nurl = 'https://h/'\n[mcp_servers.'a b'.env]\nPORT = 80\nE = ''",
          &config);
    assert_int_equal(config.count, 2);
    assert_string_equal(config.entries[0].name, "a b");
    assert_words(&config.entries[0].command, "C:\\x|é|l'|");
    assert_words(&config.entries[0].env, "PORT=80|E=|");
    assert_words(&config.entries[0].passed, "A|B|");
    assert_string_equal(config.entries[0].cwd, "/w");
    assert_true(config.entries[0].disabled && !config.entries[1].disabled);
    assert_string_equal(config.entries[1].url, "https://h/");
    assert_true(!config.entries[0].problem && !config.entries[1].problem);
}

TEST(an_odd_entry_is_named_and_spoils_no_other)
{
    static const char *const CASES[][2] = {
        {"5", "not a name with settings"},
        {"{}", "neither a command nor"},
        {"{\"command\":[\"a\"]}", "\"command\" is not a string"},
        {"{\"command\":\"a\",\"command\":\"b\"}", "given twice"},
        {"{\"command\":\"a\",\"args\":\"b\"}", "not a list"},
        {"{\"command\":\"a\",\"args\":null}", "not a list"},
        {"{\"command\":\"a\",\"args\":[\"\\u0000\"]}", "not a string"},
        {"{\"command\":\"a\",\"args\":[\"\\ud800\"]}", "not a string"},
        {"{\"command\":\"a\",\"env\":{\"A\":\"1\",\"A\":\"2\"}}", "a name twice"},
        {"{\"command\":\"a\",\"env\":{\"A=B\":\"1\"}}", "no variable can have"},
        {"{\"command\":\"a\"},\"odd\":{\"command\":\"b\"}", "same name"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *text =
            xasprintf("{\"mcpServers\":{\"good\":{\"command\":\"x\"},\"odd\":%s}}", CASES[i][0]);
        CONFIG(config);
        parse("/a.json", text, &config);
        assert_null(config.entries[0].problem);
        assert_contains(config.entries[1].problem ?: "", CASES[i][1]);
    }
}

TEST(a_broken_file_is_refused_with_its_line_and_no_token)
{
    static const char *const CASES[][3] = {
        {"/a.json", "{\n\"a\": \"hush\" \"hush\"}", "line 2"},
        {"/a.json", "{\"mcpServers\":{},\n\"mcpServers\":{}}", "given twice"},
        {"/a.json", "[]", "does not hold an object"},
        {"/a.toml", "\na = hush", "line 2: a value is missing"},
        {"/a.toml", "a = 1\n\nb = 'hush\n", "line 3: a string is not closed"},
        {"/a.toml", "[a]\n[a]", "line 2: a table is given twice"},
        {"/a.toml", "a = \"C:\\hush\"", "unknown escape"},
        {"/a.toml", "# \xe9", "UTF-8"},
        {"/a.toml", "[[mcp_servers]]", "not a set of named servers"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        CONFIG(config);
        Error err;
        assert_true(client_config_parse(CASES[i][0], span_of(CASES[i][1]), &config, &err) < 0);
        assert_contains(err.text, CASES[i][2]);
        assert_null(strstr(err.text, "hush"));
        assert_true(err.fix[0]);
    }
}

TEST(deep_toml_is_refused)
{
    static const char *const CASES[][2] = {{"a = ", "["}, {"", "a."}, {"[", "a."}, {"", "a={"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_BUF Buf text = {0};
        buf_add_text(&text, CASES[i][0]);
        for (int level = 0; level < 100000; level++)
            buf_add_text(&text, CASES[i][1]);
        CONFIG(config);
        Error err;
        assert_int_equal(client_config_parse("/a.toml", buf_span(&text), &config, &err), -E2BIG);
    }
}

static void dump(const DocNode *node, Buf *out)
{
    if (node->kind == DOC_STRING || node->kind == DOC_OTHER) {
        if (node->kind == DOC_STRING)
            jspan_quote(out, buf_span(&node->text));
        else
            buf_add_byte(out, '0');
        return;
    }
    buf_add_byte(out, node->kind == DOC_TABLE ? '{' : '[');
    for (size_t i = 0; i < node->count; i++) {
        buf_add_text(out, i > 0 ? "," : "");
        if (node->kind == DOC_TABLE) {
            jspan_quote(out, buf_span(&node->items[i]->key));
            buf_add_byte(out, ':');
        }
        dump(node->items[i], out);
    }
    buf_add_byte(out, node->kind == DOC_TABLE ? '}' : ']');
}

static const char ORACLE[] =
    "import json, tomllib\n"
    "def plain(v):\n"
    "    if isinstance(v, dict): return {k: plain(x) for k, x in v.items()}\n"
    "    return [plain(x) for x in v] if isinstance(v, list) else v if isinstance(v, str) else 0\n"
    "damaged_but_valid = 0\n"
    "for line in open('cases', encoding='utf-8', newline='\\n'):\n"
    "    is_whole, text, ours = json.loads(line)\n"
    "    try: theirs = plain(tomllib.loads(text.removeprefix('\\ufeff')))\n"
    "    except tomllib.TOMLDecodeError:\n"
    "        assert not is_whole, text\n"
    "        continue\n"
    "    assert ours == theirs, (text, ours, theirs)\n"
    "    damaged_but_valid += not is_whole\n"
    "assert damaged_but_valid > 100, damaged_but_valid\n";

/* We accept more than TOML 1.0, so a text that tomllib refuses proves nothing. */
TEST(toml_reads_as_it_does_in_python)
{
    static const char DAMAGE[] = "\"'\\[]{}.,=# \na1";
    AUTO_BUF Buf cases = {0};
    for (uint64_t i = 0, seed = 1; i < 1200; i++) {
        AUTO_FREE char *text = sample_config(i, true);
        char *at = text + random_below(&seed, strlen(text));
        bool is_whole = i % 4 == 0 || (*at & 0x80);
        if (!is_whole)
            *at = DAMAGE[random_below(&seed, strlen(DAMAGE))];
        AUTO(doc_free) Doc doc = {span_of(text)};
        Error err;
        buf_printf(&cases, "[%d,", is_whole);
        jspan_quote(&cases, doc.text);
        buf_add_byte(&cases, ',');
        if (doc_read_toml(&doc, &err) == 0)
            dump(doc.root, &cases);
        else
            jspan_quote(&cases, span_of(err.text));
        buf_add_text(&cases, "]\n");
    }
    scratch_write("cases", cases.data);
    char *words[] = {"python3", "-c", (char *)ORACLE, NULL};
    pid_t pid = 0;
    int status = 0;
    assert_int_equal(posix_spawnp(&pid, words[0], NULL, NULL, words, environ), 0);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_HOME(each_config_is_found_once_and_tells_its_client),
        cmocka_unit_test(keys_tell_the_client_of_any_other_file),
        cmocka_unit_test(an_entry_is_read_whole),
        cmocka_unit_test(an_odd_entry_is_named_and_spoils_no_other),
        cmocka_unit_test(a_broken_file_is_refused_with_its_line_and_no_token),
        cmocka_unit_test(deep_toml_is_refused),
        TEST_IN_HOME(toml_reads_as_it_does_in_python),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
