#include "files/repository.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "files/rules.h"

static const struct {
    const char *name;
    const char *folded;
} MARKS[] = {{"HEAD", "head"}, {"objects", "objects"}, {"refs", "refs"}};

/* Whether the host's `folder` holds every mark, leaving aside the one that folds to `except`. */
static bool has_marks(const Shares *shares, const char *folder, const char *except)
{
    for (size_t i = 0; i < COUNT_OF(MARKS); i++) {
        if (strcmp(MARKS[i].folded, except) == 0)
            continue;
        AUTO_FREE char *path = path_join(folder, MARKS[i].name);
        Spot spot;
        struct stat st;
        int r = shares_locate_host(shares, path, &spot);
        if (r == 0)
            r = spot_stat(&spot, &st);
        /* Any other failure, such as running out of descriptors, must not lift a rule. */
        if (r == -ENOENT || r == -ENOTDIR)
            return false;
    }
    return true;
}

static bool names_settings(const char *at)
{
    Span name = {at, strcspn(at, "/")};
    return span_equal(name, span_of("hooks")) || span_equal(name, span_of("config"));
}

char *repository_spelling(const Shares *shares, const Spot *spot, const char *folded)
{
    /* Both paths have the same components, so step through them together. */
    const char *host = spot->host;
    for (const char *at = folded; at && host; at = strchr(at + 1, '/')) {
        size_t folder_size = (size_t)(host - spot->host);
        if (folder_size >= strlen(spot->share->source) && names_settings(at + 1)) {
            AUTO_FREE char *folder = xstrndup(spot->host, folder_size);
            if (has_marks(shares, folder, ""))
                return xasprintf("/.git%s", at);
        }
        host = strchr(host + 1, '/');
    }
    return NULL;
}

bool repository_depends_on(const Shares *shares, const Spot *spot)
{
    AUTO_FREE char *name = rules_fold(path_name(spot->host));
    AUTO_FREE char *folder = path_parent(spot->host);
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        if (strcmp(MARKS[i].folded, name) == 0)
            return has_marks(shares, folder, name);
    return false;
}
