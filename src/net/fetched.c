#include "net/fetched.h"

#include <ctype.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/percent.h"
#include "base/text.h"

static bool copy_word(const char *word, char ret_copy[FETCHED_MAX_BYTES + 1])
{
    size_t size = 0;
    while (isalnum((unsigned char)word[size]) || (word[size] && strchr("._-+~:!@/", word[size])))
        size++;
    if (size == 0 || size > FETCHED_MAX_BYTES || word[size])
        return false;
    memcpy(ret_copy, word, size + 1);
    return true;
}

static bool set(Fetched *fetched, const char *registry, const char *name, const char *version)
{
    fetched->registry = registry;
    return isdigit((unsigned char)version[0]) && copy_word(name, fetched->name) &&
           copy_word(version, fetched->version);
}

static bool cut_ending(char *file, const char *ending)
{
    if (!text_ends_with(file, ending))
        return false;
    file[strlen(file) - strlen(ending)] = '\0';
    return true;
}

/* …/[@SCOPE/]NAME/-/[@SCOPE/][NAME-]VERSION.tgz */
static bool identify_npm(char *folder, const char *file, Fetched *fetched)
{
    char *mark = strstr(folder, "/-/");
    if (!mark)
        return false;
    *mark = '\0';
    const char *slash = strrchr(folder, '/');
    if (!slash)
        return false;
    const char *above = memrchr(folder, '/', (size_t)(slash - folder));
    AUTO_FREE char *stem = xasprintf("%s-", slash + 1);
    return set(fetched, "npm", (above && above[1] == '@' ? above : slash) + 1,
               text_starts_with(file, stem) ? file + strlen(stem) : file);
}

/* The name as PEP 503 spells it. */
static bool set_python(Fetched *fetched, const char *name, const char *version)
{
    AUTO_BUF Buf normal = {0};
    for (const char *at = name; *at; at++)
        if (!strchr("._-", *at))
            buf_add_byte(&normal, (char)tolower((unsigned char)*at));
        else if (!at[1] || !strchr("._-", at[1]))
            buf_add_byte(&normal, '-');
    return set(fetched, "pypi", buf_span(&normal).data, version);
}

/* NAME-VERSION-TAGS.whl */
static bool identify_wheel(char *file, Fetched *fetched)
{
    const char *name = strsep(&file, "-");
    const char *version = strsep(&file, "-");
    return file && set_python(fetched, name, version);
}

/* NAME-VERSION.tar.gz is anybody's way to name a file, so the folder must be an index's too. */
static bool identify_source(const char *folder, char *file, Fetched *fetched)
{
    static const char *const MARKS[] = {"/packages/", "/simple/", "/pypi/", "/+f/"};
    char *dash = strrchr(file, '-');
    for (size_t i = 0; dash && i < COUNT_OF(MARKS); i++) {
        if (strstr(folder, MARKS[i])) {
            *dash = '\0';
            return set_python(fetched, file, dash + 1);
        }
    }
    return false;
}

/* NAME_VERSION_ARCHITECTURE.deb */
static bool identify_deb(char *file, Fetched *fetched)
{
    const char *name = strsep(&file, "_");
    const char *version = strsep(&file, "_");
    return file && set(fetched, "debian", name, version);
}

bool fetched_identify(const char *target, Fetched *ret_fetched)
{
    AUTO_BUF Buf path = {0};
    percent_decode(&path, (Span){target, strcspn(target, "?")});
    char *slash = path.size > 0 && strlen(path.data) == path.size ? strrchr(path.data, '/') : NULL;
    if (!slash)
        return false;
    char *file = slash + 1;
    AUTO_FREE char *folder = xstrndup(path.data, (size_t)(file - path.data));
    if (cut_ending(file, ".tgz"))
        return identify_npm(folder, file, ret_fetched);
    if (cut_ending(file, ".whl"))
        return identify_wheel(file, ret_fetched);
    if (cut_ending(file, ".deb"))
        return identify_deb(file, ret_fetched);
    return (cut_ending(file, ".tar.gz") || cut_ending(file, ".zip")) &&
           identify_source(folder, file, ret_fetched);
}
