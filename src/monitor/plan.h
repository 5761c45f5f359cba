/* What a session's machines are told: the policy and the resolved command, as messages. */
#pragma once
#include "machine/host.h"
#include "package/launch.h"

typedef struct {
    const Policy *policy;
    const Launch *launch;
    const Host *host;
    bool is_server; /* it speaks MCP */

    Buf files_setup;  /* a FilesSetup */
    Buf guest_launch; /* a GuestLaunch */
    /* For the keys of snapshots: all that shapes a booted machine, and then a loaded server. */
    Buf machine_identity;
    Buf server_identity;
    char *snapshot_folder;
} Plan;

/* Makes any kept folders. `plan` has its first four fields set; the caller frees it either way. */
int plan_make(Plan *plan, Error *err);
void plan_free(Plan *plan);
