/* The system call allowlist. */
#include <errno.h>
#include <seccomp.h>

#include "base/alloc.h"
#include "jail/stages.h"

static int allow(scmp_filter_ctx filter, const JailRule *rule, Error *err)
{
    int number = seccomp_syscall_resolve_name(rule->name);
    if (number == __NR_SCMP_ERROR)
        return error_set(err, -EINVAL, "libseccomp does not know the system call %s", rule->name);
    struct scmp_arg_cmp test = {rule->argument, SCMP_CMP_MASKED_EQ, rule->mask, rule->value};
    int r = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, rule->mask ? 1 : 0, &test);
    return r < 0 ? error_sys(err, r, "cannot allow the system call %s", rule->name) : 0;
}

static int load(scmp_filter_ctx filter, const Jail *jail, Error *err)
{
    /* jail_enter() has set no_new_privs, and jail_tighten() may no longer call prctl. */
    int r = seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0);
    if (r == 0)
        r = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (r < 0)
        return error_sys(err, r, "cannot set up the system call filter");

    AUTO_FREE char *names = xstrdup(jail->calls);
    char *rest = NULL;
    for (char *name = strtok_r(names, " ", &rest); name && r == 0;
         name = strtok_r(NULL, " ", &rest))
        r = allow(filter, &(JailRule){.name = name}, err);
    for (const JailRule *rule = jail->rules; rule && rule->name && r == 0; rule++)
        r = allow(filter, rule, err);
    if (r < 0)
        return r;

    r = seccomp_load(filter);
    return r < 0 ? error_sys(err, r, "cannot load the system call filter") : 0;
}

int jail_apply_seccomp(const Jail *jail, Error *err)
{
    /* ENOSYS, so that a library which tries a newer call falls back to one that is listed. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (!filter)
        return error_set(err, -ENOSYS, "this kernel does not offer seccomp filters");
    int r = load(filter, jail, err);
    seccomp_release(filter);
    return r;
}
