/*
 * The policy file that a session ran under, as it is now. It has what a record leaves out, since
 * that may be secret: the values of variables, the arguments of a secret's command, and patterns.
 */
#pragma once
#include "policy/options.h"

/* Starts as {0}, which has nothing. */
typedef struct {
    char *folder;
    Settings settings;
} Original;

int original_read(const char *path, Original *original, Error *err);
void original_free(Original *original);
/* Adds each value of the key `name`, in the named `entry`, or with NULL at the top. */
void original_values(const Original *original, const char *entry, const char *name,
                     StrList *values);
/*
 * Fills the empty `words` with the command of `secret`, if it still starts `program`. Its files get
 * absolute paths, since a command runs in the folder of its policy, and the proposal may lie in
 * any.
 */
bool original_command(const Original *original, const char *secret, const char *program,
                      StrList *words);
