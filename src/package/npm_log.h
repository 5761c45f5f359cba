/* Reading npm's log as it comes, for progress and for the cause of a failure. It is untrusted. */
#pragma once
#include "base/error.h"
#include "package/spec.h"

/* How often npm asks again. */
#define NPM_RETRIES "2"
#define NPM_LAST_ATTEMPT "3"

#define NPM_USE_ANOTHER "Use a release of npm from 9.2 to 11."

/* Starts as {0}. */
typedef struct {
    Buf line;
    size_t requests;   /* that the registry has answered */
    char *code;        /* of npm's error, such as "E404" */
    Buf detail;        /* the start of what npm said about it */
    Buf other;         /* the start of whatever is not npm's log, such as Node's own last words */
    char *undelivered; /* the first request that failed every attempt */
} NpmLog;

void npm_log_add(NpmLog *log, Span output);
/* Whether npm's result is of no use, whatever its status. */
bool npm_log_is_bad(const NpmLog *log);
/* Fills `err` with why npm ended with `status`. An unknown one of `specs` gets status 127. */
int npm_log_explain(const NpmLog *log, const Specs *specs, bool limits_age, int status, Error *err);
void npm_log_free(NpmLog *log);
