/*
 * Man pages, completions and the policy's schema, made from the program's own tables. This runs in
 * the build, and is not installed.
 */
#pragma once
#include "cli/command.h"

/* Adds the words that an option of this name takes, where the program has a fixed set. */
void choices_add(const char *name, const char *value_name, StrList *words);
/* Adds the parts of `text` between separators, but for empty ones. */
void words_split(const char *text, const char *separator, StrList *words);

/* These write roff: a whole page, and the parts that the two hand-written pages lack. */
void man_command_page(const Command *command, Buf *out);
void man_command_list(Buf *out);
void man_example(const Command *command, Buf *out);
void man_policy_keys(Buf *out);

/* The table that complete.sh reads and describes. */
void completion_table(Buf *out);

void schema_write(Buf *out);
