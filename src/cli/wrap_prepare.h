/* Trying a converted entry in the sandbox, as its client will start it. */
#pragma once
#include "cli/wrap_plan.h"

/*
 * Runs our own `prepare`, with its progress on stderr. The policy and the tokens are in place. Adds
 * to the server's `warnings`, and after a failure to its `said`.
 */
int wrap_prepare(const WrapPlan *plan, WrapServer *server, Error *err);
