#include "package/npm_config.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/file.h"
#include "base/path.h"
#include "base/places.h"
#include "base/text.h"
#include "package/npmrc.h"

static const char DEFAULT_REGISTRY[] = "https://registry.npmjs.org/";
static const char CREDENTIAL_KEY[] = "//*:@(_authToken|_auth|username|_password)";
static const char *const COPIED_KEYS[] = {"strict-ssl", "before", "min-release-age",
                                          "legacy-peer-deps"};

/* The value, unless it is one of npm's ways to say "none". */
static const char *setting(const StrList *settings, const char *key)
{
    const char *value = strlist_get_variable(settings, key);
    bool is_none = !value || !value[0] || strcmp(value, "null") == 0 || strcmp(value, "false") == 0;
    return is_none ? NULL : value;
}

static const char *variable(const char *lower, const char *upper)
{
    const char *value = getenv(lower);
    value = value && value[0] ? value : getenv(upper);
    return value && value[0] ? value : NULL;
}

/* Never from the current folder, which may be a stranger's project. */
static char *path_from_home(const char *path)
{
    AUTO_FREE char *home = NULL;
    Error ignored;
    (void)place_home(&home, &ignored);
    return path_absolute(home ?: "/", text_starts_with(path, "~/") ? path + 2 : path);
}

/* A missing file is no failure, as for npm and Node. */
static int read_if_present(const char *path, Buf *out, Error *err)
{
    AUTO_FREE char *whole = path_from_home(path);
    int r = file_read(whole, NPMRC_MAX_BYTES, out, err);
    return r == -ENOENT || r == -ENOTDIR ? 0 : r;
}

static bool skips_proxy(const StrList *settings, const char *host)
{
    const char *list = setting(settings, "noproxy") ?: variable("no_proxy", "NO_PROXY");
    AUTO_FREE char *copy = xstrdup(list ?: "");
    char *rest = copy;
    for (const char *domain; (domain = strsep(&rest, ", \n"));) {
        if (strcmp(domain, "*") == 0)
            return true;
        domain += strspn(domain, "*.");
        if (!domain[0] || strlen(domain) > strlen(host))
            continue;
        const char *tail = host + strlen(host) - strlen(domain);
        if (strcasecmp(tail, domain) == 0 && (tail == host || tail[-1] == '.'))
            return true;
    }
    return false;
}

static char *percent_decode(Span text)
{
    Buf out = {0};
    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;
        bool escaped = at[0] == '%' && i + 2 < text.size && isxdigit((unsigned char)at[1]) &&
                       isxdigit((unsigned char)at[2]);
        buf_add_byte(&out, escaped ? (int)strtol((char[]){at[1], at[2], 0}, NULL, 16) : at[0]);
        i += escaped ? 2 : 0;
    }
    return buf_take(&out);
}

static int choose_proxy(const StrList *settings, bool tls, DialerRoute *route, Error *err)
{
    const char *proxy = setting(settings, "https-proxy") ?: setting(settings, "proxy");
    proxy = proxy ?: variable("https_proxy", "HTTPS_PROXY");
    if (!proxy && !tls)
        proxy = variable("http_proxy", "HTTP_PROXY");
    if (!proxy || skips_proxy(settings, route->to.host))
        return 0;

    /* The address may hold a password, so no message repeats it. */
    AUTO_FREE char *address = xasprintf("%s%s", strstr(proxy, "://") ? "" : "http://", proxy);
    HttpUrl url;
    if (!http_url_parse(span_of(address), &url) || url.tls ||
        url.userinfo.size > DIALER_MAX_CREDENTIAL_BYTES) {
        error_record(err, -EINVAL, "your proxy setting is not an http:// address");
        return error_fix(err, -EINVAL,
                         "Set https-proxy in ~/.npmrc, or HTTPS_PROXY, to http://HOST:PORT. SOCKS "
                         "and https:// proxies are not supported.");
    }
    route->proxy = url.endpoint;
    route->proxy_credential = url.userinfo.size ? percent_decode(url.userinfo) : NULL;
    return 0;
}

/* npm keeps addresses in its cache on disk, so a password in one becomes a setting of its own. */
static void write_registry(Buf *npmrc, const char *key, const char *address, const HttpUrl *url)
{
    if (url->userinfo.size == 0) {
        npmrc_write(npmrc, key, address);
        return;
    }
    AUTO_FREE char *host = endpoint_text(&url->endpoint);
    if (url->endpoint.port == (url->tls ? 443 : 80))
        *strrchr(host, ':') = '\0';
    AUTO_FREE char *place = xasprintf("//%s%.*s%s", host, (int)url->rest.size, url->rest.data,
                                      text_ends_with(address, "/") ? "" : "/");
    AUTO_FREE char *plain = xasprintf("%s:%s", url->tls ? "https" : "http", place);
    npmrc_write(npmrc, key, plain);

    AUTO_FREE char *credential_key = xasprintf("%s:_auth", place);
    AUTO_FREE char *decoded = percent_decode(url->userinfo);
    AUTO_FREE char *credential = xasprintf("%s%s", decoded, strchr(decoded, ':') ? "" : ":");
    AUTO_BUF Buf encoded = {0};
    base64_encode(&encoded, span_of(credential));
    npmrc_write(npmrc, credential_key, encoded.data);
}

