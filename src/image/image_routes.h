/* What skopeo may reach in order to pull from one registry. */
#pragma once
#include "policy/policy.h"
#include "wire/dialer.h"

/*
 * What skopeo must call a registry on the host's loopback. Go takes no proxy to "localhost" or a
 * loopback address, and the jail's loopback is not the host's.
 */
#define IMAGE_LOOPBACK_ALIAS "registry.localhost"

/* Fills a zeroed `routes`, which the caller frees either way. */
int image_routes_make(const Endpoint *registry, const Policy *policy, DialerSetup *routes,
                      Error *err);
