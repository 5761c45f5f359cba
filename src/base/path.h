/* Paths as strings. Results that are `char *` belong to the caller. */
#pragma once
#include <stdbool.h>

char *path_join(const char *folder, const char *name);
/* `path` from the absolute `base`, without ".", ".." or doubled slashes. It follows no links. */
char *path_absolute(const char *base, const char *path);
/* The folder that holds the absolute, normal `path`. */
char *path_parent(const char *path);
const char *path_name(const char *path);
/* What is left of `path` beneath `folder` ("" for the folder itself), or NULL if outside. */
const char *path_beneath(const char *folder, const char *path);
