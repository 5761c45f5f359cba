#include "files/rules.h"

#include <stdint.h>

#include "base/buf.h"
#include "base/text.h"

/*
 * A pattern is a run of components, in lower case, each with at most one `*`. It matches at any
 * depth, and covers all that is beneath what it matches.
 */

/* clang-format off */
static const char *const SECRETS[] = {
    /* Projects and package managers. */
    ".env", ".env.*", ".dev.vars", ".npmrc", ".yarnrc.yml", ".pypirc", ".netrc", ".authinfo",
    ".cargo/credentials*", ".gem/credentials", ".m2/settings*.xml", ".gradle/gradle.properties",
    ".composer/auth.json", ".config/composer/auth.json", ".config/pip", ".pip/pip.conf",
    ".config/pypoetry/auth.toml", ".local/share/uv/credentials",
    /* Keys, keyrings and git hosts. */
    ".ssh", ".gnupg", ".password-store", ".pki", ".local/share/keyrings", ".local/share/kwalletd",
    ".config/op", ".config/sops", ".git-credentials", ".config/git/credentials", ".config/gh",
    ".config/hub", ".config/glab-cli",
    /* Clouds, containers and databases. */
    ".aws", ".azure", ".oci", ".kube", ".boto", ".s3cfg", ".config/gcloud", ".config/doctl",
    ".config/rclone", ".docker/config.json", ".dockercfg", ".config/containers/auth.json",
    ".vault-token", ".terraformrc", ".terraform.d/credentials*", ".pulumi/credentials.json",
    ".pgpass", ".my.cnf", ".mylogin.cnf",
    /* Our own under another XDG_STATE_HOME: a shell may have one that a client does not pass on. */
    "fourwalls/keys", "fourwalls/secrets", "fourwalls/records",
    /* Model clients. */
    ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".mcp-auth",
    ".config/github-copilot", ".cache/huggingface/token", ".cache/huggingface/stored_tokens",
    /* Browsers, mail and what was typed. */
    ".mozilla", ".thunderbird", ".librewolf", ".config/mozilla", ".config/google-chrome*",
    ".config/chromium", ".config/bravesoftware", ".config/microsoft-edge*", ".config/vivaldi",
    ".config/opera", "snap/chromium/common", ".var/app", ".xauthority", ".*_history",
    ".local/share/fish/fish_history", NULL,
};

static const char *const OBEYED[] = {
    /* Git's settings outside a repository, and hook managers. */
    ".gitconfig", ".config/git", ".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.y*ml",
    ".lefthook*", "lefthook-local.y*ml", ".hg/hgrc", ".hgrc",
    /* MCP clients. */
    ".mcp.json", ".claude", ".claude.json", ".config/claude", ".cursor", ".codex", ".gemini",
    ".codeium", ".windsurf", ".copilot", ".continue", ".roo", ".kiro", ".amazonq",
    "claude_desktop_config.json", "opencode.json*", ".opencode", ".config/opencode",
    /* Editors. */
    ".vscode", ".vscode-*", "*.code-workspace", ".devcontainer", ".devcontainer.json",
    ".config/code", ".config/code - *", ".config/vscodium", ".config/cursor", ".config/windsurf",
    ".idea", ".config/jetbrains", ".zed", ".config/zed", ".vim", ".vimrc", ".exrc", ".nvimrc",
    ".nvim.lua", ".config/nvim", ".local/share/nvim", ".emacs", ".emacs.d", ".config/emacs",
    ".dir-locals.el",
    /* Shells. */
    ".envrc", ".direnv", ".direnvrc", ".config/direnv", ".local/share/direnv", ".profile",
    ".bashrc", ".bashrc.d", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
    ".bash_completion", ".local/share/bash-completion", ".zshrc", ".zshenv", ".zprofile",
    ".zlogin", ".zlogout", ".oh-my-zsh", ".config/zsh", ".config/fish", ".cshrc", ".tcshrc",
    ".login", ".kshrc", ".inputrc", ".tmux.conf", ".config/tmux", ".gdbinit", ".cargo/env",
    ".nvm/nvm.sh", ".local/bin",
    /* The desktop and the service manager. */
    ".config/autostart", ".config/systemd", ".local/share/systemd", ".config/environment.d",
    ".config/containers/systemd", ".local/share/applications", ".local/share/dbus-1",
    ".config/plasma-workspace", ".pam_environment", ".xprofile", ".xinitrc", ".xsession",
    ".xsessionrc", ".forward", NULL,
};

