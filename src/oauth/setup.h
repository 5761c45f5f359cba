/*
 * Between the monitor and fourwalls-oauth, which does one task and sees no MCP traffic.
 *
 * Its FD_DIAL leads to the monitor, which passes a dial on only for the request that it has just
 * reported with REPORT_NET.
 */
#pragma once
#include "wire/remote.h"
#include "wire/secret.h"

typedef enum {
    /* To the program. */
    OAUTH_SETUP = 1, /* first: an OauthSetup */
    OAUTH_GO_ON,     /* the answer to each of the three requests below: a u32 */
    OAUTH_PASTED,    /* after OAUTH_SHOW: a line that the user has typed, bare */

    /* To the monitor, which ends the program rather than refuse one. */
    OAUTH_TIE,    /* bytes of the issuer at which the user's client is about to be used */
    OAUTH_LISTEN, /* empty. The answer is a port on 127.0.0.1, with its socket attached */
    OAUTH_SHOW,   /* bytes of a URL for the user, and of a code to enter there or none */
    /* One of these is its last. */
    OAUTH_DONE,   /* bytes of an access token, u32 seconds of life or 0, and bytes of its state */
    OAUTH_FAILED, /* an Error */
} OauthType;

typedef enum {
    OAUTH_REFRESH,    /* whatever needs no user */
    OAUTH_BROWSER,    /* that, or else a login */
    OAUTH_NO_BROWSER, /* a login on another device */
    OAUTH_REVOKE,     /* its OAUTH_DONE is empty of token and state */
    OAUTH_TASK_COUNT,
} OauthTask;

enum {
    OAUTH_MAX_URL_BYTES = 8 * 1024,
    OAUTH_MAX_CODE_BYTES = 64,
    OAUTH_MAX_STATE_BYTES = 64 * 1024,
    OAUTH_MAX_MESSAGE_BYTES = 2 * OAUTH_MAX_STATE_BYTES,
    OAUTH_LIMIT_MS = 10 * 60 * 1000, /* for the whole task */
};

typedef struct {
    OauthTask task;
    uint32_t status; /* as in an AuthorizerSpec, like `challenge` */
    char *challenge;
    char *url;       /* the server's, without a secret */
    char *selector;  /* the options that name it to `login` and `logout` */
    char *client_id; /* these four may be "" */
    char *scope;
    char *token; /* only to be revoked */
    char *state;
    bool as_client;  /* --client-credentials */
    Secrets secrets; /* the client's, if it has one */
    StrList allow;
    StrList deny;
    StrList resolved; /* the hosts of --resolve */
    Buf trust;        /* PEM */
} OauthSetup;

void oauth_setup_free(OauthSetup *setup);
void put_oauth_setup(Buf *out, const OauthSetup *setup);
/* Fills a zeroed `setup`, which the caller frees either way. Returns 0 or -EBADMSG. */
int oauth_setup_read(Reader *payload, OauthSetup *setup);
/* Whether both are within their limits, and the token fits a header. Either may be "". */
bool oauth_can_keep(const char *token, const char *state);

/* A message to the monitor. The texts of other types are NULL. */
typedef struct {
    char *issuer;  /* OAUTH_TIE */
    char *address; /* OAUTH_SHOW; nobody has judged it yet */
    char *code;
    char *token; /* OAUTH_DONE */
    uint32_t life_s;
    char *state;
    Error failure; /* OAUTH_FAILED */
} OauthRequest;

void oauth_request_free(OauthRequest *request);
/* Fills a zeroed `request`, which the caller frees either way. Returns 0 or -EBADMSG. */
int oauth_request_read(uint32_t type, Reader *payload, OauthRequest *request);
