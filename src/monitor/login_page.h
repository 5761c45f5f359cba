/* The page on which the user logs in: judging it, showing it, and hearing what they paste. */
#pragma once
#include "monitor/net_plan.h"
#include "monitor/worker.h"
#include "oauth/setup.h"

typedef struct LoginPage LoginPage;

/* All of it must outlast the page. */
typedef struct {
    Commons *commons;
    const NetPlan *net;
    const OauthSetup *setup;
    Worker *program;
    bool owns_input; /* stdin is the user's, and not a client's */
    ProcessEnded *on_failure;
    void *context;
} LoginPageSpec;

/* Takes OAUTH_SHOW, and puts the page on record. It trusts nothing that the program has judged. */
int login_page_new(const LoginPageSpec *spec, const OauthRequest *request, LoginPage **ret_page,
                   Error *err);
/* The host that must prove to be public before the page is shown, or NULL. */
const Endpoint *login_page_doubt(const LoginPage *page);
/* Once: sends the user there and answers the program, or else fails with `refusal`. */
void login_page_settle(LoginPage *page, const Error *refusal);
/* Takes NULL. */
void login_page_free(LoginPage *page);
