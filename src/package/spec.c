#include "package/spec.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    NAME_MAX_BYTES = 214, /* npm's own limit */
    RANGE_MAX_BYTES = 1024,
};

/* These steer npx's questions, output and freshness checks, none of which happen here. */
static const char *const IDLE_FLAGS[] = {
    "-y",
    "--yes",
    "--yes=true",
    "-q",
    "--quiet",
    "-s",
    "--silent",
    "--loglevel=*",
    "--no-audit",
    "--no-fund",
    "--prefer-offline",
    "--prefer-online",
    "--no-update-notifier",
};

static bool names_an_archive(const char *text)
{
    return fnmatch("*.@(tgz|tar|tar?gz)", text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static size_t segment_size(const char *text)
{
    return text[0] == '.' ? 0 : strspn(text, ALPHANUMERIC "._~-");
}

bool spec_is_name(const char *name)
{
    if (strlen(name) > NAME_MAX_BYTES || name[0] == '-' || name[0] == '_' ||
        strcmp(name, "node_modules") == 0)
        return false;
    if (name[0] == '@') {
        size_t scope_size = segment_size(name + 1);
        if (scope_size == 0 || name[1 + scope_size] != '/')
            return false;
        name += scope_size + 2;
    }
    return name[0] && name[segment_size(name)] == '\0';
}

static bool is_range(const char *range)
{
    return strlen(range) <= RANGE_MAX_BYTES && range[0] != '.' && !names_an_archive(range) &&
           range[strspn(range, ALPHANUMERIC " ._-+*^~<>=|")] == '\0';
}

static bool split(const char *text, Spec *spec)
{
    const char *at = strchrnul(text + (text[0] == '@'), '@');
    spec->name = xstrndup(text, (size_t)(at - text));
    spec->range = xstrdup(at[0] && at[1] ? at + 1 : "*");
    return spec_is_name(spec->name) && is_range(spec->range) && !names_an_archive(text);
}

bool spec_is_from_registry(const char *value)
{
    if (!text_starts_with(value, "npm:"))
        return is_range(value);
    AUTO(spec_free) Spec alias = {0};
    return split(value + strlen("npm:"), &alias);
}

int spec_refuse_dependency(const char *name, const char *value, Error *err)
{
    error_record(err, -ENOTSUP, "the dependency %s comes from %s, not from a registry", name,
                 value);
    return error_fix(err, -ENOTSUP,
                     "Git, address and file dependencies are not supported. Try another version of "
                     "the server, or install it yourself and run its script with --read.");
}

/* A message reaches the client's log and the model, and an address may hold a token. */
static char *without_credential(const char *text)
{
    const char *scheme_end = strstr(text, "://");
    if (!scheme_end)
        return xstrdup(text);
    const char *host = scheme_end + strlen("://");
    const char *at = memrchr(host, '@', strcspn(host, "/"));
    const char *rest = at ? at + 1 : host;
    return xasprintf("%.*s%.*s", (int)(host - text), text, (int)strcspn(rest, "?"), rest);
}

int spec_parse(const char *text, Spec *spec, Error *err)
{
    if (split(text, spec))
        return 0;
    AUTO_FREE char *shown = without_credential(text);
    (void)error_usage(err, -EINVAL, "\"%s\" does not name a package in a registry", shown);
    return error_fix(err, -EINVAL,
                     "Write NAME or NAME@VERSION. Git repositories, archives and folders are not "
                     "supported; to run a local checkout, use node and --read.");
}

static bool is_idle_flag(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(IDLE_FLAGS); i++)
        if (fnmatch(IDLE_FLAGS[i], word, 0) == 0)
            return true;
    return false;
}

int spec_from_npx(const StrList *command, Spec *spec, size_t *ret_rest, Error *err)
{
    size_t i = 1;
    while (i < command->count && is_idle_flag(command->items[i]))
        i++;
    if (i < command->count && strcmp(command->items[i], "--") == 0) {
        i++;
    } else if (i < command->count && command->items[i][0] == '-') {
        (void)error_usage(err, -EINVAL, "the npx option %.*s is not supported",
                          (int)strcspn(command->items[i], "="), command->items[i]);
        return error_fix(err, -EINVAL,
                         "Write: npx -y PACKAGE ARGUMENTS. A registry or proxy goes in ~/.npmrc, "
                         "and --ignore-scripts among the options of fourwalls.");
    }
    if (i == command->count) {
        (void)error_usage(err, -EINVAL, "npx was given no package");
        return error_fix(err, -EINVAL, "Write: npx -y PACKAGE ARGUMENTS");
    }
    *ret_rest = i + 1;
    return spec_parse(command->items[i], spec, err);
}

void spec_free(Spec *spec)
{
    free(spec->name);
    free(spec->range);
    *spec = (Spec){0};
}
