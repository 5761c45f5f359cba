#include "package/contents.h"

#include "base/alloc.h"
#include "base/base64.h"
#include "base/jspan.h"

char *contents_integrity(const char *sha256)
{
    AUTO_BUF Buf bytes = {0};
    for (const char *hex = sha256; *hex; hex += 2)
        buf_add_byte(&bytes, (int)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16));
    Buf text = {0};
    buf_add_text(&text, "sha256-");
    base64_encode(&text, buf_span(&bytes));
    return buf_take(&text);
}

static const char *name_of(const PackageSource *source, const char *key, const json_t *entry)
{
    return json_text(entry, "name") ?: source->name_of ? source->name_of(key, entry) : key;
}

char *contents_list(const PackageSource *source, json_t *packages)
{
    static const char *const FIELDS[] = {"version", "integrity", "origin"};
    Buf list = {0};
    const char *key;
    const json_t *entry;
    buf_add_byte(&list, '[');
    json_object_foreach (packages, key, entry) {
        buf_printf(&list, "%s{\"name\":", list.size > 1 ? "," : "");
        jspan_quote(&list, span_of(name_of(source, key, entry)));
        for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
            const char *value = json_text(entry, FIELDS[i]);
            if (!value)
                continue;
            buf_printf(&list, ",\"%s\":", FIELDS[i]);
            jspan_quote(&list, span_of(value));
        }
        buf_add_byte(&list, '}');
    }
    buf_add_byte(&list, ']');
    return buf_take(&list);
}

static const char *field_of(const json_t *entry, const char *field)
{
    return json_text(entry, field) ?: "";
}

static bool differ_in(const json_t *a, const json_t *b, const char *field)
{
    return strcmp(field_of(a, field), field_of(b, field)) != 0;
}

static const char *script_note(const json_t *old, const json_t *entry)
{
    if (!json_is_true(json_object_get(entry, "hasInstallScript")))
        return "";
    return json_is_true(json_object_get(old, "hasInstallScript")) ? ", which has an install script"
                                                                  : ", with a new install script";
}

/* `old` is NULL for a package that is new. */
static void compare_one(const char *name, const json_t *old, const json_t *entry, StrList *lines)
{
    const char *version = field_of(entry, "version");
    AUTO_FREE char *note = xasprintf("%s%s%s", json_text(entry, "origin") ? " from " : "",
                                     field_of(entry, "origin"), script_note(old, entry));
    if (!old)
        strlist_take(lines, xasprintf("added %s %s%s", name, version, note));
    else if (differ_in(old, entry, "version"))
        strlist_take(lines, xasprintf("changed %s %s -> %s%s", name, field_of(old, "version"),
                                      version, note));
    else if (differ_in(old, entry, "integrity") || differ_in(old, entry, "origin"))
        strlist_take(lines, xasprintf("changed the archive of %s %s%s", name, version, note));
    else if (!json_equal(old, entry))
        strlist_take(lines, xasprintf("changed what is said of %s %s%s", name, version, note));
}

/* The entry of `packages` under the same key, unless an alias has put another package there. */
static const json_t *counterpart(const PackageSource *source, const json_t *packages,
                                 const char *key, const json_t *entry)
{
    const json_t *other = json_object_get(packages, key);
    bool is_same = other && strcmp(name_of(source, key, other), name_of(source, key, entry)) == 0;
    return is_same ? other : NULL;
}

void contents_compare(const PackageSource *source, json_t *before, json_t *after, StrList *lines)
{
    const char *key;
    const json_t *entry;
    json_object_foreach (after, key, entry)
        compare_one(name_of(source, key, entry), counterpart(source, before, key, entry), entry,
                    lines);
    json_object_foreach (before, key, entry)
        if (!counterpart(source, after, key, entry))
            strlist_take(lines, xasprintf("removed %s %s", name_of(source, key, entry),
                                          field_of(entry, "version")));
}
