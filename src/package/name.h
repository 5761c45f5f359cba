/*
 * Default names of servers. Kept folders are private by name, so two different servers must not get
 * the same one. Results belong to the caller.
 */
#pragma once

/* `label` made into a valid name, then a hash of `identity` unless that is NULL. */
char *name_make(const char *label, const char *identity);
/* For a script or program outside the system: its file name, and a hash of its whole path. */
char *name_of_file(const char *path);
