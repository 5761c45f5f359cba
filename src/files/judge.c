#include "files/judge.h"

#include "base/alloc.h"
#include "base/path.h"
#include "files/repository.h"

void judge_init(Judge *judge, const Shares *shares, const StrList *private_paths)
{
    *judge = (Judge){.shares = shares};
    STRLIST_FOREACH (path, private_paths)
        strlist_take(&judge->private_paths, rules_fold(path));
    strlist_add_all(&judge->pins, judge->private_paths.items);
    for (const OpenShare *share = shares->items; share < shares->items + shares->count; share++) {
        /* A writable file may be replaced, which is how most programs save one. */
        if (share->kind == SHARE_WRITE && share->file_name)
            strlist_take(&judge->pins, path_parent(share->folded_source));
        else if (share_is_grant(share))
            strlist_add(&judge->pins, share->folded_source);
    }
}

void judge_forget_aliases(Judge *judge)
{
    for (size_t i = 0; i < judge->alias_count; i++) {
        free(judge->aliases[i].real);
        free(judge->aliases[i].spelling);
    }
    judge->alias_count = 0;
}

void judge_free(Judge *judge)
{
    judge_forget_aliases(judge);
    free(judge->aliases);
    strlist_free(&judge->private_paths);
    strlist_free(&judge->pins);
}

size_t spot_beneath(const Spot *spot)
{
    return rules_depth(path_beneath(spot->share->source, spot->host));
}

static Bars judge_private(const Judge *judge, const Spot *spot, const char *path)
{
    STRLIST_FOREACH (ours, &judge->private_paths) {
        const char *inside = path_beneath(ours, spot->share->folded_source);
        if (path_beneath(ours, path) && !(inside && inside[0]))
            return BAR_PRIVATE;
    }
    return 0;
}

static Bars judge_by_grants(const Judge *judge, const Spot *spot, const char *folded)
{
    const Shares *shares = judge->shares;
    Bars bars = 0;
    for (const OpenShare *share = shares->items; share < shares->items + shares->count; share++) {
        const char *rest = path_beneath(share->folded_source, folded);
        if (!rest || !share_is_grant(share))
            continue;
        /* Another case of a stricter grant's name may well be the same folder. */
        bool stricter = share->kind == SHARE_READ ||
                        (share->kind == SHARE_STAGE && spot->share->kind == SHARE_WRITE);
        if (stricter && rules_depth(share->source) > rules_depth(spot->share->source))
            bars |= BAR_READ_ONLY;
        /* The user named it through a link, such as ~/.config, and the host does too. */
        if (share->folded_alias) {
            AUTO_FREE char *spelling = path_join(share->folded_alias, rest);
            bars |= rules_judge(spelling, spot_beneath(spot));
        }
    }
    return bars;
}

char *alias_spelling(const Alias *alias, const Spot *spot, const char *folded, size_t *ret_beneath)
{
    const char *rest = path_beneath(alias->real, folded);
    if (!rest)
        return NULL;
    bool named = path_beneath(alias->real, spot->share->folded_source);
    *ret_beneath = named ? spot_beneath(spot) : alias->beneath + rules_depth(rest);
    return path_join(alias->spelling, rest);
}

static Bars judge_by_aliases(const Judge *judge, const Spot *spot, const char *folded)
{
    Bars bars = 0;
    for (size_t i = 0; i < judge->alias_count; i++) {
        size_t beneath;
        AUTO_FREE char *spelling = alias_spelling(&judge->aliases[i], spot, folded, &beneath);
        if (spelling)
            bars |= rules_judge(spelling, beneath);
    }
    return bars;
}

static Bars judge_granted(const Judge *judge, const Spot *spot, const char *folded)
{
    Bars bars = rules_judge(folded, spot_beneath(spot)) | judge_by_grants(judge, spot, folded) |
                judge_by_aliases(judge, spot, folded);
    AUTO_FREE char *in_repository = repository_spelling(judge->shares, spot, folded);
    if (in_repository)
        bars |= BAR_OBEYED;
    STRLIST_FOREACH (pin, &judge->pins)
        if (path_beneath(folded, pin))
            bars |= BAR_PINNED;
    return bars;
}

/* A .env in an image is the server's own. Nothing of the user's lies there. */
static bool is_image(const OpenShare *share)
{
    return strcmp(share->target, "/") == 0 && strcmp(share->source, "/") != 0;
}

Bars judge_spot(const Judge *judge, const Spot *spot)
{
    if (!spot->share)
        return BAR_READ_ONLY;
    AUTO_FREE char *folded = rules_fold(spot->host);
    Bars bars = judge_private(judge, spot, folded);
    if (spot->share->kind == SHARE_SYSTEM || spot->share->kind == SHARE_READ ||
        (spot->share->kind == SHARE_STAGE && !spot_stage(spot)))
        bars |= BAR_READ_ONLY;
    if (spot->share->kind == SHARE_SYSTEM && !is_image(spot->share))
        bars |= rules_judge_system(folded, spot_beneath(spot));
    if (share_is_grant(spot->share))
        bars |= judge_granted(judge, spot, folded);
    return bars;
}

bool judge_hides(const Judge *judge, const Spot *spot, Bars bars)
{
    if (!(bars & BARS_HIDING))
        return false;
    const Shares *shares = judge->shares;
    for (const OpenShare *share = shares->items; share < shares->items + shares->count; share++)
        if (share_is_grant(spot->share) && share_is_grant(share) &&
            path_beneath(spot->host, share->source))
            return false;
    return true;
}
