/*
 * Version managers such as nvm and pyenv, known by their layout on disk. Nothing of theirs is ever
 * run: a shim is resolved by reading the files that it would read. Results belong to the caller.
 */
#pragma once
#include "base/strlist.h"

/*
 * The folder of the one toolchain that holds `path`, which has no links; or NULL. A general folder
 * such as ~/.local or /opt is never one.
 */
char *managers_prefix_of(const char *path);
/* Whether `folder`, which has no links, is of that kind, whatever was unpacked or planted in it. */
bool managers_is_general(const char *folder);
bool managers_is_conda(const char *folder);
/* A small regular file's text, or NULL. */
char *managers_read_setting(const char *folder, const char *name);
/* Whether `folder`, which has no links, holds a manager's shims. */
bool managers_is_shim_folder(const char *folder);
/* The program that the shim `name` in `folder` would run from `cwd`; NULL to look further on. */
char *managers_resolve_shim(const char *folder, const char *name, const char *cwd);
/* Looks for a program in the managers' usual folders, and adds each that exists to `looked`. */
char *managers_search(const char *name, const char *cwd, StrList *looked);
