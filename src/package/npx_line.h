/* The command lines of npx and npm exec. */
#pragma once
#include "base/strlist.h"
#include "package/spec.h"

typedef struct {
    Specs specs;        /* at least one */
    bool names_program; /* with --package: `words` starts with the program */
    StrList words;      /* otherwise: the arguments for the program of the one package */
} NpxLine;

/* Whether it is npx, npm exec or npm x. */
bool npx_line_matches(const StrList *command);
/* Reads such a command into a zeroed `line`, which the caller frees either way. */
int npx_line_parse(const StrList *command, const char *cwd, NpxLine *line, Error *err);
void npx_line_free(NpxLine *line);
