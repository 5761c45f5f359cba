/*
 * The packages of a Python lock. A key is a project's name, or "a>b" for b as a build requirement
 * of the source archive a. Each entry has "name", "version", "file" and "integrity". One that the
 * command names by address has "origin", and from git "commit". The command's own has "python".
 */
#pragma once
#include "package/json.h"
#include "python/command.h"

/* Returns the caller's own checked subset of `packages`, which may come from anyone. */
int python_pins_check(const PythonCommand *command, json_t *packages, json_t **ret_packages,
                      Error *err);
/* The version of Python that checked packages were chosen for, such as "3.12". */
const char *python_pins_series(json_t *packages);
bool python_pins_need_build(json_t *packages);
