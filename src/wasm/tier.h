/* What --isolation wasm can honour. It has no brokers, so it has no grants. */
#pragma once
#include "policy/policy.h"

/* Fails with status 2, naming the setting or the command that needs a machine. */
int wasm_tier_check(const Policy *policy, Error *err);
