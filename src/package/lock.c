#include "package/lock.h"

#include <errno.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define MODULES "node_modules/"

enum {
    MAX_FIELD_BYTES = 512
};

/*
 * What `npm ci` needs. Without "resolved" it can only ask the registry, and without "hasShrinkwrap"
 * a package's own lock cannot overrule ours.
 */
static const char *const KEPT_FIELDS[] = {
    "name",
    "version",
    "integrity",
    "bin",
    "hasInstallScript",
    "optional",
    "peer",
    "inBundle",
    "bundleDependencies",
    "peerDependenciesMeta",
    "os",
    "cpu",
    "libc",
    "engines",
};
static const char *const DEPENDENCY_FIELDS[] = {"dependencies", "optionalDependencies",
                                                "peerDependencies"};

static bool is_made_of(const char *text, const char *characters)
{
    return text && text[0] && strlen(text) <= MAX_FIELD_BYTES && !text[strspn(text, characters)];
}

/* One or more times "node_modules/NAME", between slashes. */
static bool is_package_folder(const char *folder)
{
    if (strlen(folder) >= PATH_MAX / 2)
        return false;
    while (text_starts_with(folder, MODULES)) {
        const char *start = folder + strlen(MODULES);
        const char *end = strstr(start, "/" MODULES) ?: start + strlen(start);
        AUTO_FREE char *name = xstrndup(start, (size_t)(end - start));
        if (!spec_is_name(name))
            return false;
        if (!*end)
            return true;
        folder = end + 1;
    }
    return false;
}

const char *lock_package_name(const char *folder, const json_t *entry)
{
    const char *name = folder + strlen(MODULES);
    for (const char *next; (next = strstr(name, "/" MODULES));)
        name = next + strlen("/" MODULES);
    return json_text(entry, "name") ?: name;
}

static bool is_bundled_by(const json_t *entry, const char *name)
{
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(entry, "bundleDependencies"), i, item)
        if (json_is_string(item) && strcmp(json_string_value(item), name) == 0)
            return true;
    return json_is_true(json_object_get(entry, "inBundle"));
}

/* The tree already says which version each gets. A range or tag would let npm choose again. */
static int copy_dependencies(const json_t *entry, const char *field, json_t *copy, Error *err)
{
    json_auto_t *names = json_object();
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(entry, field), name, value) {
        const char *text = json_string_value(value) ?: "(no text)";
        if (!spec_is_name(name) || !(spec_is_from_registry(text) || is_bundled_by(entry, name)))
            return spec_refuse_dependency(name, text, err);
        json_object_set_new(names, name, json_string("*"));
    }
    if (json_object_size(names) > 0)
        json_object_set(copy, field, names);
    return 0;
}

static int check_entry(const char *folder, const json_t *entry, Error *err)
{
    if (!is_package_folder(folder) || !spec_is_name(lock_package_name(folder, entry)))
        return error_set(err, -EBADMSG, "\"%s\" is not a package's folder", folder);
    const char *name = lock_package_name(folder, entry);
    const char *source = json_text(entry, "resolved");
    if (json_object_get(entry, "link") || (source && !text_starts_with(source, "http")))
        return spec_refuse_dependency(name, source ?: "a folder", err);
    if (!is_made_of(json_text(entry, "version"), ALPHANUMERIC ".+-"))
        return error_set(err, -EBADMSG, "%s has no valid version", name);

    /* A bundled package is inside the archive of one around it, which has a checksum. */
    bool bundled = json_is_true(json_object_get(entry, "inBundle")) && strstr(folder, "/" MODULES);
    const char *integrity = json_text(entry, "integrity");
    if (integrity
            ? !text_starts_with(integrity, "sha") || !is_made_of(integrity, ALPHANUMERIC "+/=- ")
            : !bundled)
        return error_set(err, -EBADMSG, "%s has no valid checksum", name);
    return 0;
}

static int copy_entry(const char *folder, const json_t *entry, json_t *packages, Error *err)
{
    int r = check_entry(folder, entry, err);
    json_auto_t *copy = json_object();
    for (size_t i = 0; r == 0 && i < COUNT_OF(DEPENDENCY_FIELDS); i++)
        r = copy_dependencies(entry, DEPENDENCY_FIELDS[i], copy, err);
    if (r < 0)
        return r;
    for (size_t i = 0; i < COUNT_OF(KEPT_FIELDS); i++) {
        json_t *value = json_object_get(entry, KEPT_FIELDS[i]);
        if (value)
            json_object_set(copy, KEPT_FIELDS[i], value);
    }
    json_object_set(packages, folder, copy);
    return 0;
}