/* These bind in node_modules too: git enters any folder that the index calls a submodule. */
static const char *const GIT_SETTINGS[] = {
    ".git/hooks", ".git/config", ".git/modules/*/hooks", ".git/modules/*/config",
    ".git/worktrees/*/gitdir", "config.worktree", "commondir", NULL,
};

static const char *const SYSTEM_SECRETS[] = {
    "etc/npmrc", ".npmrc", "etc/yarnrc", "pip.conf", "uv.toml", ".pypirc", ".condarc", "etc/gemrc",
    ".netrc", ".git-credentials", "apt/auth.conf*", NULL,
};

/* Characters that Unicode case folding turns into ASCII, or into nothing. */
static const struct {
    uint32_t first;
    uint32_t last;
    const char *text;
} FOLDS[] = {
    {0x00df, 0x00df, "ss"}, {0x1e9e, 0x1e9e, "ss"}, {0x017f, 0x017f, "s"}, {0x212a, 0x212a, "k"},
    {0x0130, 0x0131, "i"}, {0xfb00, 0xfb00, "ff"}, {0xfb01, 0xfb01, "fi"}, {0xfb02, 0xfb02, "fl"},
    {0xfb03, 0xfb03, "ffi"}, {0xfb04, 0xfb04, "ffl"}, {0xfb05, 0xfb06, "st"},
    {0x00ad, 0x00ad, ""}, {0x034f, 0x034f, ""}, {0x061c, 0x061c, ""}, {0x115f, 0x1160, ""},
    {0x17b4, 0x17b5, ""}, {0x180b, 0x180f, ""}, {0x200b, 0x200f, ""}, {0x202a, 0x202e, ""},
    {0x2060, 0x206f, ""}, {0x3164, 0x3164, ""}, {0xfe00, 0xfe0f, ""}, {0xfeff, 0xfeff, ""},
    {0xffa0, 0xffa0, ""}, {0xfff0, 0xfff8, ""}, {0x1bca0, 0x1bca3, ""}, {0x1d173, 0x1d17a, ""},
    {0xe0000, 0xe0fff, ""},
};
/* clang-format on */

