/* A command that names a program of this host, and no package. */
#pragma once
#include "package/launch.h"

/* `launch` already has the system's shares. */
int program_resolve(const Policy *policy, Launch *launch, Error *err);
