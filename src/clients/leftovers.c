#include "clients/leftovers.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/text.h"
#include "clients/doc.h"

enum {
    MAX_PLACES_NAMED = 5,
    MAX_BACKUPS = 20,
};

static bool holds(Span line, const char *token)
{
    size_t size = strlen(token);
    const char *end = line.data + line.size;
    for (const char *at = line.data; (at = memmem(at, end - at, token, size)); at++) {
        const char *next = at + size;
        bool is_key = end - next > 1 && next[0] == '"' && next[1] == ':';
        if (size >= TOKEN_DISTINCT_BYTES ||
            (at > line.data && strchr("\"'=: \t", at[-1]) && !is_key &&
             (next == end || strchr("\"'@&,; \t\r", *next))))
            return true;
    }
    return false;
}

static bool spells(Span line, const char *token)
{
    if (holds(line, token))
        return true;
    if (!memchr(line.data, '\\', line.size))
        return false;
    AUTO_BUF Buf plain = {0};
    for (size_t at = 0; at < line.size;)
        at += doc_string_step((Span){line.data + at, line.size - at}, true, &plain) ?: 1;
    return holds(buf_span(&plain), token);
}

/* Such as "lines 3, 5"; NULL if there is none. */
static char *places_of(const char *text, const char *token)
{
    AUTO_BUF Buf places = {0};
    size_t count = 0;
    for (size_t number = 1; *text && *token && count <= MAX_PLACES_NAMED; number++) {
        size_t size = strcspn(text, "\n");
        if (spells((Span){text, size}, token) && ++count <= MAX_PLACES_NAMED)
            buf_printf(&places, "%s%zu", count > 1 ? ", " : "", number);
        text += size + (text[size] == '\n');
    }
    if (count == 0)
        return NULL;
    return xasprintf("line%s %s%s", count > 1 ? "s" : "", places.data,
                     count > MAX_PLACES_NAMED ? " and more" : "");
}

static void search(const char *path, const char *text, const char *advice, const StrList *tokens,
                   StrList *lines)
{
    for (size_t i = 0; i + 1 < tokens->count; i += 2) {
        AUTO_FREE char *places = places_of(text, tokens->items[i + 1]);
        if (!places)
            continue;
        AUTO_FREE char *line = xasprintf("the token %s also stands in %s, on %s%s",
                                         tokens->items[i], path, places, advice);
        if (!strlist_has(lines, line))
            strlist_add(lines, line);
    }
}

/* Those in `inside` of the file's folder whose names begin with its own. */
static void search_backups(const char *original, const char *inside, const StrList *tokens,
                           StrList *lines)
{
    AUTO_FREE char *parent = path_parent(original);
    AUTO_FREE char *folder = path_absolute(parent, inside);
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRLIST StrList names = {0};
    if (fd < 0 || folder_list(fd, &names) < 0)
        return;
    size_t count = 0;
    STRLIST_FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, name);
        AUTO_BUF Buf text = {0};
        struct stat st;
        Error ignored;
        if (text_starts_with(name, path_name(original)) && strcmp(path, original) != 0 &&
            lstat(path, &st) == 0 && S_ISREG(st.st_mode) && ++count <= MAX_BACKUPS &&
            file_read(path, CLIENT_CONFIG_MAX_BYTES, &text, &ignored) == 0)
            search(path, buf_span(&text).data, ". Delete that copy.", tokens, lines);
    }
}

void leftovers_find(const ClientConfig *after, const StrList *tokens, StrList *lines)
{
    if (tokens->count == 0)
        return;
    search(after->path, after->text.data, " once it is wrapped. Delete it there.", tokens, lines);
    search_backups(after->path, ".", tokens, lines);
    if (strcmp(after->path, after->real) != 0)
        search_backups(after->real, ".", tokens, lines);
    if (text_ends_with(after->path, "/.claude.json"))
        search_backups(after->path, ".claude/backups", tokens, lines);
}
