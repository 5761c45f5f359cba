/* What one run of `wrap` would do, and then how that went. Making it changes and runs nothing. */
#pragma once
#include "policy/arguments.h"
#include "wrap/conversion.h"

typedef enum {
    WRAP_PLANNED,
    WRAP_DONE,
    WRAP_ALREADY, /* it was wrapped before this run */
    WRAP_LEFT,    /* it cannot be converted */
    WRAP_FAILED,  /* it was planned, and could not be prepared or switched */
    WRAP_STATE_COUNT,
} WrapState;

typedef struct {
    const ClientEntry *entry;
    WrapState state;
    Conversion conversion;
    char *reason; /* with `fix`, for WRAP_LEFT and WRAP_FAILED */
    char *fix;
    StrList said;     /* the last lines of a `prepare` that failed */
    StrList warnings; /* signs of poisoning */
} WrapServer;

typedef struct {
    char *path;
    ClientConfig config;
    char *reason; /* with `fix`, if it cannot be read; then it has no servers */
    char *fix;
    WrapServer *servers;
    size_t count;
    Buf diff;
} WrapFile;

typedef struct {
    char *program;
    Conversions conversions;
    WrapFile *files;
    size_t count;
} WrapPlan;

/* Fills a zeroed `plan`, which the caller frees either way. A bad config is no failure. */
int wrap_plan_make(const Arguments *arguments, WrapPlan *plan, Error *err);
void wrap_plan_free(WrapPlan *plan);
size_t wrap_plan_count(const WrapPlan *plan, WrapState state);
size_t wrap_file_count(const WrapFile *file, WrapState state);
/* Puts the server in `state`, for the reason in `why`. */
void wrap_server_leave(WrapServer *server, WrapState state, const Error *why);