/* Appends the folded form of the first character of `text`, and returns how long that one is. */
static size_t fold_character(Buf *out, Span text)
{
    uint32_t point = 0;
    size_t size = utf8_decode(text, &point);
    for (size_t i = 0; size > 1 && i < COUNT_OF(FOLDS); i++) {
        if (point >= FOLDS[i].first && point <= FOLDS[i].last) {
            buf_add_text(out, FOLDS[i].text);
            return size;
        }
    }
    char byte = text.data[0];
    buf_add_byte(out, byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    return 1;
}

/* How many bytes at the start of `text` fold to themselves for certain. */
static size_t count_plain(Span text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t size = 0;
    while (size < text.size && bytes[size] < 0x80 && (bytes[size] < 'A' || bytes[size] > 'Z'))
        size++;
    return size;
}

static void fold_component(Buf *out, Span name)
{
    size_t start = out->size;
    for (size_t at = 0; at < name.size;) {
        size_t plain = count_plain((Span){name.data + at, name.size - at});
        buf_add(out, name.data + at, plain);
        at += plain;
        if (at < name.size)
            at += fold_character(out, (Span){name.data + at, name.size - at});
    }
    /* FAT and SMB drop these. */
    while (out->size > start && strchr(". ", out->data[out->size - 1]))
        buf_truncate(out, out->size - 1);
    if (out->size == start)
        buf_add_byte(out, '_');
}

char *rules_fold(const char *path)
{
    Buf out = {0};
    buf_reserve(&out, strlen(path));
    while (*path) {
        size_t size = strcspn(path, "/");
        if (size > 0)
            fold_component(&out, (Span){path, size});
        else
            buf_add_byte(&out, '/');
        path += size ?: 1;
    }
    return buf_take(&out);
}

static const char *next_component(const char *at)
{
    at += strcspn(at, "/");
    return *at ? at + 1 : at;
}

static const char *first_component(const char *path)
{
    return *path == '/' ? path + 1 : path;
}

size_t rules_depth(const char *path)
{
    size_t depth = 0;
    for (const char *at = first_component(path); *at; at = next_component(at))
        depth++;
    return depth;
}

/* Compares the first component of each. */
static bool component_matches(const char *pattern, const char *name)
{
    size_t head = 0;
    for (; pattern[head] && pattern[head] != '/' && pattern[head] != '*'; head++)
        if (pattern[head] != name[head])
            return false;
    size_t rest = strcspn(name + head, "/");
    if (pattern[head] != '*')
        return rest == 0;
    size_t tail = strcspn(pattern + head + 1, "/");
    return rest >= tail && memcmp(pattern + head + 1, name + head + rest - tail, tail) == 0;
}

/* Applies `patterns` at the start of `path`, of which the grant names `named` components. */
static Bars apply(const char *const *patterns, Bar bar, const char *path, size_t named)
{
    Bars bars = 0;
    for (; *patterns; patterns++) {
        const char *pattern = *patterns;
        if (pattern[0] != path[0] && pattern[0] != '*')
            continue;
        const char *at = path;
        size_t matched = 0;
        for (; *pattern && *at && component_matches(pattern, at); matched++) {
            pattern = next_component(pattern);
            at = next_component(at);
        }
        if (matched > named && !*pattern)
            bars |= bar;
        else if (matched > named && !*at)
            bars |= BAR_ANCHOR;
    }
    return bars;
}

static bool is_env_template(const char *name)
{
    return component_matches(".env*.example", name) || component_matches(".env*.sample", name) ||
           component_matches(".env*.template", name);
}

/* The 8.3 names that FAT and NTFS make up, such as "git~1", and Samba's, such as "_git4a~k". */
static bool is_short_name(const char *name)
{
    size_t size = strcspn(name, "/");
    size_t stem = strcspn(name, "./");
    size_t head = strcspn(name, "~./");
    if (stem > 8 || size - stem > 4 || head + 1 >= stem)
        return false;
    return head + 1 + strspn(name + head + 1, "0123456789") == stem ||
           (head == 6 && name[0] == '_');
}

bool rules_in_packages(const char *folded, size_t beneath)
{
    size_t left = rules_depth(folded);
    for (const char *at = first_component(folded); *at; at = next_component(at))
        if (--left <= beneath && component_matches("node_modules", at))
            return true;
    return false;
}

Bars rules_judge(const char *folded, size_t beneath)
{
    Bars bars = 0;
    bool in_packages = false;
    size_t left = rules_depth(folded);
    for (const char *at = first_component(folded); *at; at = next_component(at), left--) {
        size_t named = left > beneath ? left - beneath : 0;
        bars |= apply(GIT_SETTINGS, BAR_OBEYED, at, named);
        if (named == 0 && is_short_name(at))
            bars |= BAR_SHORT_NAME;
        /* Git must write inside .git, but the name itself decides which settings apply. */
        if (left == 1 && named == 0 && component_matches(".git", at))
            bars |= BAR_OBEYED;
        if (!in_packages && !is_env_template(at))
            bars |= apply(SECRETS, BAR_SECRET, at, named) | apply(OBEYED, BAR_OBEYED, at, named);
        in_packages = in_packages || (named <= 1 && component_matches("node_modules", at));
    }
    return bars;
}

/* A project may lie in the toolchain, as in /usr/src/app, and is then served with it. */
Bars rules_judge_system(const char *folded, size_t beneath)
{
    Bars bars = 0;
    bool in_packages = false;
    size_t left = rules_depth(folded);
    for (const char *at = first_component(folded); *at; at = next_component(at), left--) {
        size_t named = left > beneath ? left - beneath : 0;
        /* No pattern here is longer than two components. */
        if (named <= 1)
            bars |= apply(SYSTEM_SECRETS, BAR_SECRET, at, named);
        if (named == 0 && !in_packages && !is_env_template(at))
            bars |= apply(SECRETS, BAR_SECRET, at, 0);
        in_packages = in_packages || component_matches("node_modules", at) ||
                      component_matches("*-packages", at);
    }
    return bars & BAR_SECRET;
}
