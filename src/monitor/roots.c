#include "monitor/roots.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/places.h"
#include "files/rules.h"
#include "wire/gate.h"

void roots_list_folders(const Policy *policy, StrList *folders)
{
    for (size_t i = 0; i < policy->grant_count; i++) {
        const Grant *grant = &policy->grants[i];
        struct stat st;
        if (lstat(grant->path, &st) < 0 || !S_ISDIR(st.st_mode))
            continue;
        strlist_add(folders, grant_target(grant));
        strlist_add(folders, grant_link(grant) ?: grant_target(grant));
    }
}

void roots_list_mounted(const Policy *policy, StrList *mounted)
{
    for (size_t i = 0; i < policy->grant_count; i++) {
        const Grant *grant = &policy->grants[i];
        if (grant->target)
            strlist_add_all(mounted, (char *[]){grant->path, grant->alias ?: grant->path, NULL});
    }
}

/* The file broker lifts its rules for what the user names, and a client's word is not enough. */
static Bars bars_on(const char *path)
{
    AUTO_FREE char *folded = rules_fold(path);
    return rules_judge(folded, rules_depth(folded));
}

static GrantKind kind_of_roots(const Policy *policy)
{
    RootsMode mode = policy->rules.roots;
    return mode == ROOTS_WRITE ? GRANT_WRITE : mode == ROOTS_STAGE ? GRANT_STAGE : GRANT_READ;
}

static bool is_covered(const Policy *policy, const char *path, GrantKind kind)
{
    const Grant *grant = policy_grant_for(policy, path);
    /* A root in a staged folder must not get around the review. */
    return grant &&
           (grant->kind != GRANT_READ || kind == GRANT_READ || strcmp(grant->path, path) == 0);
}

int roots_admit(WiderPolicy *wider, const char *root, Error *err)
{
    static const char FIX[] = "If you mean it, name it with --read or --write.";
    AUTO_FREE char *real = realpath(root, NULL);
    struct stat st;
    if (!real || stat(real, &st) < 0)
        return error_sys(err, -errno, "cannot reach it");
    Bars bars = bars_on(root) | bars_on(real);
    GrantKind kind = bars & BAR_OBEYED ? GRANT_READ : kind_of_roots(&wider->policy);
    if (is_covered(&wider->policy, real, kind))
        return 0;

    /* A client that is started outside a project names whatever folder it finds itself in. */
    if (place_holds_home(real)) {
        error_record(err, -EPERM, "it is the home folder, or holds it");
        return error_fix(err, -EPERM, "Open a project's folder in the client.");
    }
    const char *problem = !S_ISDIR(st.st_mode) ? "it is no folder"
                          : bars & BAR_SECRET  ? "it is a place for credentials"
                                               : NULL;
    if (problem) {
        error_record(err, -EPERM, "%s", problem);
        return error_fix(err, -EPERM, FIX);
    }
    int r = wider_policy_grant(wider, kind, root, err);
    return r < 0 ? r : 1;
}

static int consider(RootsGrant *grant, Commons *commons, const char *root, Error *err)
{
    const Policy *policy = &grant->wider.policy;
    Error note;
    int r = roots_admit(&grant->wider, root, &note);
    if (r == 0)
        return 0;
    if (r < 0) {
        r = record_root(commons->record, root, NULL, note.text, err);
        error_prefix(&note, "left out the client's root %.300s", root);
        console_write_error(commons->console, &note);
        return r;
    }
    grant->is_wider = true;
    const Grant *added = &policy->grants[policy->grant_count - 1];
    if (added->kind != kind_of_roots(policy)) {
        error_record(&note, 0, "the client's root %.300s is read-only, since the host obeys it",
                     root);
        error_advise(&note, "If you mean it, name it with --%s.",
                     roots_mode_name(policy->rules.roots));
        console_write_error(commons->console, &note);
    }
    return record_root(commons->record, added->path, grant_kind_name(added->kind), NULL, err);
}

int roots_take_report(RootsGrant *grant, const Plan *base, Commons *commons, Reader *payload,
                      Buf *answer, Error *err)
{
    AUTO_STRLIST StrList roots = {0};
    if (base->policy->rules.roots == ROOTS_NONE || MOVE_VALUE(grant->is_settled, true) ||
        gate_roots_read(payload, &roots) < 0)
        return -EBADMSG;
    grant->wider = wider_policy_of(base->policy);
    int r = 0;
    for (size_t i = 0; r == 0 && i < roots.count; i++)
        r = consider(grant, commons, roots.items[i], err);
    if (r == 0 && grant->is_wider)
        r = plan_make_like(base, &grant->wider.policy, &grant->plan, err);

    AUTO_STRLIST StrList folders = {0};
    roots_list_folders(&grant->wider.policy, &folders);
    put_u32(answer, grant->is_wider);
    put_strlist(answer, &folders);
    return r;
}

void roots_grant_free(RootsGrant *grant)
{
    plan_free(&grant->plan);
    wider_policy_free(&grant->wider);
}
