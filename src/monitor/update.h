/* The last step of `prepare --update`: a new version is installed, and the lock has not moved. */
#pragma once
#include "monitor/plan.h"

/*
 * Shows how its definitions differ from the pinned ones, asks if there is a terminal and not `yes`,
 * and moves the lock. `plan` has only its first fields. Returns 0, or the exit status if the lock
 * stays.
 */
int update_finish(const Plan *plan, bool yes, Error *err);
