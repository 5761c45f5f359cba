/* A Python package as a command line names it. */
#pragma once
#include "base/error.h"

/* Starts as {0}. Once it is parsed, only `url` can be NULL. */
typedef struct {
    char *name; /* as it was typed; empty if there is only an address */
    char *rest; /* extras, versions and a marker as in PEP 508, which the helper checks */
    char *url;  /* http, https, git+http or git+https, without a login */
} Requirement;

/* Reads PEP 508, NAME@VERSION, NAME@latest or an address. The caller frees it either way. */
int requirement_parse(const char *text, Requirement *requirement, Error *err);
void requirement_free(Requirement *requirement);
/* The address in `url` without any "git+". */
const char *requirement_web_address(const char *url);
/* The caller's own spelling of a project's name as in PEP 503. */
char *requirement_normal_name(const char *name);