static const json_t *top_entry(const json_t *packages, const Spec *spec)
{
    AUTO_FREE char *folder = xasprintf(MODULES "%s", spec->name);
    return json_object_get(packages, folder);
}

/* Sets the packages of `lock` to a checked copy of `entries`. */
static int adopt_packages(json_t *lock, json_t *entries, const Spec *spec, Error *err)
{
    if (json_object_size(entries) > LOCK_MAX_PACKAGES)
        return error_set(err, -E2BIG, "it has more than %d packages", LOCK_MAX_PACKAGES);
    json_auto_t *packages = json_object();
    const char *folder;
    const json_t *entry;
    json_object_foreach (entries, folder, entry) {
        int r = folder[0] ? copy_entry(folder, entry, packages, err) : 0;
        if (r < 0)
            return r;
    }
    if (!top_entry(packages, spec))
        return error_set(err, -EBADMSG, "%s itself is missing from the tree", spec->name);
    json_object_set(lock, "packages", packages);
    return 0;
}

json_t *lock_packages(const json_t *lock)
{
    return json_object_get(lock, "packages");
}

int lock_check_tree(json_t *lock, const Spec *spec, Error *err)
{
    return adopt_packages(lock, lock_packages(lock), spec, err);
}

int lock_from_npm(Span text, const Spec *spec, json_t **ret_lock, Error *err)
{
    json_auto_t *theirs = NULL;
    int r = json_parse(text, "npm's package-lock.json", &theirs, err);
    if (r < 0)
        return r;
    json_auto_t *lock =
        json_pack("{si ss++}", "version", LOCK_VERSION, "spec", spec->name, "@", spec->range);
    r = adopt_packages(lock, lock_packages(theirs), spec, err);
    if (r == 0)
        *ret_lock = MOVE_PTR(lock);
    return r;
}

json_t *lock_npm_manifest(const char *name, const char *range)
{
    return json_pack("{s{ss}}", "dependencies", name, range);
}

/* As Node looks: in the package's own node_modules, then in each one around it. */
static bool can_find(const json_t *packages, const char *folder, const char *name)
{
    for (size_t size = strlen(folder);; size--) {
        if (size > 0 && folder[size] && !text_starts_with(folder + size, "/" MODULES))
            continue;
        AUTO_FREE char *path =
            xasprintf("%.*s%s" MODULES "%s", (int)size, folder, size ? "/" : "", name);
        if (json_object_get(packages, path))
            return true;
        if (size == 0)
            return false;
    }
}

/* Otherwise npm would look for them again, and call the lock out of date. */
static void drop_absent_optionals(json_t *packages)
{
    const char *folder;
    json_t *entry;
    json_object_foreach (packages, folder, entry) {
        json_t *optional = json_object_get(entry, "optionalDependencies");
        const char *name;
        const json_t *range;
        void *next;
        json_object_foreach_safe (optional, next, name, range) {
            if (can_find(packages, folder, name))
                continue;
            json_object_del(json_object_get(entry, "dependencies"), name);
            json_object_del(optional, name);
        }
    }
}

json_t *lock_to_npm(json_t *packages, const Spec *spec)
{
    json_t *entries = json_deep_copy(packages);
    drop_absent_optionals(entries);
    json_object_set_new(entries, "", lock_npm_manifest(spec->name, "*"));
    return json_pack("{si sb so}", "lockfileVersion", 3, "requires", true, "packages", entries);
}

/* npx's rule: the only program, under however many names; else the one named as the package. */
static const char *pick_bin(json_t *bins, const char *package)
{
    const json_t *first = json_object_iter_value(json_object_iter(bins));
    const char *name;
    const json_t *path;
    json_object_foreach (bins, name, path)
        if (!json_equal(path, first))
            return json_text(bins, path_name(package));
    return json_string_value(first);
}

int lock_choose_bin(const json_t *packages, const Spec *spec, char **ret_path, Error *err)
{
    json_t *bins = json_object_get(top_entry(packages, spec), "bin");
    const char *bin = pick_bin(bins, spec->name);
    /* From a root of its own, so that ".." cannot leave the package. */
    AUTO_FREE char *inside = path_absolute("/", bin ?: "");
    if (inside[1] && strlen(inside) < PATH_MAX / 2) {
        *ret_path = xasprintf(MODULES "%s%s", spec->name, inside);
        return 0;
    }
    error_record(err, -ENOEXEC, "%s has %s", spec->name,
                 json_object_size(bins) > 1 ? "several programs, and none with its own name"
                                            : "no program to run");
    err->status = STATUS_CANNOT_RUN;
    return error_fix(err, -ENOEXEC, "Check the server's instructions for the package to name.");
}
