#include "wrap/entry_hosts.h"

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/text.h"
#include "policy/hosts.h"
#include "policy/jsonc.h"
#include "secret/postgres_url.h"
#include "wrap/token_scan.h"

enum {
    MAX_HOSTS = 64
};

/* The hosts of the entry's URLs. */
typedef struct {
    StrList web;
    StrList owners; /* for each of those, the first word of the variable or flag that names it */
    StrList databases;
    bool has_unknown_host; /* one replaces the shipped policy's, and we cannot tell which */
} Mentioned;

static void mentioned_free(Mentioned *mentioned)
{
    strlist_free(&mentioned->web);
    strlist_free(&mentioned->owners);
    strlist_free(&mentioned->databases);
}

static bool add_host(Span text, uint16_t usual_port, StrList *hosts)
{
    HostPattern pattern;
    Error not_a_host;
    if (host_pattern_parse(text, &pattern, &not_a_host) < 0 || pattern.kind != HOSTS_ONE)
        return false;
    pattern.base.port = pattern.base.port ?: usual_port;
    AUTO_FREE char *host = host_pattern_text(&pattern);
    if (!strlist_has(hosts, host) && hosts->count < MAX_HOSTS)
        strlist_add(hosts, host);
    return true;
}

bool wrap_add_url_host(const WrapDraft *draft, Span url, StrList *hosts)
{
    AUTO_FREE char *given = xstrndup(url.data, url.size);
    AUTO_FREE char *text = variables_fill(&draft->scope, given, NULL);
    bool is_postgres = postgres_url_is(text);
    if (!is_postgres && !text_starts_with(text, "http://") && !text_starts_with(text, "https://"))
        return false;
    const char *start = strstr(text, "://") + 3;
    const char *end = start + strcspn(start, "/?#");
    const char *login = memrchr(start, '@', (size_t)(end - start));
    start = login ? login + 1 : start;
    Span host = {start, (size_t)(end - start)};
    bool has_stand_in = strcmp(given, text) != 0 && memmem(host.data, host.size, "unknown", 7);
    return !has_stand_in && add_host(host, is_postgres ? POSTGRES_PORT : 0, hosts);
}

static char *owner_of(const char *key)
{
    char *owner = key_as_variable(span_of(key));
    owner[strcspn(owner, "_")] = '\0';
    return owner;
}

/* The shipped policy's first secret, and the first word of its name. */
static Span shipped_token(const WrapDraft *draft, char **ret_owner)
{
    Span key;
    Span secret;
    size_t position = 0;
    if (!jspan_next_member(jspan_member(draft->shipped, "secrets"), &position, &key, &secret))
        return (Span){0};
    AUTO_FREE char *name = jsonc_text(key);
    *ret_owner = owner_of(name);
    return secret;
}

static void add_hosts_of(Span shipped_secret, StrList *hosts)
{
    Span item;
    Span list = jspan_member(shipped_secret, "hosts");
    for (size_t position = 0; jspan_next_item(list, &position, &item);)
        strlist_take(hosts, jsonc_text(item));
}

/* A token for the user's own Sentry must not go to sentry.io. */
static void find_own_host(const WrapDraft *draft, const char *value, Mentioned *mentioned)
{
    AUTO_FREE char *owner = NULL;
    AUTO_STRLIST StrList usual = {0};
    add_hosts_of(shipped_token(draft, &owner), &usual);
    AUTO_FREE char *filled = variables_fill(&draft->scope, value, NULL);
    AUTO_FREE char *url = xasprintf("%s%s", strstr(filled, "://") ? "" : "https://", value);
    AUTO_STRLIST StrList named = {0};
    if (value[0] && !wrap_add_url_host(draft, span_of(url), &named))
        mentioned->has_unknown_host = true;
    if (named.count == 0 || strlist_has(&usual, named.items[0]))
        return;
    wrap_add_url_host(draft, span_of(url), &mentioned->web);
    if (mentioned->owners.count < mentioned->web.count)
        strlist_add(&mentioned->owners, owner ?: "");
}

static void find_urls(const WrapDraft *draft, const char *key, const char *value,
                      Mentioned *mentioned)
{
    if (key && strlist_has(&draft->host_keys, key)) {
        find_own_host(draft, value, mentioned);
        return;
    }
    AUTO_FREE char *text = variables_fill_folders(&draft->scope, value);
    if (variable_size(draft->scope.syntax, text) > 0)
        free(MOVE_VALUE(text, variables_fill(&draft->scope, value, NULL)));
    for (const char *at = text; *at;) {
        Span url = token_scan_url(draft->scope.syntax, at);
        at += url.size ?: 1;
        if (!url.data)
            continue;
        wrap_add_url_host(draft, url, url.data[0] == 'h' ? &mentioned->web : &mentioned->databases);
        if (mentioned->owners.count < mentioned->web.count)
            strlist_take(&mentioned->owners, owner_of(key));
    }
}

