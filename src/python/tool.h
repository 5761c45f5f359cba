/* A package's command, as uvx or pipx would run it: from a locked virtual environment. */
#pragma once
#include "package/launch.h"
#include "python/command.h"

/* For a command that python_command_matches(). Installs and locks it if need be. */
int python_tool_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch,
                        Error *err);
