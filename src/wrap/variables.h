/* A client's own variables, such as ${env:NAME}, in the strings of an entry. */
#pragma once
#include "clients/config.h"

typedef struct {
    ClientVariables syntax;
    const char *project; /* what ${workspaceFolder} is, or NULL if only the client knows */
    bool hides_own;      /* the variables that are set in this process count as unknown */
} VariableScope;

/* The length of the variable at the start of `text`, or 0. */
size_t variable_size(ClientVariables syntax, const char *text);
bool variables_in(ClientVariables syntax, const char *text);
/* The caller's own copy of the bare name in a variable: "id" for ${input:id}. */
char *variable_name(Span variable);

/*
 * The caller's own text as the client would fill it in here. Where only the client knows a value,
 * it has a stand-in, and `*unknown` is set if that is not NULL.
 */
char *variables_fill(const VariableScope *scope, const char *text, bool *unknown);
/* Fills in only the home and the project, so that the result is fit to be kept in a file. */
char *variables_fill_folders(const VariableScope *scope, const char *text);
