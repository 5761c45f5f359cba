#include "image/image_routes.h"

#include <stdio.h>

#include "base/address.h"
#include "image/image_origin.h"
#include "policy/hosts.h"

/* Where well-known registries send a client for tokens and blobs. These must be public. */
static const struct {
    const char *registry;
    char *const rules[6];
} COMPANIONS[] = {
    {DOCKER_HUB,
     {"https://auth.docker.io", "https://production.cloudflare.docker.com",
      "https://production.cloudfront.docker.com",
      ("https://docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com")}},
    {"ghcr.io", {"https://pkg-containers.githubusercontent.com"}},
    {"quay.io", {"https://*.quay.io"}},
    {"registry.gitlab.com",
     {"https://gitlab.com", "https://cdn.registry.gitlab-static.net",
      "https://storage.googleapis.com"}},
    {"mcr.microsoft.com", {"https://*.data.mcr.microsoft.com"}},
    {"public.ecr.aws",
     {"https://d2glxqk2uabbnd.cloudfront.net", "https://d5l0dvt14r5h8.cloudfront.net"}},
    {"gcr.io", {"https://storage.googleapis.com"}},
};

/* The short name of a package registry means nothing to skopeo. */
static void add_rules(StrList *to, const StrList *rules)
{
    STRLIST_FOREACH (rule, rules)
        if (rule[0] != '@')
            strlist_add(to, rule);
}

/* Makes the alias mean the very address that the user wrote. */
static void lead_to_loopback(Endpoint *to, DialerSetup *routes)
{
    Resolve alias = {.host = IMAGE_LOOPBACK_ALIAS, .address = *to};
    if (host_is_address(to->host))
        dialer_setup_add_resolves(routes, &alias, 1);
    snprintf(to->host, sizeof(to->host), IMAGE_LOOPBACK_ALIAS);
}

int image_routes_make(const Endpoint *registry, const Policy *policy, DialerSetup *routes,
                      Error *err)
{
    routes->proxies = proxy_settings_from_environment();
    dialer_setup_add_resolves(routes, policy->resolves, policy->resolve_count);
    add_rules(&routes->allow, &policy->install_allow);
    if (routes->allow.count > 0)
        add_rules(&routes->deny, &policy->deny);
    for (size_t i = 0; i < COUNT_OF(COMPANIONS); i++)
        if (strcmp(registry->host, COMPANIONS[i].registry) == 0)
            strlist_add_all(&routes->allow, COMPANIONS[i].rules);

    Endpoint to = *registry;
    if (strcmp(to.host, DOCKER_HUB) == 0)
        snprintf(to.host, sizeof(to.host), "registry-1." DOCKER_HUB);
    else if (address_host_is_loopback(to.host))
        lead_to_loopback(&to, routes);
    const char *proxy = proxy_settings_choose(&routes->proxies, PROXY_FOR_HTTPS, &to);
    return dialer_setup_add_route(routes, &to, proxy, err);
}
