#include "cli/command.h"

static int exec(const Arguments *arguments, Error *err)
{
    return command_run_session(arguments, &(SessionRequest){.mode = GATE_PIPE}, err);
}

const Command COMMAND_EXEC = {
    .syntax = {.name = "exec", .takes_policy = true},
    .usage = "[options] -- COMMAND...",
    .summary = "Run any command in the same sandbox",
    .details = "Its streams and exit status are passed on. It has no time limit unless you set\n"
               "--timeout.\n",
    .run = exec,
};
