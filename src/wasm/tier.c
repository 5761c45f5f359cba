#include "wasm/tier.h"

#include <errno.h>

#include "base/alloc.h"
#include "wasm/module.h"

#define USE_A_MACHINE "leave out --isolation wasm to run it in a machine."

/* The caller's own name for the first setting that this tier cannot honour, or NULL. */
static char *first_grant(const Policy *policy)
{
    if (policy->grant_count > 0)
        return xasprintf("--%s", grant_kind_name(policy->grants[0].kind));
    for (size_t i = 0; i < policy->rules.tool_count; i++)
        if (tool_has_grant(&policy->rules.tools[i]))
            return xasprintf("the grant of the tool %s", policy->rules.tools[i].name);

    const struct {
        const char *option;
        bool given;
    } settings[] = {
        {"--secret", policy->secret_count > 0},
        {"--keep", policy->keep.count > 0},
        {"--roots", policy->rules.roots != ROOTS_NONE},
        {"--env", policy->env.count > 0},
        {"--allow", policy->allow.count > 0},
        {"--deny", policy->deny.count > 0},
        {"--install-allow", policy->install_allow.count > 0},
        {"--resolve", policy->resolve_count > 0},
        {"--ca", policy->ca_files.count > 0},
        {"--image", policy->image != NULL},
        {"--kernel", policy->kernel != NULL},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].given)
            return xstrdup(settings[i].option);
    return NULL;
}

int wasm_tier_check(const Policy *policy, Error *err)
{
    AUTO_FREE char *grant = first_grant(policy);
    if (grant) {
        int r = error_usage(err, -EINVAL, "--isolation wasm has no machine, and cannot honour %s",
                            grant);
        return error_fix(err, r, "Leave that out, or " USE_A_MACHINE);
    }
    const char *word = policy->command.count > 0 ? policy->command.items[0] : "";
    if (wasm_is_module(word))
        return 0;
    int r = error_usage(err, -EINVAL,
                        "--isolation wasm runs only WebAssembly modules, and %.200s is none", word);
    return error_fix(err, r, "Put a .wasm file right after --, or " USE_A_MACHINE);
}
