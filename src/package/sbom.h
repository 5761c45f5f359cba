/* A server's packages as a CycloneDX 1.5 document. */
#pragma once
#include "package/launch.h"

/* Appends it as JSON. It has no time and no serial number, so one lock always gives the same. */
void sbom_write(const Launch *launch, Buf *out);
