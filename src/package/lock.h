/*
 * The lock: which archive goes where in a server's tree. It is a JSON object with "version", "spec"
 * and "packages". The last maps each folder, such as "node_modules/a/node_modules/b", to a checked
 * subset of npm's own entry, with no address in it. Other members are kept as they are.
 *
 * `packages` below is always that checked map.
 */
#pragma once
#include "package/json.h"
#include "package/spec.h"

enum {
    LOCK_VERSION = 1,
    LOCK_MAX_PACKAGES = 20000,
};

/* Checks the tree of a lock that has been read, and leaves only the checked subset of it. */
int lock_check_tree(json_t *lock, const Spec *spec, Error *err);
/* Makes a lock from the untrusted package-lock.json that npm wrote. */
int lock_from_npm(Span text, const Spec *spec, json_t **ret_lock, Error *err);
/* The package.json that asks for one package, and the package-lock.json that pins its tree. */
json_t *lock_npm_manifest(const char *name, const char *range);
json_t *lock_to_npm(json_t *packages, const Spec *spec);

json_t *lock_packages(const json_t *lock);
/* The name of the package whose entry is at `folder`. */
const char *lock_package_name(const char *folder, const json_t *entry);
/* The caller's own path in the tree of the program that npx would run; else status 126. */
int lock_choose_bin(const json_t *packages, const Spec *spec, char **ret_path, Error *err);
