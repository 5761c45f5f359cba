/*
 * Finds special names that are links. The guest can make no such link, so one search, before it
 * has seen a granted file, is enough.
 */
#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "files/judge.h"
#include "files/repository.h"

enum {
    /* Beneath a grant. Special folders are searched deeper. */
    SEARCH_DEPTH = 4,
    SEARCH_SPECIAL_DEPTH = 8,
    SEARCH_MAX_ENTRIES = 50000,
    MAX_ALIASES = 1024,
    MAX_LINK_HOPS = 40,
};

typedef struct {
    Judge *judge;
    StrList folders; /* a queue of host paths, so that the top levels come first */
    size_t entries;
    bool cut_short;
} Search;

static void pin(Judge *judge, const char *folded)
{
    if (!strlist_has(&judge->pins, folded))
        strlist_add(&judge->pins, folded);
}

/* Returns where the host's `link` leads, as far as the grants show, and pins the way there. */
static char *follow(Judge *judge, const char *link)
{
    char *reached = path_parent(link);
    AUTO_FREE char *ahead = xstrdup(path_name(link));
    for (size_t hops = 0, at = 0; ahead[at] && hops < MAX_LINK_HOPS;) {
        AUTO_FREE char *name = xstrndup(ahead + at, strcspn(ahead + at, "/"));
        AUTO_FREE char *next = path_absolute(reached, name);
        AUTO_FREE char *folded = rules_fold(next);
        at += strlen(name);
        at += strspn(ahead + at, "/");

        Spot spot;
        char target[PATH_MAX];
        bool is_link = shares_locate_host(judge->shares, next, &spot) == 0 &&
                       spot_read_link(&spot, target) == 0;
        if (is_link || ahead[at])
            pin(judge, folded);
        if (is_link) {
            AUTO_FREE char *behind = MOVE_PTR(ahead);
            ahead = path_join(target, behind + at);
            at = 0;
            hops++;
        }
        if (!is_link || target[0] == '/') {
            free(reached);
            reached = is_link ? xstrdup("/") : MOVE_PTR(next);
        }
    }
    return reached;
}

static void add_alias(Search *search, const Spot *link)
{
    Judge *judge = search->judge;
    if (judge->alias_count == MAX_ALIASES) {
        search->cut_short = true;
        return;
    }
    AUTO_FREE char *real = follow(judge, link->host);
    AUTO_FREE char *folded = rules_fold(link->host);
    char *spelling = repository_spelling(judge->shares, link, folded) ?: MOVE_PTR(folded);
    Alias alias = {rules_fold(real), spelling, spot_beneath(link)};
    *ARRAY_PUSH(judge->aliases, judge->alias_count) = alias;
}

static bool is_bulk(const char *name)
{
    return strcmp(name, "node_modules") == 0 || strcmp(name, "objects") == 0;
}

static int visit(void *context, const Spot *child, mode_t type, ino_t ino)
{
    (void)ino;
    Search *search = context;
    if (++search->entries > SEARCH_MAX_ENTRIES)
        return -E2BIG;
    /* A grant inside this one has a search of its own. */
    if (S_ISREG(type) || child->share != child->origin)
        return 0;
    Bars bars = judge_spot(search->judge, child);
    bool special = bars & (BAR_SECRET | BAR_OBEYED | BAR_ANCHOR);
    if (S_ISLNK(type) && special)
        add_alias(search, child);
    if (S_ISDIR(type) && !(bars & BAR_PRIVATE) && !is_bulk(path_name(child->host)) &&
        spot_beneath(child) < (special ? SEARCH_SPECIAL_DEPTH : SEARCH_DEPTH))
        strlist_add(&search->folders, child->host);
    return 0;
}

static bool search_grant(Judge *judge, const OpenShare *grant)
{
    Search search = {.judge = judge};
    strlist_add(&search.folders, grant->source);
    for (size_t i = 0; i < search.folders.count && !search.cut_short; i++) {
        Spot folder;
        if (shares_locate_host(judge->shares, search.folders.items[i], &folder) == 0 &&
            spot_list(judge->shares, &folder, visit, &search) == -E2BIG)
            search.cut_short = true;
    }
    strlist_free(&search.folders);
    return !search.cut_short;
}

bool judge_find_aliases(Judge *judge)
{
    const Shares *shares = judge->shares;
    bool whole = true;
    for (const OpenShare *share = shares->items; share < shares->items + shares->count; share++)
        if (share_is_grant(share) && !share->file_name && !search_grant(judge, share))
            whole = false;
    return whole;
}
