/* From a command line to a Policy. */
#pragma once
#include "policy/options.h"
#include "policy/policy.h"

#define AUTO_POLICY AUTO(policy_free)

/*
 * Reads the policy file that `options` name, if any, applies them over it, fills in the defaults
 * and checks the result against this host. Fills a zeroed `policy`, which the caller frees either
 * way. Every failure has STATUS_USAGE.
 */
int policy_load(const Settings *options, Policy *policy, Error *err);
