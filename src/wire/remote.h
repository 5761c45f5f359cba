/*
 * Between the monitor and fourwalls-remote, the bridge that takes a machine's place for a remote
 * server. On FD_REMOTE_STDIO it plays the guest's agent (wire/stdio.h). FD_DIAL leads to a dialer
 * that reaches that server alone.
 */
#pragma once
#include "wire/dialer.h"

enum {
    FD_REMOTE_STDIO = FD_DIAL + 1
};

typedef enum {
    /* To the bridge. */
    REMOTE_SETUP = 1, /* first: a RemoteSetup */
    REMOTE_TOKEN,     /* the answer to REMOTE_CHALLENGED: bytes of an access token */
    REMOTE_NO_TOKEN,  /* or an Error, which the requests that wait then get */
    REMOTE_LEAVE,     /* empty: end the session with the server now, and send REMOTE_ENDED */

    /* To the monitor. */
    /*
     * u32 status (401, or 403 for too narrow a scope), and bytes of the WWW-Authenticate headers,
     * joined with commas. There is no second one before the answer.
     */
    REMOTE_CHALLENGED,
    /* An Error, whose status is the session's: 0 after STDIO_END. The bridge then waits. */
    REMOTE_ENDED,
} RemoteType;

typedef enum {
    TRANSPORT_AUTO, /* Streamable HTTP, and the old transport if the server has no other */
    TRANSPORT_HTTP,
    TRANSPORT_SSE,
    REMOTE_TRANSPORT_COUNT,
} RemoteTransport;

enum {
    REMOTE_MAX_SETUP_BYTES = 16 * 1024 * 1024,
    REMOTE_MAX_HEADERS = 64,
    REMOTE_MAX_TEXT_BYTES = 16 * 1024, /* a URL, a header, a token or a challenge */
    REMOTE_MAX_MESSAGE_BYTES = 2 * REMOTE_MAX_TEXT_BYTES,
};

typedef struct {
    char *url;       /* with any secret in it */
    char *shown_url; /* for messages: without its query or a secret */
    RemoteTransport transport;
    StrList headers; /* pairs of a name and its value, with any secret in it */
    StrList secrets; /* pairs of a name and its value, which is taken out of replies */
    bool uses_oauth; /* no header is Authorization, so a challenge goes to the monitor */
    char *token;     /* an access token from an earlier session, or "" */
    Buf trust;       /* PEM */
} RemoteSetup;

void remote_setup_free(RemoteSetup *setup);
void put_remote_setup(Buf *out, const RemoteSetup *setup);
/* Fills a zeroed `setup`, which the caller frees either way. Returns 0 or -EBADMSG. */
int remote_setup_read(Reader *payload, RemoteSetup *setup);

/* REMOTE_CHALLENGED or REMOTE_ENDED. */
typedef struct {
    uint32_t status; /* of HTTP, or of the session */
    Span challenge;  /* borrowed */
    Error cause;     /* of the end */
} RemoteNews;

/* Returns 0 or -EBADMSG. */
int remote_news_read(uint32_t type, Reader *payload, RemoteNews *ret_news);
