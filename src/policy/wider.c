#include "policy/wider.h"

#include "base/alloc.h"
#include "policy/draft.h"
#include "policy/options.h"

static WiderPolicy copy_of(const Policy *policy, const StrList *given_grants)
{
    WiderPolicy copy = {*policy};
    copy.policy.grants = NULL;
    copy.policy.grant_count = 0;
    for (size_t i = 0; i < policy->grant_count; i++) {
        const Grant *grant = &policy->grants[i];
        *ARRAY_PUSH(copy.policy.grants, copy.policy.grant_count) =
            (Grant){grant->kind, xstrdup(grant->path), grant->alias ? xstrdup(grant->alias) : NULL,
                    grant->target ? xstrdup(grant->target) : NULL};
    }
    strlist_add_all(&copy.given_grants, given_grants->items);
    return copy;
}

WiderPolicy wider_policy_of(const Policy *base)
{
    return copy_of(base, &base->draft->given_grants);
}

void wider_policy_free(WiderPolicy *wider)
{
    for (size_t i = 0; i < wider->policy.grant_count; i++) {
        free(wider->policy.grants[i].path);
        free(wider->policy.grants[i].alias);
        free(wider->policy.grants[i].target);
    }
    free(wider->policy.grants);
    strlist_free(&wider->given_grants);
    *wider = (WiderPolicy){0};
}

int wider_policy_grant(WiderPolicy *wider, GrantKind kind, const char *path, Error *err)
{
    AUTO(wider_policy_free) WiderPolicy trial = copy_of(&wider->policy, &wider->given_grants);
    AUTO_FREE char *own_folder = getcwd(NULL, 0);
    Draft draft = *wider->policy.draft;
    draft.policy = &trial.policy;
    draft.base = own_folder;
    draft.given_grants = trial.given_grants;
    int r = option_find(grant_kind_name(kind))->apply(&draft, path, err);
    trial.given_grants = draft.given_grants;
    if (r == 0)
        r = draft_check(&draft, err);
    if (r == 0)
        trial = MOVE_VALUE(*wider, trial);
    return r;
}
