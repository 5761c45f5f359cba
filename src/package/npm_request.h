/* What every step of preparing npm packages is given. */
#pragma once
#include "package/npm_tools.h"
#include "package/spec.h"
#include "package/stages.h"

/* Borrowed. */
typedef struct {
    const Policy *policy;
    const LaunchOptions *options;
    const NpmTools *tools;
    const Specs *specs;
} NpmRequest;
