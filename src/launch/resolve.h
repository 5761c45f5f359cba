/* Telling the kinds of command apart: a package, an image, a module, or a program of this host. */
#pragma once
#include "package/launch.h"

/*
 * Finds the toolchain, and prepares and locks the package if the command names one. It blocks, and
 * shows progress on stderr when there is work to do. Fills a zeroed `launch`, which the caller
 * frees either way.
 */
int launch_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err);
