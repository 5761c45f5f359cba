/* npm's packages, as the stages take them. */
#pragma once
#include "package/npm_tools.h"
#include "package/spec.h"
#include "package/stages.h"

/* The context of NPM_SOURCE. Borrowed. */
typedef struct {
    const Policy *policy;
    const LaunchOptions *options;
    const NpmTools *tools;
    const Spec *spec;
} NpmRequest;

extern const PackageSource NPM_SOURCE;
