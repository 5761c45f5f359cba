/* Carrying out what `wrap` has planned. */
#pragma once
#include "cli/wrap_plan.h"
#include "secret/store.h"

/*
 * Takes each planned server to WRAP_DONE or WRAP_FAILED, with progress on stderr. An entry changes
 * last and all at once, so the configs work wherever this is interrupted.
 */
void wrap_switch_all(WrapPlan *plan, KeptIn store, bool prepares);
