/* The clients that we know, and where each keeps its configs. */

#include "base/alloc.h"
#include "base/path.h"
#include "base/places.h"
#include "base/text.h"
#include "clients/layout.h"

static const Client CLAUDE_CODE = {"claude-code", "Claude Code", VARIABLES_BRACES};
static const Client CLAUDE_DESKTOP = {"claude-desktop", "Claude Desktop", VARIABLES_NONE};
static const Client CURSOR = {"cursor", "Cursor", VARIABLES_EDITOR};
static const Client VS_CODE = {"vscode", "VS Code", VARIABLES_EDITOR};
static const Client COPILOT = {"copilot", "GitHub Copilot", VARIABLES_BRACES};
static const Client CODEX = {"codex", "Codex", VARIABLES_NONE};
static const Client GEMINI = {"gemini", "Gemini CLI", VARIABLES_SHELL};
static const Client WINDSURF = {"windsurf", "Windsurf", VARIABLES_EDITOR};
static const Client ZED = {"zed", "Zed", VARIABLES_NONE};
static const Client OTHER = {"mcp", "MCP client", VARIABLES_BRACES};
static const Client OTHER_EDITOR = {"mcp", "MCP client", VARIABLES_EDITOR};

static const struct {
    const Client *client;
    const char *variable; /* names the folder, if it is set */
    const char *folder;   /* else this one in the home folder; NULL for a project's */
    const char *file;
} FILES[] = {
    {&CLAUDE_CODE, "CLAUDE_CONFIG_DIR", "", ".claude.json"},
    {&CLAUDE_DESKTOP, "XDG_CONFIG_HOME", ".config", "Claude/claude_desktop_config.json"},
    {&CURSOR, NULL, "", ".cursor/mcp.json"},
    {&VS_CODE, "XDG_CONFIG_HOME", ".config", "Code/User/mcp.json"},
    {&VS_CODE, "XDG_CONFIG_HOME", ".config", "Code - Insiders/User/mcp.json"},
    {&COPILOT, NULL, "", ".copilot/mcp-config.json"},
    {&CODEX, "CODEX_HOME", ".codex", "config.toml"},
    {&GEMINI, NULL, "", ".gemini/settings.json"},
    {&WINDSURF, NULL, "", ".codeium/windsurf/mcp_config.json"},
    {&ZED, "XDG_CONFIG_HOME", ".config", "zed/settings.json"},
    {&CLAUDE_CODE, NULL, NULL, ".mcp.json"},
    {&CURSOR, NULL, NULL, ".cursor/mcp.json"},
    {&VS_CODE, NULL, NULL, ".vscode/mcp.json"},
    {&CODEX, NULL, NULL, ".codex/config.toml"},
    {&GEMINI, NULL, NULL, ".gemini/settings.json"},
    {&ZED, NULL, NULL, ".zed/settings.json"},
};

static bool is_listed(const StrList *paths, const char *real)
{
    STRLIST_FOREACH (path, paths) {
        AUTO_FREE char *other = realpath(path, NULL);
        if (other && strcmp(other, real) == 0)
            return true;
    }
    return false;
}

int client_configs_find(const char *cwd, StrList *paths, Error *err)
{
    AUTO_FREE char *home = NULL;
    int r = place_home(&home, err);
    if (r < 0)
        return r;
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        if (!FILES[i].folder && !cwd)
            continue;
        const char *set = FILES[i].variable ? getenv(FILES[i].variable) : NULL;
        AUTO_FREE char *folder = set && set[0] == '/' ? xstrdup(set)
                                 : FILES[i].folder    ? path_absolute(home, FILES[i].folder)
                                                      : xstrdup(cwd);
        AUTO_FREE char *path = path_absolute(folder, FILES[i].file);
        AUTO_FREE char *real = realpath(path, NULL);
        if (real && !is_listed(paths, real))
            strlist_add(paths, path);
    }
    return 0;
}

const Client *client_of_path(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        AUTO_FREE char *ending = xasprintf("/%s", FILES[i].file);
        if (text_ends_with(path, ending))
            return FILES[i].client;
    }
    if (text_ends_with(path, "/claude_desktop_config.json"))
        return &CLAUDE_DESKTOP;
    return text_ends_with(path, ".toml") ? &CODEX : NULL;
}

char *client_project_of_path(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        AUTO_FREE char *ending = xasprintf("/%s", FILES[i].file);
        if (FILES[i].folder || !text_ends_with(path, ending))
            continue;
        AUTO_FREE char *folder = xstrndup(path, (strlen(path) - strlen(ending)) ?: 1);
        AUTO_FREE char *real = realpath(folder, NULL);
        return place_holds_home(real ?: folder) ? NULL : MOVE_PTR(folder);
    }
    return NULL;
}

const Client *client_of_keys(const Doc *doc)
{
    static const char *const EDITORS_OWN[] = {"${env:", "${input:", "${userHome}",
                                              "${workspaceFolder"};
    if (doc->is_toml)
        return &CODEX;
    if (doc_member(doc->root, "context_servers"))
        return &ZED;
    if (doc_member(doc->root, "projects"))
        return &CLAUDE_CODE;
    if (doc_member(doc->root, "servers") && !doc_member(doc->root, "mcpServers"))
        return &VS_CODE;
    for (size_t i = 0; i < COUNT_OF(EDITORS_OWN); i++)
        if (strstr(doc->text.data, EDITORS_OWN[i]))
            return &OTHER_EDITOR;
    return &OTHER;
}
