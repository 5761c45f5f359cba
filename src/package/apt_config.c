#include "package/apt_config.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <strings.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/text.h"

enum {
    MAX_FILE_BYTES = 1024 * 1024,
    MAX_KEY_BYTES = 512,
    MAX_SETTINGS = 1024,
};

static const char BLANKS[] = " \t\r";
static const char MIRROR_LIST[] = "mirror+file:";
static char *const DEFAULT_ADDRESSES[] = {
    "http://deb.debian.org/debian",
    "http://deb.debian.org/debian-security",
    "https://deb.debian.org/debian",
    "https://deb.debian.org/debian-security",
    NULL,
};

#define RELEASES "@(buster|bullseye|bookworm|trixie|forky|duke|sid)"
#define ALIASES "@(*(old)stable|testing|unstable)"

typedef struct {
    StrList addresses;
    StrList suites;
    bool has_main;
    bool has_own_key;
    bool disabled;
} Stanza;

static char *next_word(char **rest)
{
    return strtok_r(NULL, BLANKS, rest);
}

static bool is_like(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_named_debian(const char *address)
{
    return is_like("*/debian?(-security)?(/|.list)", address);
}

static void offer_mirror(char **mirror, const char *address)
{
    /* A guest cannot reach such a source as file:. */
    if (!is_like("@(http?(s)://|mirror+file:/)*", address))
        return;
    if (*mirror && (is_named_debian(*mirror) || !is_named_debian(address)))
        return;
    free(*mirror);
    *mirror = xstrdup(address);
}

/* Third parties use Debian's suites too, but have keys of their own or no "main". */
static void find_mirrors(const Stanza *stanza, AptMirrors *mirrors)
{
    if (!stanza->has_main || stanza->has_own_key || stanza->addresses.count == 0)
        return;
    const char *address = stanza->addresses.items[0];
    STRLIST_FOREACH (suite, &stanza->suites) {
        if (is_like("@(" RELEASES "|" ALIASES ")@(-security|/updates)", suite))
            offer_mirror(&mirrors->security, address);
        else if (is_like(RELEASES, suite) || (is_like(ALIASES, suite) && is_named_debian(address)))
            offer_mirror(&mirrors->archive, address);
    }
}

static void finish_stanza(Stanza *stanza, AptConfig *config)
{
    if (!stanza->disabled) {
        strlist_add_all(&config->addresses, stanza->addresses.items);
        find_mirrors(stanza, &config->mirrors);
    }
    strlist_free(&stanza->addresses);
    strlist_free(&stanza->suites);
    *stanza = (Stanza){0};
}

static void add_word(Stanza *stanza, const char *field, const char *word)
{
    if (strcasecmp(field, "URIs") == 0)
        strlist_add(&stanza->addresses, word);
    else if (strcasecmp(field, "Suites") == 0)
        strlist_add(&stanza->suites, word);
    else if (strcasecmp(field, "Components") == 0)
        stanza->has_main |= strcmp(word, "main") == 0;
    else if (strcasecmp(field, "Signed-By") == 0)
        stanza->has_own_key |= !strstr(word, "/debian-archive-");
    else if (strcasecmp(field, "Enabled") == 0)
        stanza->disabled = is_like("@(no|false|without|off|disable|0)", word);
}

void apt_config_add_list(AptConfig *config, Span text)
{
    AUTO_FREE char *copy = xstrndup(text.data ?: "", text.size);
    char *rest = copy;
    for (char *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "#")] = '\0';
        const char *type = next_word(&line);
        if (!type || (strcmp(type, "deb") != 0 && strcmp(type, "deb-src") != 0))
            continue;
        Stanza stanza = {0};
        line += strspn(line, BLANKS);
        const char *key = line[0] == '[' ? strstr(strsep(&line, "]"), "signed-by=") : NULL;
        if (key)
            add_word(&stanza, "Signed-By", key);
        const char *word;
        for (int i = 0; line && (word = next_word(&line)); i++)
            add_word(&stanza, (const char *[]){"URIs", "Suites", "Components"}[MIN(i, 2)], word);
        finish_stanza(&stanza, config);
    }
}

