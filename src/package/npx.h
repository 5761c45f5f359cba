/* An npx command, turned into a launch that needs neither npm nor a network. */
#pragma once
#include "package/launch.h"

/* `launch` already has the system's shares. */
int npx_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err);
