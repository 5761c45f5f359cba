/*
 * The dialer's messages. Whoever starts it sends DIALER_SETUP on FD_MONITOR. Its one client, which
 * is not trusted, then asks for connections on FD_DIAL and gets the answers in any order.
 *
 * A socket that it passes on belongs to the host's network. The client's jail must forbid
 * connect(), with which that socket could be pointed somewhere else.
 */
#pragma once
#include "base/endpoint.h"
#include "wire/codec.h"
#include "wire/report.h"

enum {
    FD_DIAL = FD_FIRST_OWN
};

typedef enum {
    DIALER_SETUP = 1, /* a DialerSetup */
    DIALER_DIAL,      /* a 32-bit id, and an endpoint */
    DIALER_CONNECTED, /* that id, with the socket attached */
    DIALER_DENIED,    /* that id, and an Error: the setup does not allow it */
    DIALER_FAILED,    /* that id, and an Error: it is allowed, but cannot be reached */
} DialerType;

enum {
    DIALER_MAX_ROUTES = 256,
    DIALER_MAX_CREDENTIAL_BYTES = 8 * 1024,
    DIALER_MAX_SETUP_BYTES = DIALER_MAX_ROUTES * (DIALER_MAX_CREDENTIAL_BYTES + 1024),
    DIALER_MAX_MESSAGE_BYTES = 4096,
};

/* One place that may be reached. */
typedef struct {
    Endpoint to;
    bool configured;        /* by the user, as a registry is; so its address may be private */
    Endpoint proxy;         /* the user's HTTP proxy; with port 0, the way is direct */
    char *proxy_credential; /* "user:password", or NULL */
} DialerRoute;

/* An empty one allows nothing. */
typedef struct {
    DialerRoute *routes;
    size_t route_count;
} DialerSetup;

const DialerRoute *dialer_setup_find(const DialerSetup *setup, const Endpoint *to);
void dialer_setup_free(DialerSetup *setup);
void put_dialer_setup(Buf *out, const DialerSetup *setup);
/* Fills a zeroed `setup`, which the caller frees either way. Returns 0 or -EBADMSG. */
int dialer_setup_read(Reader *payload, DialerSetup *setup);

void put_endpoint(Buf *out, const Endpoint *endpoint);
/* The result is canonical, whatever the sender wrote. */
void reader_endpoint(Reader *reader, Endpoint *ret_endpoint);
