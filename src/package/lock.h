/*
 * npm's part of a lock: which archive goes where in a server's tree. `packages` maps each folder,
 * such as "node_modules/a/node_modules/b", to a checked subset of npm's own entry, with no
 * registry's address in it. One that no registry has gets an "origin", and if the command names it,
 * "requested" says how.
 */
#pragma once
#include "package/json.h"
#include "package/spec.h"

enum {
    LOCK_VERSION = 1,
    LOCK_MAX_PACKAGES = 20000,
};

/*
 * Removes those of npm's entries that nothing leads to from the entry "", such as what a package's
 * shrinkwrap has for development. Some releases of npm would install them, and others not.
 */
void lock_drop_unused(json_t *entries);
/* Returns the caller's own checked subset of `entries`, which are npm's or a lock's. */
int lock_check_tree(json_t *entries, const Specs *specs, json_t **ret_packages, Error *err);
/* The package-lock.json that pins this tree. Its entry "" is the package.json that goes with it. */
json_t *lock_to_npm(json_t *packages, const Specs *specs);

/* The name of the package whose entry is at `folder`. */
const char *lock_package_name(const char *folder, const json_t *entry);
/* Whether it lies inside the archive of a package around it. */
bool lock_is_bundled(const char *folder, const json_t *entry);
/* The caller's own path in the tree of the program that npx would run; else status 126. */
int lock_choose_bin(json_t *packages, const Spec *spec, char **ret_path, Error *err);
