/* npm's packages, as the stages take them. */
#pragma once
#include "package/npm_request.h"

/* Its context is an NpmRequest, and its program that of the first spec. */
extern const PackageSource NPM_SOURCE;
