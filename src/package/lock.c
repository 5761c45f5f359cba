#include "package/lock.h"

#include <errno.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "package/origin.h"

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
    "origin",
    "requested",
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

bool lock_is_bundled(const char *folder, const json_t *entry)
{
    return json_is_true(json_object_get(entry, "inBundle")) && strstr(folder, "/" MODULES);
}

/* The tree already says which version each gets. A range or tag would let npm choose again. */
static int copy_dependencies(const json_t *entry, const char *field, json_t *copy, Error *err)
{
    json_auto_t *names = json_object();
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(entry, field), name, value) {
        if (!spec_is_name(name))
            return error_set(err, -EBADMSG, "the dependency \"%s\" has no valid name", name);
        json_object_set_new(names, name, json_string("*"));
    }
    if (json_object_size(names) > 0)
        json_object_set(copy, field, names);
    return 0;
}

/* Only a commit or a checksum holds it still. */
static bool read_origin(const json_t *entry, Origin *origin)
{
    const char *text = json_text(entry, "origin");
    Error ignored;
    if (!text || origin_parse(text, "/", origin, &ignored) < 0)
        return false;
    AUTO_FREE char *canonical = origin_text(origin);
    return strcmp(text, canonical) == 0 && json_text(entry, "integrity") &&
           (origin->kind != ORIGIN_GIT || origin_is_commit(origin->ref));
}

static int check_entry(const char *folder, const json_t *entry, Error *err)
{
    if (!is_package_folder(folder) || !spec_is_name(lock_package_name(folder, entry)))
        return error_set(err, -EBADMSG, "\"%s\" is not a package's folder", folder);
    const char *name = lock_package_name(folder, entry);
    AUTO(origin_free) Origin origin = {0};
    if (json_object_get(entry, "origin") && !read_origin(entry, &origin))
        return error_set(err, -EBADMSG, "%s has no valid origin", name);
    if (!is_made_of(json_text(entry, "version"), ALPHANUMERIC ".+-"))
        return error_set(err, -EBADMSG, "%s has no valid version", name);

    /* A bundled package is inside the archive of one around it, which has a checksum. */
    bool bundled = lock_is_bundled(folder, entry);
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

/* The key of the entry that `spec` names, or NULL. */
static const char *top_folder(json_t *packages, const Spec *spec)
{
    if (spec->name) {
        AUTO_FREE char *wanted = xasprintf(MODULES "%s", spec->name);
        return json_object_iter_key(json_object_iter_at(packages, wanted));
    }
    const char *folder;
    const json_t *entry;
    json_object_foreach (packages, folder, entry)
        if (strcmp(json_text(entry, "requested") ?: "", spec->range) == 0 &&
            !strstr(folder, "/" MODULES))
            return folder;
    return NULL;
}

/* Neither a dependency nor a shared lock may put something else in the command's place. */
static int check_top(json_t *packages, const Spec *spec, Error *err)
{
    AUTO_FREE char *shown = origin_shown(spec->name ?: spec->range);
    const char *folder = top_folder(packages, spec);
    if (!folder)
        return error_set(err, -EBADMSG, "%s itself is missing from the tree", shown);
    AUTO(origin_free) Origin pinned = {0};
    AUTO(origin_free) Origin asked = {0};
    const json_t *entry = json_object_get(packages, folder);
    bool has_origin = read_origin(entry, &pinned);
    bool fits = has_origin
                    ? spec->has_origin && origin_parse(spec->range, "/", &asked, err) == 0 &&
                          origin_fits(&pinned, &asked)
                    : !spec->has_origin && strcasecmp(lock_package_name(folder, entry), shown) == 0;
    return fits ? 0 : error_set(err, -EBADMSG, "the tree has %s from somewhere else", shown);
}

int lock_check_tree(json_t *entries, const Specs *specs, json_t **ret_packages, Error *err)
{
    /* npm lists the project itself too, without a name. */
    if (json_object_size(entries) - (json_object_get(entries, "") != NULL) > LOCK_MAX_PACKAGES)
        return error_set(err, -E2BIG, "it has more than %d packages", LOCK_MAX_PACKAGES);
    json_auto_t *packages = json_object();
    const char *folder;
    const json_t *entry;
    int r = 0;
    json_object_foreach (entries, folder, entry)
        if (r == 0 && folder[0])
            r = copy_entry(folder, entry, packages, err);
    for (size_t i = 0; r == 0 && i < specs->count; i++)
        r = check_top(packages, &specs->items[i], err);
    if (r == 0)
        *ret_packages = MOVE_PTR(packages);
    return r;
}

/* As Node looks: in the package's own node_modules, then in each around it. Gives a key or NULL. */
static const char *find_from(json_t *packages, const char *folder, const char *name)
{
    for (size_t size = strlen(folder);; size--) {
        if (size > 0 && folder[size] && !text_starts_with(folder + size, "/" MODULES))
            continue;
        AUTO_FREE char *path =
            xasprintf("%.*s%s" MODULES "%s", (int)size, folder, size ? "/" : "", name);
        const char *key = json_object_iter_key(json_object_iter_at(packages, path));
        if (key || size == 0)
            return key;
    }
}

/* Adds what the package in `folder` can load to the set `used`. */
static void add_used(json_t *entries, const char *folder, json_t *used)
{
    for (size_t i = 0; i < COUNT_OF(DEPENDENCY_FIELDS); i++) {
        const char *name;
        const json_t *range;
        json_object_foreach (
            json_object_get(json_object_get(entries, folder), DEPENDENCY_FIELDS[i]), name, range) {
            const char *found = find_from(entries, folder, name);
            if (found)
                json_object_set_new(used, found, json_true());
        }
    }
}

/* Whether it comes in the archive of a package that is used. */
static bool comes_along(const char *folder, const json_t *entry, const json_t *used)
{
    if (!is_package_folder(folder) || !lock_is_bundled(folder, entry))
        return false;
    AUTO_FREE char *outer = xstrndup(
        folder, strlen(folder) - strlen(lock_package_name(folder, NULL)) - strlen("/" MODULES));
    return json_object_get(used, outer);
}

void lock_drop_unused(json_t *entries)
{
    json_auto_t *used = json_pack("{sb}", "", true);
    const char *folder;
    json_t *entry;
    /* It also visits what is added meanwhile. Any other folder is left for the check to refuse. */
    json_object_foreach (used, folder, entry)
        if (!folder[0] || is_package_folder(folder))
            add_used(entries, folder, used);
    void *next;
    json_object_foreach_safe (entries, next, folder, entry) {
        if (comes_along(folder, entry, used))
            json_object_set_new(used, folder, json_true());
        else if (!json_object_get(used, folder))
            json_object_del(entries, folder);
    }
}

/*
 * The tree has settled them. npm would judge them again, by today's legacy-peer-deps and without
 * the shrinkwrap that placed them.
 */
static void settle_peers(json_t *packages)
{
    const char *folder;
    json_t *entry;
    json_object_foreach (packages, folder, entry) {
        const json_t *metas = json_object_get(entry, "peerDependenciesMeta");
        const char *name;
        json_t *range;
        json_object_foreach (json_object_get(entry, "peerDependencies"), name, range) {
            if (!find_from(packages, folder, name) ||
                json_object_get(json_object_get(entry, "dependencies"), name))
                continue;
            bool is_optional =
                json_is_true(json_object_get(json_object_get(metas, name), "optional"));
            json_auto_t *edge = json_pack(
                "{s{sO}}", is_optional ? "optionalDependencies" : "dependencies", name, range);
            json_object_update_recursive(entry, edge);
        }
        json_object_del(entry, "peerDependencies");
        json_object_del(entry, "peerDependenciesMeta");
        json_object_del(entry, "peer");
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
            if (find_from(packages, folder, name))
                continue;
            json_object_del(json_object_get(entry, "dependencies"), name);
            json_object_del(optional, name);
        }
    }
}

