#include "cli/command.h"
#include "policy/homes.h"

static int tools(const Arguments *arguments, Error *err)
{
    const SessionRequest request = {.mode = GATE_LIST, .json = arguments_have(arguments, "json")};
    return command_run_session(arguments, &request, err);
}

const Command COMMAND_TOOLS = {
    .syntax = {.name = "tools",
               .takes_policy = true,
               .flags = {{"json", "Print the tools as JSON, with their schemas"}, HOMES_FLAGS}},
    .usage = "[options] -- COMMAND...",
    .summary = "List a server's tools",
    .details =
        "The server runs in the same sandbox as with run. Its prompts and instructions are shown\n"
        "too, with invisible characters, signs of poisoning and whatever is held back.\n",
    .run = tools,
};
