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
    MAX_PINS = 8192,
    MAX_LINK_HOPS = 40,
};

typedef struct {
    Judge *judge;
    StrList folders; /* a queue of host paths, so that the top levels come first */
    size_t entries;
    bool cut_short;
    int error; /* that may pass, so that the search has to be made again */
} Search;

static int noted(Search *search, int status)
{
    if (status == -EMFILE || status == -ENFILE || status == -ENOMEM)
        search->error = status;
    return status;
}

static void pin(Search *search, const char *folded)
{
    StrList *pins = &search->judge->pins;
    if (pins->count >= MAX_PINS)
        search->cut_short = true;
    else if (!strlist_has(pins, folded))
        strlist_add(pins, folded);
}

/* Returns where the host's `link` leads, as far as the grants show, and pins the way there. */
static char *follow(Search *search, const char *link)
{
    char *reached = path_parent(link);
    AUTO_FREE char *ahead = xstrdup(path_name(link));
    for (size_t hops = 0, at = 0; ahead[at] && hops < MAX_LINK_HOPS && !search->cut_short;) {
        AUTO_FREE char *name = xstrndup(ahead + at, strcspn(ahead + at, "/"));
        AUTO_FREE char *next = path_absolute(reached, name);
        AUTO_FREE char *folded = rules_fold(next);
        search->cut_short |= strlen(next) >= PATH_MAX;
        at += strlen(name);
        at += strspn(ahead + at, "/");

        Spot spot;
        char target[PATH_MAX];
        bool is_link = shares_locate_host(search->judge->shares, next, &spot) == 0 &&
                       noted(search, spot_read_link(&spot, target)) == 0;
        if (is_link || ahead[at])
            pin(search, folded);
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

/* Links can lead in circles, so a name that is special only through another must add something. */
static bool is_known(const Judge *judge, const Alias *alias, bool derived)
{
    for (const Alias *old = judge->aliases; old < judge->aliases + judge->alias_count; old++)
        if (strcmp(old->real, alias->real) == 0 && old->bars == alias->bars &&
            (derived ||
             (old->beneath == alias->beneath && strcmp(old->spelling, alias->spelling) == 0)))
            return true;
    return false;
}

/* Protects `real` as `spelling` would be, if that is special. */
static void add_alias(Search *search, const char *real, const char *spelling, size_t beneath,
                      bool derived)
{
    Judge *judge = search->judge;
    AUTO_FREE char *folded = rules_fold(real);
    Alias alias = {folded, (char *)spelling, beneath, rules_judge(spelling, beneath)};
    if (!alias.bars || is_known(judge, &alias, derived))
        return;
    if (judge->alias_count == MAX_ALIASES) {
        search->cut_short = true;
        return;
    }
    alias.real = MOVE_PTR(folded);
    alias.spelling = xstrdup(spelling);
    *ARRAY_PUSH(judge->aliases, judge->alias_count) = alias;
    /* The links in there have just become special, whether or not the search has been there. */
    strlist_add(&search->folders, real);
}

/* Adds an alias for each name by which the host knows `link`. */
static void add_aliases(Search *search, const Spot *link)
{
    const Judge *judge = search->judge;
    const Shares *shares = judge->shares;
    AUTO_FREE char *real = follow(search, link->host);
    AUTO_FREE char *folded = rules_fold(link->host);
    AUTO_FREE char *in_repository = repository_spelling(shares, link, folded);
    size_t earlier = judge->alias_count;
    add_alias(search, real, in_repository ?: folded, spot_beneath(link), false);
    for (const OpenShare *share = shares->items; share < shares->items + shares->count; share++) {
        const char *rest = share->folded_alias ? path_beneath(share->folded_source, folded) : NULL;
        AUTO_FREE char *spelling = rest ? path_join(share->folded_alias, rest) : NULL;
        if (spelling)
            add_alias(search, real, spelling, spot_beneath(link), false);
    }
    for (size_t i = 0; i < earlier; i++) {
        size_t beneath;
        AUTO_FREE char *spelling = alias_spelling(&judge->aliases[i], link, folded, &beneath);
        if (spelling)
            add_alias(search, real, spelling, beneath, true);
    }
}

static bool is_bulk(const char *name)
{
    return strcmp(name, "node_modules") == 0 || strcmp(name, "objects") == 0;
}

static int visit(void *context, const Spot *child, mode_t type, ino_t ino)
{
    (void)ino;
    Search *search = context;
    if (++search->entries > SEARCH_MAX_ENTRIES || search->cut_short)
        return -E2BIG;
    /* A grant inside this one has a search of its own. */
    if (S_ISREG(type) || child->share != child->origin)
        return 0;
    Bars bars = judge_spot(search->judge, child);
    bool special = bars & (BAR_SECRET | BAR_OBEYED | BAR_ANCHOR);
    if (S_ISLNK(type) && special)
        add_aliases(search, child);
    if (S_ISDIR(type) && !(bars & BAR_PRIVATE) && !is_bulk(path_name(child->host)) &&
        spot_beneath(child) < (special ? SEARCH_SPECIAL_DEPTH : SEARCH_DEPTH))
        strlist_add(&search->folders, child->host);
    return 0;
}

static int search_grant(Judge *judge, const OpenShare *grant)
{
    Search search = {.judge = judge};
    strlist_add(&search.folders, grant->source);
    for (size_t i = 0; i < search.folders.count && !search.cut_short && !search.error; i++) {
        Spot folder;
        if (shares_locate_host(judge->shares, search.folders.items[i], &folder) == 0 &&
            noted(&search, spot_list(judge->shares, &folder, visit, &search)) == -E2BIG)
            search.cut_short = true;
    }
    strlist_free(&search.folders);
    return search.error ?: (search.cut_short ? -E2BIG : 0);
}

int judge_find_aliases(Judge *judge)
{
    const Shares *shares = judge->shares;
    int status = 0;
    for (const OpenShare *share = shares->items; share < shares->items + shares->count; share++) {
        int r = share_is_grant(share) && !share->file_name ? search_grant(judge, share) : 0;
        if (r < 0 && r != -E2BIG) {
            judge_forget_aliases(judge);
            return r;
        }
        status = r ?: status;
    }
    return status;
}
