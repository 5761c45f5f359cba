/*
 * What fourwalls-fetch is told on FD_MONITOR. It runs npm in a jail, with npm's output on its
 * stdout, and is the dialer's client on FD_DIAL. It exits with npm's status, or by child_fail().
 */
#pragma once
#include "wire/codec.h"

/* Inside the jail. */
#define FETCH_PROJECT "/project"
#define FETCH_CACHE "/cache"
#define FETCH_SCRATCH "/tmp"

enum {
    FETCH_SETUP = 1,
    FETCH_MAX_SETUP_BYTES = 32 * 1024 * 1024,
};

/* Borrowed throughout; the paths are the host's, without links. */
typedef struct {
    const char *node;
    const char *npm_folder;
    const char *project;
    const char *cache;
    const StrList *arguments; /* npm's */
    Span npmrc;
    Span ca;
    Span extra_ca;
} FetchSetup;

void put_fetch_setup(Buf *out, const FetchSetup *setup);
/* The result points into the payload and into two zeroed lists, which the caller frees. */
int fetch_setup_read(Reader *payload, StrList *paths, StrList *arguments, FetchSetup *ret_setup);
