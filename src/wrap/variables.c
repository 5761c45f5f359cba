#include "wrap/variables.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/places.h"
#include "base/text.h"

enum {
    MAX_VARIABLE_BYTES = 4096
};

static const char NAME_LETTERS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
/* It exists, so that a mount of it passes the checks. No server is loaded with a stand-in. */
static const char FOLDER_STAND_IN[] = "/usr/share";

size_t variable_size(ClientVariables syntax, const char *text)
{
    if (syntax == VARIABLES_NONE || text[0] != '$')
        return 0;
    if (text[1] == '{') {
        const char *end = memchr(text, '}', strnlen(text, MAX_VARIABLE_BYTES));
        return end && end > text + 2 ? (size_t)(end + 1 - text) : 0;
    }
    size_t size = strspn(text + 1, NAME_LETTERS);
    return syntax == VARIABLES_SHELL && size > 0 && !isdigit((unsigned char)text[1]) ? size + 1 : 0;
}

bool variables_in(ClientVariables syntax, const char *text)
{
    for (; (text = strchr(text, '$')); text++)
        if (variable_size(syntax, text) > 0)
            return true;
    return false;
}

static char *inside_of(Span variable)
{
    bool has_braces = variable.data[1] == '{';
    return xstrndup(variable.data + 1 + has_braces, variable.size - (has_braces ? 3 : 1));
}

char *variable_name(Span variable)
{
    AUTO_FREE char *inside = inside_of(variable);
    char *fallback = strstr(inside, ":-");
    if (fallback)
        *fallback = '\0';
    const char *colon = strchr(inside, ':');
    return xstrdup(colon ? colon + 1 : inside);
}

static bool is_project(const VariableScope *scope, const char *inside)
{
    if (scope->syntax != VARIABLES_EDITOR)
        return text_starts_with(inside, "CLAUDE_PROJECT_DIR");
    return strcmp(inside, "workspaceFolder") == 0 || strcmp(inside, "workspaceRoot") == 0;
}

static char *folder_value(const VariableScope *scope, const char *inside)
{
    if (is_project(scope, inside))
        return scope->project ? xstrdup(scope->project) : NULL;
    if (strcmp(inside, "workspaceFolderBasename") == 0 && scope->project)
        return xstrdup(path_name(scope->project));
    if (strcmp(inside, "pathSeparator") == 0 || strcmp(inside, "/") == 0)
        return xstrdup("/");
    char *home = NULL;
    Error no_home;
    bool is_home = scope->syntax == VARIABLES_EDITOR
                       ? strcmp(inside, "userHome") == 0 || strcmp(inside, "env:HOME") == 0
                       : strcmp(inside, "HOME") == 0;
    return is_home && place_home(&home, &no_home) == 0 ? home : NULL;
}

static char *environment_value(const VariableScope *scope, Span variable, const char *inside)
{
    if (scope->syntax == VARIABLES_EDITOR && !text_starts_with(inside, "env:"))
        return NULL;
    AUTO_FREE char *name = variable_name(variable);
    const char *value = getenv(name);
    const char *fallback = strstr(inside, ":-");
    if (value && value[0])
        return scope->hides_own ? NULL : xstrdup(value);
    return fallback ? xstrdup(fallback + 2) : NULL;
}

static char *fill(const VariableScope *scope, const char *text, bool only_folders, bool *unknown)
{
    Buf out = {0};
    while (*text) {
        Span variable = {text, variable_size(scope->syntax, text)};
        if (variable.size == 0) {
            buf_add_byte(&out, *text++);
            continue;
        }
        text += variable.size;
        AUTO_FREE char *inside = inside_of(variable);
        AUTO_FREE char *value = folder_value(scope, inside);
        if (!value && only_folders) {
            buf_add_span(&out, variable);
            continue;
        }
        value = value ?: environment_value(scope, variable, inside);
        if (!value && unknown)
            *unknown = true;
        bool is_folder =
            is_project(scope, inside) || text[0] == '/' || text_starts_with(text, ":/");
        bool in_url = memmem(buf_span(&out).data, out.size, "://", 3) != NULL;
        buf_add_text(&out, value ?: is_folder && !in_url ? FOLDER_STAND_IN : "unknown");
    }
    return buf_take(&out);
}

char *variables_fill(const VariableScope *scope, const char *text, bool *unknown)
{
    return fill(scope, text, false, unknown);
}

char *variables_fill_folders(const VariableScope *scope, const char *text)
{
    return fill(scope, text, true, NULL);
}