json_t *lock_to_npm(json_t *packages, const Specs *specs)
{
    json_t *entries = json_deep_copy(packages);
    drop_absent_optionals(entries);
    settle_peers(entries);
    /* The server can read this file, and an address may hold a token in its query. */
    const char *key;
    json_t *entry;
    json_object_foreach (entries, key, entry) {
        json_object_del(entry, "origin");
        json_object_del(entry, "requested");
    }
    json_t *names = json_object();
    for (size_t i = 0; i < specs->count; i++) {
        const char *folder = top_folder(packages, &specs->items[i]);
        json_object_set_new(names, folder + strlen(MODULES), json_string("*"));
    }
    json_object_set_new(entries, "", json_pack("{so}", "dependencies", names));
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

int lock_choose_bin(json_t *packages, const Spec *spec, char **ret_path, Error *err)
{
    const char *folder = top_folder(packages, spec);
    const json_t *entry = json_object_get(packages, folder);
    const char *name = lock_package_name(folder, entry);
    json_t *bins = json_object_get(entry, "bin");
    const char *bin = pick_bin(bins, name);
    /* From a root of its own, so that ".." cannot leave the package. */
    AUTO_FREE char *inside = path_absolute("/", bin ?: "");
    if (inside[1] && strlen(inside) < PATH_MAX / 2) {
        *ret_path = xasprintf("%s%s", folder, inside);
        return 0;
    }
    error_record(err, -ENOEXEC, "%s has %s", name,
                 json_object_size(bins) > 1 ? "several programs, and none with its own name"
                                            : "no program to run");
    err->status = STATUS_CANNOT_RUN;
    return error_fix(
        err, -ENOEXEC,
        "Check the server's instructions. To name the program, write: npx -p PACKAGE PROGRAM");
}
