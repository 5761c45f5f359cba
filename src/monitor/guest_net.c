#include "monitor/guest_net.h"

#include "base/alloc.h"
#include "base/text.h"
#include "policy/rule.h"

#define BUNDLE "/etc/ssl/certs/ca-certificates.crt"

/* Where programs that were built for other distributions look. */
static const char *const OTHER_BUNDLES[] = {
    "/etc/ssl/cert.pem",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
};

/* For whatever brings a list of its own, or was built with a prefix of its own. */
static const char *const BUNDLE_VARIABLES[] = {
    "SSL_CERT_FILE",      "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",     "AWS_CA_BUNDLE",
    "PIP_CERT",           "HTTPLIB2_CA_CERTS",
    "DENO_CERT",          "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};

static const char *const BROWSER_FOLDERS[] = {
    "/etc/chromium",
    "/etc/opt/chrome",
    "/etc/opt/chrome_for_testing",
};

static void add_file(GuestLaunch *guest, const char *path, const char *content)
{
    strlist_add(&guest->files, path);
    strlist_add(&guest->files, content);
}

static void add_names(GuestLaunch *guest)
{
    add_file(guest, "/etc/hostname", "fourwalls\n");
    add_file(guest, "/etc/hosts", "127.0.0.1 localhost fourwalls\n::1 localhost\n");
    add_file(guest, "/etc/host.conf", "multi on\n");
    add_file(guest, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    /* The agent answers at any address. */
    add_file(guest, "/etc/resolv.conf", "nameserver 192.0.0.1\n");
}

static void add_bundle(const GuestNet *net, GuestLaunch *guest)
{
    AUTO_BUF Buf bundle = {0};
    buf_add_span(&bundle, net->authority);
    buf_add_span(&bundle, net->real_authorities);
    add_file(guest, BUNDLE, bundle.data);
    for (size_t i = 0; i < COUNT_OF(OTHER_BUNDLES); i++) {
        strlist_add(&guest->links, OTHER_BUNDLES[i]);
        strlist_add(&guest->links, BUNDLE);
    }
    for (size_t i = 0; i < COUNT_OF(BUNDLE_VARIABLES); i++) {
        AUTO_FREE char *variable = xasprintf("%s=" BUNDLE, BUNDLE_VARIABLES[i]);
        strlist_set_variable(&guest->env, variable);
    }
}

/* The policy takes a certificate as PEM's base64, without the lines around it. */
static void add_browser_policy(Span authority, GuestLaunch *guest)
{
    AUTO_FREE char *pem = xstrndup(authority.data, authority.size);
    AUTO_BUF Buf policy = {0};
    buf_add_text(&policy, "{\"CACertificates\": [\"");
    for (char *rest = pem, *line; (line = strsep(&rest, "\n"));)
        if (line[0] != '-')
            buf_add_text(&policy, line);
    buf_add_text(&policy, "\"]}\n");
    for (size_t i = 0; i < COUNT_OF(BROWSER_FOLDERS); i++) {
        AUTO_FREE char *path = xasprintf("%s/policies/managed/fourwalls.json", BROWSER_FOLDERS[i]);
        add_file(guest, path, policy.data);
    }
    /* Debian's launcher fails if this folder is empty. The host's may hold API keys. */
    add_file(guest, "/etc/chromium.d/README", "");
}

static bool is_loopback(const char *host)
{
    return host_is_local(host) || (host_is_address(host) && text_starts_with(host, "127."));
}

static void add_host_ports(const char *text, GuestLaunch *guest)
{
    NetRule *rule = NULL;
    Error ignored;
    if (net_rule_parse(text, true, &rule, &ignored) < 0)
        return;
    const HostPattern *hosts = net_rule_kind(rule) == RULE_REGISTRY ? NULL : net_rule_hosts(rule);
    if (hosts && hosts->kind == HOSTS_ONE && is_loopback(hosts->base.host)) {
        const uint16_t ports[] = {hosts->base.port ?: 80, hosts->base.port ?: 443};
        for (size_t i = 0; i < COUNT_OF(ports); i++) {
            Endpoint to = hosts->base;
            to.port = ports[i];
            AUTO_FREE char *port = xasprintf("%u", to.port);
            if (net_rule_reaches(rule, &to) && !strlist_has(&guest->host_ports, port))
                strlist_add(&guest->host_ports, port);
        }
    }
    net_rule_free(rule);
}

void guest_net_add(const GuestNet *net, GuestLaunch *guest)
{
    add_names(guest);
    add_bundle(net, guest);
    add_browser_policy(net->authority, guest);
    STRLIST_FOREACH (rule, net->rules)
        add_host_ports(rule, guest);
}
