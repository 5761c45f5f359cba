#include "package/spec.h"

#include "base/alloc.h"
#include "package/origin.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    NAME_MAX_BYTES = 214, /* npm's own limit */
    RANGE_MAX_BYTES = 1024,
};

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
    return strlen(range) <= RANGE_MAX_BYTES && range[0] != '.' && !origin_names_an_archive(range) &&
           range[strspn(range, ALPHANUMERIC " ._-+*^~<>=|")] == '\0';
}

int spec_parse(const char *text, const char *cwd, Spec *spec, Error *err)
{
    const char *at = strchrnul(text + (text[0] == '@'), '@');
    AUTO_FREE char *name = xstrndup(text, (size_t)(at - text));
    const char *range = at[0] && at[1] ? at + 1 : "*";
    /* git@host:path is an address, and no package called git. */
    bool is_address = strcmp(name, "git") == 0 && strchr(range, ':');
    if (spec_is_name(name) && !origin_names_an_archive(name) && !is_address)
        spec->name = MOVE_PTR(name);
    if (spec->name && is_range(range)) {
        spec->range = xstrdup(range);
        return 0;
    }
    AUTO(origin_free) Origin origin = {0};
    int r = origin_parse(spec->name ? range : text, cwd, &origin, err);
    if (r < 0)
        return r;
    spec->range = origin_text(&origin);
    spec->has_origin = true;
    return 0;
}

char *spec_text(const Spec *spec)
{
    return spec->name ? xasprintf("%s@%s", spec->name, spec->range) : xstrdup(spec->range);
}

void spec_free(Spec *spec)
{
    free(spec->name);
    free(spec->range);
    *spec = (Spec){0};
}

void specs_free(Specs *specs)
{
    for (size_t i = 0; i < specs->count; i++)
        spec_free(&specs->items[i]);
    free(specs->items);
    *specs = (Specs){0};
}
