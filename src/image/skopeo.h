/* skopeo in the package jail, copying one image for our platform into a folder. */
#pragma once
#include "image/image_origin.h"
#include "image/logins.h"
#include "policy/policy.h"

/* In the copy. Each blob lies beside it, under the hex digits of its digest. */
#define SKOPEO_MANIFEST "manifest.json"

/*
 * `origin` is a registry or an OCI folder. `copy` and `scratch` are empty
 * folders without links. What they hold afterwards is untrusted.
 */
int skopeo_copy(const Policy *policy, const ImageOrigin *origin, const char *copy,
                const char *scratch, Error *err);
/* Makes an error, with its fix, of the `output` of a run that failed. */
int skopeo_explain(const char *output, int status, const ImageOrigin *origin,
                   const ImageLogin *login, Error *err);
