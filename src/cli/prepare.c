#include "cli/command.h"
#include "policy/homes.h"
#include "policy/load.h"

static int prepare(const Arguments *arguments, Error *err)
{
    AUTO_POLICY Policy policy = {0};
    int r = policy_load(&arguments->settings, &policy, err);
    const SessionPreparation how = {
        .update = arguments_have(arguments, "update"),
        .yes = arguments_have(arguments, "yes"),
        .sbom = arguments_have(arguments, "sbom"),
    };
    return r < 0 ? r : session_prepare(&policy, &how);
}

const Command COMMAND_PREPARE = {
    .syntax = {.name = "prepare",
               .takes_policy = true,
               .flags = {{"update", "Resolve again, show what changed, and move the lock"},
                         {"yes", "With --update, accept what changed unasked"},
                         {"sbom", "Print its packages as CycloneDX, and do not start it"},
                         HOMES_FLAGS}},
    .usage = "[options] -- COMMAND...",
    .summary = "Install, lock and warm a server ahead of time",
    .details =
        "It starts the server once, saves it in a snapshot, and shows and pins its tools, prompts\n"
        "and instructions. With --cold it only installs and locks. Afterwards the same command\n"
        "starts offline too.\n",
    .run = prepare,
};
