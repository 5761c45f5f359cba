#include "policy/trail.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"

enum {
    MAX_LINKS = 40 /* as in the kernel */
};

static void move_to(Trail *trail, char *path)
{
    free(trail->real);
    trail->real = path;
}

/* Takes one name. If it is a link, stays in its folder and returns the link's content. */
static char *step(Trail *trail, const char *name)
{
    AUTO_FREE char *spelled = path_join(trail->real, name);
    char content[PATH_MAX];
    ssize_t size = readlink(spelled, content, sizeof(content));
    int error = size < 0 && errno != EINVAL ? -errno : 0;
    if (size >= 0 && trail->links.count < MAX_LINKS) {
        strlist_add(&trail->links, spelled);
        return xstrndup(content, (size_t)size);
    }
    if (trail->error == 0)
        trail->error = size >= 0 ? -ELOOP : error;
    move_to(trail, path_absolute("/", spelled));
    strlist_add(&trail->names, trail->real);
    return NULL;
}

Trail trail_follow(const char *path)
{
    Trail trail = {.real = xstrdup("/")};
    AUTO_FREE char *whole = xstrdup(path);
    const char *rest = whole;
    while (*(rest += strspn(rest, "/"))) {
        AUTO_FREE char *name = xstrndup(rest, strcspn(rest, "/"));
        rest += strlen(name);
        AUTO_FREE char *content = step(&trail, name);
        if (!content)
            continue;
        if (content[0] == '/')
            move_to(&trail, xstrdup("/"));
        char *next = xasprintf("%s%s", content, rest);
        free(whole);
        whole = next;
        rest = whole;
    }
    return trail;
}

void trail_free(Trail *trail)
{
    free(MOVE_PTR(trail->real));
    strlist_free(&trail->names);
    strlist_free(&trail->links);
}