void apt_config_add_sources(AptConfig *config, Span text)
{
    AUTO_FREE char *copy = xstrndup(text.data ?: "", text.size);
    Stanza stanza = {0};
    const char *field = "";
    char *rest = copy;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (!line[strspn(line, "\r")])
            finish_stanza(&stanza, config);
        if (line[0] == '#')
            continue;
        if (!isblank((unsigned char)line[0]))
            field = strsep(&line, ":");
        for (const char *word; line && (word = next_word(&line));)
            add_word(&stanza, field, word);
    }
    finish_stanza(&stanza, config);
}

/* Skips blanks and comments, and returns a quoted string, a word or a mark. It is empty at the end.
 */
static Span next_token(const char **rest)
{
    const char *at = *rest;
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] == '#' || (at[0] == '/' && at[1] == '/')) {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            for (at += 2; at[0] && !(at[0] == '*' && at[1] == '/');)
                at++;
            at += at[0] ? 2 : 0;
        } else {
            break;
        }
    }
    size_t size = strcspn(at, " \t\r\n{};\"") ?: (at[0] != '\0');
    if (at[0] == '"')
        size = 1 + strcspn(at + 1, "\"\n");
    *rest = at + size + (at[0] == '"' && at[size] == '"');
    return (Span){at, size};
}

static void set_proxy(StrList *settings, const Buf *scope, Span name, Span value)
{
    if (scope->size + name.size > MAX_KEY_BYTES || settings->count >= MAX_SETTINGS)
        return;
    AUTO_FREE char *key = xasprintf("%s%.*s", buf_span(scope).data, (int)name.size, name.data);
    /* A line end stands for the "::" of each brace. */
    AUTO_BUF Buf assignment = {0};
    for (const char *at = key; *at; at++)
        *at == '\n' ? buf_add_text(&assignment, "::")
                    : buf_add_byte(&assignment, tolower((unsigned char)*at));
    if (fnmatch("acquire::http?(s)::proxy?(::*([!=]))", assignment.data, FNM_EXTMATCH) != 0)
        return;
    buf_printf(&assignment, "=%.*s", (int)value.size, value.data);
    strlist_set_variable(settings, assignment.data);
}

void apt_config_add_settings(AptConfig *config, Span text)
{
    AUTO_FREE char *copy = xstrndup(text.data ?: "", text.size);
    AUTO_BUF Buf scope = {0};
    Span name = {"", 0};
    const char *rest = copy;
    for (Span token; (token = next_token(&rest)).size > 0;) {
        char mark = token.data[0];
        if (mark == '{') {
            buf_add_span(&scope, name);
            buf_add_byte(&scope, '\n');
        } else if (mark == '}' && scope.size > 0) {
            const char *outer = memrchr(scope.data, '\n', scope.size - 1);
            buf_truncate(&scope, outer ? (size_t)(outer - scope.data) + 1 : 0);
        } else if (mark != ';' && mark != '}' && name.size > 0) {
            size_t quote = mark == '"';
            set_proxy(&config->settings, &scope, name,
                      (Span){token.data + quote, token.size - quote});
        } else if (!strchr(";}\"", mark)) {
            name = token;
            continue;
        }
        name.size = 0;
    }
}

typedef void Parser(AptConfig *config, Span text);

/* Reads the files in `folder`/`inside` whose names match `pattern`, in the order of their names. */
static int read_files(const char *folder, const char *inside, const char *pattern, Parser *parse,
                      AptConfig *config, Error *err)
{
    AUTO_FREE char *place = path_join(folder, inside);
    AUTO_CLOSE int fd = open(place, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRLIST StrList names = {0};
    if (fd >= 0)
        (void)folder_list(fd, &names);
    STRLIST_FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(place, name);
        /* Some are for root's eyes alone, and apt passes over those too. */
        if (fnmatch(pattern, name, FNM_EXTMATCH) != 0 || access(path, R_OK) < 0)
            continue;
        AUTO_BUF Buf text = {0};
        int r = file_read(path, MAX_FILE_BYTES, &text, err);
        if (r < 0)
            return r;
        parse(config, buf_span(&text));
    }
    return 0;
}

