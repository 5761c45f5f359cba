/* The command lines of uvx, `uv tool run` and `pipx run`. None of those programs is ever run. */
#pragma once
#include "base/strlist.h"
#include "python/requirement.h"

/* Starts as {0}. Plain `const` strings point into the words. */
typedef struct {
    bool is_pipx;
    Requirement *requirements; /* the package itself, then each --with */
    size_t requirement_count;
    char *program;             /* a plain name; NULL for the package's only command */
    bool program_is_guess;     /* the package's only command may stand in for it */
    size_t arguments;          /* the index of the first word that is the program's */
    const char *python;        /* --python */
    const char *default_index; /* like all here, [NAME=]ADDRESS without a login */
    StrList first_indexes;     /* those that are asked before it */
    const char *prerelease;    /* "allow", "disallow", or NULL for where one is needed */
    bool wheels_only;
} PythonCommand;

bool python_command_matches(const StrList *words);
/* For words that match. The caller frees `command` either way. Failures have status 2. */
int python_command_parse(const StrList *words, PythonCommand *command, Error *err);
void python_command_free(PythonCommand *command);
/* Whether one of its requirements has exactly this address. */
bool python_command_names(const PythonCommand *command, const char *url);
/* The caller's own text of all that the command asks for. It has only a hash of any indexes. */
char *python_command_spec(const PythonCommand *command);
/* The caller's own default name of the server, which no other package or index can have. */
char *python_command_name(const PythonCommand *command);
