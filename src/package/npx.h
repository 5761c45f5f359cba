/* An npx or npm exec command, turned into a launch that needs neither npm nor a network. */
#pragma once
#include "package/launch.h"
#include "package/npx_line.h"

/* For a command that npx_line_matches(). `launch` already has the system's shares. */
int npx_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err);
