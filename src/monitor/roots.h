/* The monitor's side of the client's roots. */
#pragma once
#include "monitor/plan.h"
#include "monitor/worker.h"
#include "policy/wider.h"

/* Starts as {0}, and must not move. */
typedef struct {
    bool is_settled;
    bool is_wider; /* a root was granted, so that the session goes on under `plan` */
    WiderPolicy wider;
    Plan plan;
} RootsGrant;

/* Adds the granted folders, as GateSetup has them. */
void roots_list_folders(const Policy *policy, StrList *folders);
/* The same for its `mounted`. */
void roots_list_mounted(const Policy *policy, StrList *mounted);

/*
 * Adds one root to `wider`, which has `roots`. Returns 1, or 0 if its grants give that much
 * already, or fails with the reason to leave the root out.
 */
int roots_admit(WiderPolicy *wider, const char *root, Error *err);
/* Takes REPORT_ROOTS, as a WorkerKind's on_own_report() does. `base` must outlive `grant`. */
int roots_take_report(RootsGrant *grant, const Plan *base, Commons *commons, Reader *payload,
                      Buf *answer, Error *err);
void roots_grant_free(RootsGrant *grant);
