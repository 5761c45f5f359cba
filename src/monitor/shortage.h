/* Wording what a guest says that it has run out of. */
#pragma once
#include "policy/policy.h"
#include "wire/control.h"

/* Names the limit, and options that double it and that are valid beside the policy's own. */
void shortage_describe(Shortage shortage, const Policy *policy, Error *ret_message);
