#include "package/npmrc.h"

#include <ctype.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/text.h"

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t size = strlen(text); size > 0 && strchr(" \t", text[size - 1]);)
        text[--size] = '\0';
    return text;
}

/* As npm's ini reader: quotes hold JSON or plain text, and outside them ; and # start a comment. */
static char *unquote(char *text)
{
    text = trim(text);
    size_t size = strlen(text);
    Buf out = {0};
    Span string;
    Error ignored;
    if (text[0] == '"' && jspan_check(span_of(text), &string, &ignored) == 0) {
        jspan_decode(string, &out);
    } else if (size >= 2 && text[0] == '\'' && text[size - 1] == '\'') {
        buf_add(&out, text + 1, size - 2);
    } else {
        for (; *text && *text != ';' && *text != '#'; text++) {
            text += text[0] == '\\' && text[1] && strchr("\\;#", text[1]);
            buf_add_byte(&out, *text);
        }
        while (out.size > 0 && isblank((unsigned char)out.data[out.size - 1]))
            buf_truncate(&out, out.size - 1);
    }
    return buf_take(&out);
}

/* An unset ${NAME} stays as it is, and an unset ${NAME?} becomes empty. */
static char *expand(const char *text)
{
    Buf out = {0};
    while (*text && out.size < NPMRC_MAX_BYTES) {
        size_t size = text_starts_with(text, "${") ? strcspn(text + 2, "${}") : 0;
        if (size > 0 && text[2 + size] == '}') {
            bool optional = text[1 + size] == '?';
            AUTO_FREE char *name = xstrndup(text + 2, size - optional);
            const char *value = getenv(name);
            if (value || optional) {
                buf_add_text(&out, value ?: "");
                text += size + 3;
                continue;
            }
        }
        buf_add_byte(&out, *text++);
    }
    return buf_take(&out);
}

static char *decode(char *text)
{
    AUTO_FREE char *plain = unquote(text);
    return expand(plain);
}

static void set(StrList *settings, const char *key, const char *value)
{
    if (!key[0] || strchr(key, '=') || settings->count >= NPMRC_MAX_SETTINGS)
        return;
    AUTO_FREE char *assignment = xasprintf("%s=%s", key, value);
    strlist_set_variable(settings, assignment);
}

static void read_line(StrList *settings, char *line)
{
    AUTO_FREE char *key = decode(strsep(&line, "="));
    AUTO_FREE char *value = line ? decode(line) : xstrdup("true");
    if (!text_ends_with(key, "[]")) {
        set(settings, key, value);
        return;
    }
    key[strlen(key) - 2] = '\0';
    const char *before = strlist_get_variable(settings, key);
    AUTO_FREE char *joined = xasprintf("%s%s%s", before ?: "", before ? "\n" : "", value);
    set(settings, key, joined);
}

static void add_missing(StrList *settings, const StrList *more)
{
    STRLIST_FOREACH (assignment, more) {
        AUTO_FREE char *key = xstrndup(assignment, strcspn(assignment, "="));
        if (!strlist_get_variable(settings, key))
            strlist_add(settings, assignment);
    }
}

void npmrc_add_text(StrList *settings, Span text)
{
    static const char BOM[] = "\xef\xbb\xbf";
    AUTO_FREE char *copy = xstrndup(text.data ?: "", text.size);
    AUTO_STRLIST StrList found = {0};
    char *rest = copy + (text_starts_with(copy, BOM) ? strlen(BOM) : 0);
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        line = trim(line);
        /* Whatever follows a section's heading is in a section, where npm reads nothing. */
        if (line[0] == '[')
            break;
        if (line[0] && line[0] != ';' && line[0] != '#')
            read_line(&found, line);
    }
    add_missing(settings, &found);
}

void npmrc_add_variables(StrList *settings, char *const *variables)
{
    static const char PREFIX[] = "npm_config_";
    AUTO_STRLIST StrList found = {0};
    for (; *variables; variables++) {
        if (strncasecmp(*variables, PREFIX, strlen(PREFIX)) != 0)
            continue;
        AUTO_FREE char *key = xstrdup(*variables + strlen(PREFIX));
        char *value = strchr(key, '=');
        if (!value || !value[1])
            continue;
        *value++ = '\0';
        for (char *at = key; *at && !text_starts_with(key, "//"); at++)
            *at = (char)(*at == '_' && at != key ? '-' : tolower((unsigned char)*at));
        set(&found, key, value);
    }
    add_missing(settings, &found);
}

void npmrc_write(Buf *out, const char *key, const char *value)
{
    jspan_quote(out, span_of(key));
    buf_add_byte(out, '=');
    jspan_quote(out, span_of(value));
    buf_add_byte(out, '\n');
}
