#include "cli/command.h"
#include "policy/load.h"

static int prepare(const Arguments *arguments, Error *err)
{
    AUTO_POLICY Policy policy = {0};
    int r = policy_load(&arguments->settings, &policy, err);
    return r < 0 ? r : session_prepare(&policy, arguments_have(arguments, "update"));
}

const Command COMMAND_PREPARE = {
    .syntax = {.name = "prepare",
               .takes_policy = true,
               .flags = {{"update", "Resolve again, show what changed, and move the lock"}}},
    .usage = "[options] -- COMMAND...",
    .summary = "Install and lock a server's package ahead of time",
    .details = "Afterwards the same command starts without a download, also offline.\n",
    .run = prepare,
};
