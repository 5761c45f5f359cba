/*
 * The dialer's messages. Whoever starts it sends DIALER_SETUP on FD_MONITOR. Its one client, which
 * is not trusted, then asks for connections on FD_DIAL and gets the answers in any order.
 *
 * A socket that it passes on belongs to the host's network. The client's jail must forbid
 * connect(), with which that socket could be pointed somewhere else.
 */
#pragma once
#include "base/proxy_settings.h"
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
    DIALER_FORBIDDEN, /* that id, and an Error: a rule in `deny` covers it */
    /* As DIALER_DIAL, for what only the lone star allows: no other rule or route helps it. */
    DIALER_DIAL_PUBLIC,
} DialerType;

enum {
    DIALER_MAX_ROUTES = 256,
    DIALER_MAX_RULES = 64 * 1024, /* in one list */
    DIALER_MAX_SETUP_BYTES = 32 * 1024 * 1024,
    DIALER_MAX_MESSAGE_BYTES = 4096,
};

/* A registry that the user has set. It needs no rule, and its address may be private. */
typedef struct {
    Endpoint to;
    const char *proxy; /* as the user set it, with any password; NULL for the direct way */
} DialerRoute;

/* An empty one allows nothing. */
typedef struct {
    DialerRoute *routes;
    size_t route_count;
    StrList allow; /* the session's rules and every tool's; none is a registry's short name */
    StrList deny;
    Resolve *resolves;
    size_t resolve_count;
    ProxySettings proxies; /* for what rules allow */
    StrList texts;         /* what the borrowed strings above point to, if nothing else holds it */
} DialerSetup;

const DialerRoute *dialer_setup_find(const DialerSetup *setup, const Endpoint *to);
/* Both add copies. An earlier route to the same endpoint stays as it is. */
int dialer_setup_add_route(DialerSetup *setup, const Endpoint *to, const char *proxy, Error *err);
void dialer_setup_add_resolves(DialerSetup *setup, const Resolve *resolves, size_t count);
void dialer_setup_free(DialerSetup *setup);
void put_dialer_setup(Buf *out, const DialerSetup *setup);
/* Fills a zeroed `setup`, which the caller frees either way. Returns 0 or -EBADMSG. */
int dialer_setup_read(Reader *payload, DialerSetup *setup);

/* DIALER_DIAL or DIALER_DIAL_PUBLIC. */
typedef struct {
    uint32_t id;
    Endpoint to;
    bool as_public;
} DialerRequest;

/* Returns 0 or -EBADMSG. */
int dialer_request_read(uint32_t type, Reader *payload, DialerRequest *ret_request);

void put_endpoint(Buf *out, const Endpoint *endpoint);
/* The result is canonical, whatever the sender wrote. */
void reader_endpoint(Reader *reader, Endpoint *ret_endpoint);
