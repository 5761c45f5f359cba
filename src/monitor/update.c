#include "monitor/update.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/prompt.h"
#include "monitor/supervisor.h"
#include "package/stages.h"
#include "pins/review.h"
#include "pins/store.h"

/* A policy whose own are only the two arrays. */
static void trial_free(Policy *trial)
{
    free(trial->grants);
    free(trial->secrets);
}

/* Nobody has accepted this version yet. It finds its folders, but changes and reaches nothing. */
static Policy trial_of(const Policy *policy)
{
    Policy trial = *policy;
    trial.grants = xcalloc(policy->grant_count + 1, sizeof(Grant));
    for (size_t i = 0; i < policy->grant_count; i++) {
        trial.grants[i] = policy->grants[i];
        trial.grants[i].kind = GRANT_READ;
    }
    trial.secrets = xcalloc(policy->secret_count + 1, sizeof(SecretSpec));
    for (size_t i = 0; i < policy->secret_count; i++) {
        trial.secrets[i] = policy->secrets[i];
        trial.secrets[i].option_hosts = (StrList){0};
    }
    trial.allow = trial.keep = (StrList){0};
    trial.rules.pin = PIN_ALL;
    trial.cold = true;
    return trial;
}

/* Has the gate hold back whatever differs. Returns an exit status only if the user stopped it. */
static int try_new_version(const Plan *like, Error *err)
{
    notice("starting the new version, with no network and no writes, to compare its tools");
    AUTO(trial_free) Policy trial = trial_of(like->policy);
    AUTO(plan_free) Plan plan = {&trial, like->launch, like->host, .is_server = true};
    AUTO_CLOSE int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const SupervisorSpec spec = {&(SessionRequest){GATE_LIST, .prepares = true}, -1, null_fd};
    bool stopped = false;
    int r = net_plan_make(&trial, &plan.net, err);
    if (r == 0)
        r = plan_make(&plan, err);
    if (r == 0)
        r = supervise(&plan, &spec, &stopped, err);
    if (r <= 0 || stopped)
        return r;
    notice("it gave no list of tools that way. Any that it changes will be held back later");
    return 0;
}

/* Returns whether there is anything to compare with. */
static int has_pins(const Plan *plan, Error *err)
{
    if (plan->policy->cold || plan->policy->rules.pin == PIN_NONE)
        return 0;
    AUTO(pin_store_free) PinStore store = {0};
    int r = pin_store_open(plan->launch->lock, &store, err);
    return r < 0 ? r : store.has_pins;
}

static int show_definitions(const Plan *plan, HeldList *list, Error *err)
{
    int r = has_pins(plan, err);
    if (r <= 0)
        return r;
    r = try_new_version(plan, err);
    if (r == 0)
        r = held_list(plan->launch->lock, list, err);
    if (r == 0 && list->count == 0)
        notice("no definition is new or changed");
    return r != 0 ? r : review_show(list, STDERR_FILENO, err);
}

int update_finish(const Plan *plan, bool yes, Error *err)
{
    AUTO(held_list_free) HeldList list = {0};
    int r = show_definitions(plan, &list, err);
    if (r != 0)
        return r;
    bool asks = !yes && prompt_is_possible(STDERR_FILENO);
    Error ignored;
    if (asks && prompt_ask(STDERR_FILENO, "Move the lock? [y/N] ", &ignored) != PROMPT_YES) {
        for (size_t i = 0; i < list.count; i++)
            (void)held_forget(&list.items[i], &ignored);
        notice("the lock stays as it was.");
        return STATUS_FAILED;
    }
    r = stages_move_lock(plan->launch, err);
    /* Unasked, --update is the user's word for the packages, but not for what a model will read. */
    return r == 0 && (yes || asks) ? review_accept(&list, err) : r;
}
