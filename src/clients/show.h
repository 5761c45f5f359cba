/*
 * The diff of an entry. It is made of the command, args and env alone, so no comment and no other
 * entry can bring a token into it, and the values of variables are hidden.
 */
#pragma once
#include "clients/config.h"

/* Appends the lines that name the file. */
void show_file(const ClientConfig *config, Buf *out);
/* `tokens` holds pairs of a name and a value. */
void show_entry(const ClientConfig *before, const ClientConfig *after, size_t entry,
                const StrList *tokens, Buf *out);
