/* What a session's machines are told: the policy and the resolved command, as messages. */
#pragma once
#include "machine/host.h"
#include "package/launch.h"

typedef struct {
    const Policy *policy;
    const Launch *launch;
    const Host *host;
    Buf files_setup;  /* a FilesSetup */
    Buf guest_launch; /* a GuestLaunch */
} Plan;

/* Makes any kept folders. `plan` has its three pointers set; the caller frees it either way. */
int plan_make(Plan *plan, Error *err);
void plan_free(Plan *plan);
