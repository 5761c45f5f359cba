/* From --image to a Launch whose root is that image, locked by the digest of its manifest. */
#pragma once
#include "package/launch.h"

/* Nothing of the host's own system goes into `launch`. */
int image_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err);
