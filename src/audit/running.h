/* The sessions that run now. */
#pragma once
#include "audit/store.h"

typedef struct {
    const char *session; /* borrowed from the store */
    pid_t pid;           /* of its monitor; 0 if that is in another PID namespace */
    char *start;         /* its `start` entry, which line_parse() accepted; else "{}" */
} Running;

typedef struct {
    Running *items; /* oldest first */
    size_t count;
} RunningList;

#define AUTO_RUNNING AUTO(running_free)

/* Fills a zeroed `list`, which the caller frees either way. Only running records are read. */
int running_list(const Store *store, RunningList *list, Error *err);
void running_free(RunningList *list);
/* A member of the session's `start`, or an absent span. */
Span running_field(const Running *running, const char *key);
/* Returns a pidfd that is sure to be that session's monitor, or -ESRCH if the session has ended. */
int running_open_process(const Store *store, const char *session, Error *err);