static const char *value_of(const WrapDraft *draft, const char *name, const char *other)
{
    const EntryVariable *variable = wrap_variable(draft, name) ?: wrap_variable(draft, other);
    return variable && !variable->has_token ? variable->value : NULL;
}

static void find_mentioned(const WrapDraft *draft, Mentioned *mentioned)
{
    for (size_t i = 0; i < draft->variable_count; i++)
        if (!wrap_variable_steers(draft->variables[i].name))
            find_urls(draft, draft->variables[i].name, draft->variables[i].value, mentioned);
    for (size_t i = draft->first_argument; i < draft->command.count; i++) {
        AUTO_FREE char *key = NULL;
        const char *value = wrap_argument(draft, i, &key);
        find_urls(draft, key, value, mentioned);
    }
    const char *host = value_of(draft, "PGHOST", "POSTGRES_HOST");
    if (!host)
        return;
    AUTO_FREE char *url =
        xasprintf("postgres://%s:%s", host, value_of(draft, "PGPORT", "POSTGRES_PORT") ?: "5432");
    wrap_add_url_host(draft, span_of(url), &mentioned->databases);
}

static void allow(WrapDraft *draft, const char *scheme, const char *host)
{
    HostPattern pattern;
    Error not_a_host;
    AUTO_FREE char *rule = xasprintf("%s%s", scheme, host);
    if (host_pattern_parse(span_of(host), &pattern, &not_a_host) < 0 ||
        strlist_has(&draft->allow, rule))
        return;
    /* A rule for the whole host would undo the shipped policy's narrower ones. */
    bool is_near = host_is_local(pattern.base.host) || host_is_address(pattern.base.host);
    if (!is_near && draft->shipped.data && strstr(draft->shipped_json.data, host))
        return;
    if (is_near && draft->is_foreign)
        wrap_say(&draft->out->notes,
                 "A project's config cannot open %s, which may be a service of yours. If you "
                 "trust it, add \"%s\" to \"allow\" in the policy.",
                 host, rule);
    else
        strlist_add(&draft->allow, rule);
}

/* GITLAB_TOKEN goes with GITLAB_URL. Failing that, a lone token goes with a lone host. */
static void choose_hosts(const WrapDraft *draft, const Mentioned *mentioned, EntrySecret *secret)
{
    if (secret->type == SECRET_POSTGRES && !secret->is_url)
        strlist_add_all(&secret->hosts, mentioned->databases.items);
    AUTO_FREE char *owner = owner_of(secret->name);
    for (size_t i = 0; secret->type != SECRET_POSTGRES && i < mentioned->web.count; i++)
        if (strcmp(mentioned->owners.items[i], owner) == 0)
            strlist_add(&secret->hosts, mentioned->web.items[i]);
    if (mentioned->has_unknown_host)
        return;
    /* FIGMA_OAUTH_TOKEN goes where FIGMA_API_KEY would. */
    AUTO_FREE char *shipped_owner = NULL;
    Span shipped = shipped_token(draft, &shipped_owner);
    bool is_akin =
        secret->type == SECRET_TOKEN && shipped_owner && strcmp(shipped_owner, owner) == 0;
    if (secret->hosts.count == 0 && (secret->shipped.data || is_akin))
        add_hosts_of(secret->shipped.data ? secret->shipped : shipped, &secret->hosts);
    if (secret->hosts.count == 0 && secret->type == SECRET_TOKEN && mentioned->web.count == 1 &&
        draft->secret_count == 1 && !shipped.data)
        strlist_add(&secret->hosts, mentioned->web.items[0]);
}

void wrap_find_hosts(WrapDraft *draft)
{
    AUTO(mentioned_free) Mentioned mentioned = {0};
    find_mentioned(draft, &mentioned);
    for (size_t i = 0; i < draft->secret_count; i++) {
        EntrySecret *secret = &draft->secrets[i];
        if (secret->is_url)
            STRLIST_FOREACH (host, &secret->hosts)
                allow(draft, "tcp://", host);
        if (secret->hosts.count == 0)
            choose_hosts(draft, &mentioned, secret);
    }
    STRLIST_FOREACH (host, &mentioned.web)
        allow(draft, "", host);
    STRLIST_FOREACH (host, &mentioned.databases)
        allow(draft, "tcp://", host);
}
