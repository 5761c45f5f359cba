#include "learn/original.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/file.h"

int original_read(const char *path, Original *original, Error *err)
{
    /* The record has a path without links, so one that has gained a link is another file. */
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return error_sys(err, -errno, "cannot find it");
    AUTO_CLOSE int fd = open(real, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return error_sys(err, -errno, "cannot open it");
    if (strcmp(real, path) != 0 || !S_ISREG(st.st_mode))
        return error_set(err, -EINVAL, "it is a link, or no plain file");
    AUTO_BUF Buf text = {0};
    int r = read_all(fd, POLICY_MAX_FILE_BYTES, &text);
    if (r < 0)
        return error_sys(err, r, "cannot read it");
    AUTO(settings_free) Settings settings = {0};
    r = policy_file_parse(buf_span(&text), &settings, err);
    if (r < 0)
        return r;
    *original = (Original){path_parent(real), MOVE_VALUE(settings, (Settings){0})};
    return 0;
}

void original_free(Original *original)
{
    free(original->folder);
    settings_free(&original->settings);
}

void original_values(const Original *original, const char *entry, const char *name, StrList *values)
{
    for (size_t i = 0; i < original->settings.count; i++) {
        const Setting *setting = &original->settings.items[i];
        if (strcmp(setting->option->name, name) == 0 &&
            strcmp(setting->entry ?: "", entry ?: "") == 0)
            strlist_add(values, setting->value);
    }
}

/* A bare word, as in "gh auth token", is no path even if a file has that name. */
static char *anchor(const Original *original, const char *word)
{
    AUTO_FREE char *path = path_join(original->folder, word);
    bool is_file = word[0] != '/' && strpbrk(word, "./") && access(path, F_OK) == 0;
    return is_file ? MOVE_PTR(path) : xstrdup(word);
}

bool original_command(const Original *original, const char *secret, const char *program,
                      StrList *words)
{
    AUTO_STRLIST StrList given = {0};
    original_values(original, secret, "command", &given);
    if (given.count == 0)
        return false;
    /* The record has a program with a slash as an absolute path. */
    const char *first = given.items[0];
    if (strchr(first, '/') ? !text_ends_with(program, first + (first[0] == '~'))
                           : strcmp(first, program) != 0)
        return false;
    strlist_add(words, program);
    for (size_t i = 1; i < given.count; i++)
        strlist_take(words, anchor(original, given.items[i]));
    return true;
}