static int add_registry(const StrList *settings, const char *key, const char *address,
                        NpmConfig *config, Error *err)
{
    HttpUrl url;
    if (!http_url_parse(span_of(address), &url)) {
        error_record(err, -EINVAL, "the npm setting %s is not an http:// or https:// address", key);
        return error_fix(err, -EINVAL, "Correct it in ~/.npmrc or the npm_config_ variable.");
    }
    write_registry(&config->npmrc, key, address, &url);
    DialerSetup *registries = &config->registries;
    if (dialer_setup_find(registries, &url.endpoint))
        return 0;
    if (registries->route_count == DIALER_MAX_ROUTES)
        return error_set(err, -E2BIG, "npm has more than %d registries set", DIALER_MAX_ROUTES);
    DialerRoute *route = ARRAY_PUSH(registries->routes, registries->route_count);
    *route = (DialerRoute){.to = url.endpoint, .configured = true};
    return choose_proxy(settings, url.tls, route, err);
}

/* A credential's key is like "//host:port/path/:_authToken". */
static bool is_for_a_registry(const NpmConfig *config, const char *key)
{
    static const uint16_t DEFAULT_PORTS[] = {443, 80};
    if (fnmatch(CREDENTIAL_KEY, key, FNM_EXTMATCH) != 0)
        return false;
    AUTO_FREE char *place = xstrndup(key + 2, (size_t)(strrchr(key, ':') - key - 2));
    for (size_t i = 0; i < COUNT_OF(DEFAULT_PORTS); i++) {
        Endpoint endpoint;
        if (endpoint_parse((Span){place, strcspn(place, "/")}, DEFAULT_PORTS[i], &endpoint) &&
            dialer_setup_find(&config->registries, &endpoint))
            return true;
    }
    return false;
}

static int add_authorities(const StrList *settings, NpmConfig *config, Error *err)
{
    const char *file = setting(settings, "cafile");
    int r = file ? read_if_present(file, &config->ca, err) : 0;
    if (config->ca.size == 0 && setting(settings, "ca"))
        buf_add_text(&config->ca, setting(settings, "ca"));
    const char *extra = getenv("NODE_EXTRA_CA_CERTS");
    return r == 0 && extra && extra[0] ? read_if_present(extra, &config->extra_ca, err) : r;
}

int npm_config_from_settings(const StrList *settings, NpmConfig *config, Error *err)
{
    const char *registry = setting(settings, "registry") ?: DEFAULT_REGISTRY;
    int r = add_registry(settings, "registry", registry, config, err);
    STRLIST_FOREACH (assignment, settings) {
        AUTO_FREE char *key = xstrndup(assignment, strcspn(assignment, "="));
        if (r == 0 && fnmatch("@*:registry", key, 0) == 0 && setting(settings, key))
            r = add_registry(settings, key, setting(settings, key), config, err);
    }
    if (r < 0)
        return r;

    STRLIST_FOREACH (assignment, settings) {
        AUTO_FREE char *key = xstrndup(assignment, strcspn(assignment, "="));
        bool wanted = is_for_a_registry(config, key);
        for (size_t i = 0; i < COUNT_OF(COPIED_KEYS); i++)
            wanted = wanted || strcmp(key, COPIED_KEYS[i]) == 0;
        if (wanted)
            npmrc_write(&config->npmrc, key, assignment + strlen(key) + 1);
    }
    /*
     * With any such date, resolving and downloading ask for the same form of a package's metadata,
     * so the second finds it in npm's cache.
     */
    if (!setting(settings, "before") && !setting(settings, "min-release-age"))
        npmrc_write(&config->npmrc, "before", "9999-01-01");
    return add_authorities(settings, config, err);
}

static int add_file(StrList *settings, const char *path, Error *err)
{
    AUTO_BUF Buf text = {0};
    int r = read_if_present(path, &text, err);
    npmrc_add_text(settings, buf_span(&text));
    return r;
}

static char *global_file(const NpmTools *tools, const StrList *settings, const StrList *built_in)
{
    const char *file = setting(settings, "globalconfig") ?: setting(built_in, "globalconfig");
    const char *prefix = setting(settings, "prefix") ?: setting(built_in, "prefix");
    return file ? xstrdup(file) : path_join(prefix ?: tools->prefix, "etc/npmrc");
}

int npm_config_load(const NpmTools *tools, NpmConfig *config, Error *err)
{
    AUTO_STRLIST StrList settings = {0};
    AUTO_STRLIST StrList built_in = {0};
    AUTO_FREE char *built_in_file = path_join(tools->npm_folder, "npmrc");
    npmrc_add_variables(&settings, environ);
    int r = add_file(&settings, setting(&settings, "userconfig") ?: "~/.npmrc", err);
    if (r == 0)
        r = add_file(&built_in, built_in_file, err);
    AUTO_FREE char *global = global_file(tools, &settings, &built_in);
    if (r == 0)
        r = add_file(&settings, global, err);
    if (r == 0)
        r = add_file(&settings, built_in_file, err);
    return r < 0 ? r : npm_config_from_settings(&settings, config, err);
}

void npm_config_free(NpmConfig *config)
{
    dialer_setup_free(&config->registries);
    buf_free(&config->npmrc);
    buf_free(&config->ca);
    buf_free(&config->extra_ca);
}
