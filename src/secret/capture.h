/* Running one of the user's own programs, such as a password manager, for its output. */
#pragma once
#include "base/error.h"

enum {
    /* Long enough for a person to answer a prompt. */
    CAPTURE_TIMEOUT_MS = 5 * 60 * 1000,
    CAPTURE_MAX_OUTPUT_BYTES = 1024 * 1024,
    CAPTURE_MAX_KEPT_ERROR_BYTES = 32 * 1024,
};

typedef struct {
    char *const *argv; /* the program is looked up in PATH */
    char *const *env;  /* NULL for our own */
    Span input;        /* up to SECRET_MAX_VALUE_BYTES; absent for /dev/null */
    unsigned timeout_ms;
    const char *folder; /* where it runs; NULL for our own */
    /* May be NULL. Runs after each read and once a second, and may consume what it is given. */
    void (*on_turn)(void *context, Buf *output, Buf *errors);
    void *context;
} CaptureSpec;

/* Starts as {0}. */
typedef struct {
    int status; /* as a shell gives it */
    Buf output;
    Buf errors; /* the end of its stderr */
} Capture;

/*
 * Returns once the program has exited, with whatever status. It is killed if we die. Fails with
 * -ENOENT if there is no such program.
 */
int capture_run(const CaptureSpec *spec, Capture *capture, Error *err);
/* The caller's own text of how it ended and what it said, without anything from its output. */
char *capture_describe(const Capture *capture);
void capture_free(Capture *capture);