static const char *apt_proxy(const StrList *settings, const char *scheme, const char *host)
{
    AUTO_FREE char *general = xasprintf("acquire::%s::proxy", scheme);
    AUTO_FREE char *special = xasprintf("%s::%s", general, host);
    return strlist_get_variable(settings, special) ?: strlist_get_variable(settings, general);
}

/* Sets `*first` to its place, unless that is set. Sources such as file: need no network. */
static int add_address(const char *address, const StrList *settings, Registry *registry,
                       char **first, Error *err)
{
    HttpUrl url;
    if (!http_url_parse(span_of(address), &url))
        return 0;
    *first = *first ?: http_url_place(&url);
    const char *proxy = url.tls ? apt_proxy(settings, "https", url.endpoint.host) : NULL;
    proxy = proxy ?: apt_proxy(settings, "http", url.endpoint.host);
    ProxySettings proxies = proxy_settings_from_environment();
    if (proxy && proxy[0]) {
        bool is_direct = strcasecmp(proxy, "DIRECT") == 0 || strcasecmp(proxy, "false") == 0;
        proxies = (ProxySettings){.all = is_direct ? NULL : proxy, .skip = proxies.skip};
    }
    return registry_add(registry, &url, &proxies, err);
}

/* Debian's cloud images name their mirrors in such a file, one to a line. */
static int add_mirror_list(const char *path, const StrList *settings, Registry *registry,
                           char **first, Error *err)
{
    AUTO_BUF Buf text = {0};
    int r = file_read_optional(path, MAX_FILE_BYTES, &text, err);
    char *rest = text.data;
    for (char *line; r == 0 && (line = strsep(&rest, "\n"));)
        r = add_address(next_word(&line) ?: "", settings, registry, first, err);
    return r;
}

static int add_source(const AptConfig *config, const char *address, Registry *registry, Error *err)
{
    AUTO_FREE char *place = NULL;
    const StrList *settings = &config->settings;
    int r = text_starts_with(address, "mirror+file:/")
                ? add_mirror_list(address + strlen(MIRROR_LIST), settings, registry, &place, err)
                : add_address(address, settings, registry, &place, err);
    AptMirrors *mirrors = &registry->mirrors;
    if (place && !mirrors->archive && strcmp(address, config->mirrors.archive ?: "") == 0)
        mirrors->archive = xstrdup(place);
    if (place && !mirrors->security && strcmp(address, config->mirrors.security ?: "") == 0)
        mirrors->security = xstrdup(place);
    return r;
}

void apt_config_free(AptConfig *config)
{
    strlist_free(&config->addresses);
    apt_mirrors_free(&config->mirrors);
    strlist_free(&config->settings);
}

int apt_config_load(const char *folder, Registry *registry, Error *err)
{
    static const struct {
        const char *inside;
        const char *pattern;
        Parser *parse;
    } FILES[] = {
        {".", "sources.list", apt_config_add_list},
        {"sources.list.d", "*.list", apt_config_add_list},
        {"sources.list.d", "*.sources", apt_config_add_sources},
        {"apt.conf.d", "@(*.conf|+([-_[:alnum:]]))", apt_config_add_settings},
        {".", "apt.conf", apt_config_add_settings},
    };
    AUTO(apt_config_free) AptConfig config = {0};
    int r = 0;
    for (size_t i = 0; r == 0 && i < COUNT_OF(FILES); i++)
        r = read_files(folder, FILES[i].inside, FILES[i].pattern, FILES[i].parse, &config, err);
    /* As on Ubuntu, whose sources are of no use to a Debian image. */
    if (!config.mirrors.archive) {
        strlist_add_all(&config.addresses, DEFAULT_ADDRESSES);
        offer_mirror(&config.mirrors.archive, DEFAULT_ADDRESSES[0]);
        offer_mirror(&config.mirrors.security, DEFAULT_ADDRESSES[1]);
    }
    for (size_t i = 0; r == 0 && i < config.addresses.count; i++)
        r = add_source(&config, config.addresses.items[i], registry, err);
    return r;
}
