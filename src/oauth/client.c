/* Who we are to an authorization server. */
#include <errno.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/percent.h"
#include "base/text.h"
#include "credential/scope.h"
#include "oauth/assertion.h"
#include "oauth/login.h"
#include "oauth/syntax.h"

#define METHODS "token_endpoint_auth_methods_supported"
#define BY_HEADER "client_secret_basic"
#define BY_FORM "client_secret_post"
#define BY_NOTHING "none"

static const char *method_for_secret(const Login *login)
{
    if (member_lists(login->metadata, METHODS, BY_HEADER))
        return BY_HEADER;
    if (member_lists(login->metadata, METHODS, BY_FORM))
        return BY_FORM;
    return member_lists(login->metadata, METHODS, BY_NOTHING) ? BY_NOTHING : BY_HEADER;
}

static char *describe_ourselves(const Login *login, const char *grant_type, const char *redirect,
                                const char *method, bool refreshes)
{
    json_auto_t *us =
        json_pack("{s:s, s:s, s:s, s:[s,s*], s:[s*], s:[s*], s:s, s:s*}", "client_name",
                  "fourwalls", "software_version", FOURWALLS_VERSION, "application_type", "native",
                  "grant_types", grant_type, refreshes ? "refresh_token" : NULL, "response_types",
                  redirect ? "code" : NULL, "redirect_uris", redirect, "token_endpoint_auth_method",
                  method, "scope", login->scope.size > 0 ? login->scope.data : NULL);
    return json_dumps(us, JSON_COMPACT);
}

static int advise_client_id(int code, Error *err)
{
    return error_fix(err, code,
                     "Register a client there and add --client-id, or give a token with --header.");
}

static int register_anew(Login *login, const char *grant_type, const char *redirect, Error *err)
{
    const char *url = member_text(login->metadata, "registration_endpoint");
    if (!url)
        return advise_client_id(
            error_set(err, -ENOTSUP, "%.200s does not register clients", login->issuer), err);
    bool needs_secret = json_object_get(login->metadata, METHODS) &&
                        !member_lists(login->metadata, METHODS, BY_NOTHING);
    const char *method = needs_secret ? method_for_secret(login) : BY_NOTHING;
    AUTO_FREE char *request = describe_ourselves(login, grant_type, redirect, method, true);
    AUTO_ANSWER Answer answer = {0};
    int r = talk_post_json(login, url, span_of(request), &answer, err);
    /* RFC 7591 lets it refuse the whole request for that. Others grant it without listing it. */
    if (r == 0 && answer.status == 400 &&
        !member_lists(login->metadata, "grant_types_supported", "refresh_token")) {
        AUTO_FREE char *lesser = describe_ourselves(login, grant_type, redirect, method, false);
        answer_free(&answer);
        r = talk_post_json(login, url, span_of(lesser), &answer, err);
    }
    if (r < 0)
        return r;
    const char *id = member_text(answer.body, "client_id");
    if (answer.status / 100 != 2 || !id) {
        const char *why = member_text(answer.body, "error_description");
        error_record(err, -ENOTSUP, "%.200s did not register fourwalls: status %u, %.200s",
                     login->issuer, answer.status,
                     why ?: oauth_error_name(member_text(answer.body, "error")));
        return advise_client_id(-ENOTSUP, err);
    }
    const char *secret = member_text(answer.body, "client_secret");
    method = member_text(answer.body, "token_endpoint_auth_method") ?: method_for_secret(login);
    login->client = json_pack("{s:s, s:s, s:s*}", "client_id", id, "method",
                              secret ? method : BY_NOTHING, "client_secret", secret);
    return 0;
}

static bool is_document_in_vain(const Login *login)
{
    return text_starts_with(login->setup->client_id, "https://") &&
           login->setup->secrets.count == 0 &&
           !json_is_true(
               json_object_get(login->metadata, "client_id_metadata_document_supported")) &&
           member_text(login->metadata, "registration_endpoint");
}

int client_choose(Login *login, const char *grant_type, const char *redirect, Error *err)
{
    const OauthSetup *setup = login->setup;
    json_decref(MOVE_PTR(login->client));
    if (!setup->client_id[0] || is_document_in_vain(login))
        return register_anew(login, grant_type, redirect, err);
    login->client = json_pack("{s:s, s:s}", "client_id", setup->client_id, "method",
                              setup->secrets.count > 0 ? method_for_secret(login) : BY_NOTHING);
    return 0;
}

/* A secret that is declared by its use has the server as its host, and means the server's issuer.
 */
static int find_given_secret(const Login *login, const char *url, const char **ret_secret,
                             Error *err)
{
    const Secrets *secrets = &login->setup->secrets;
    const char *id = member_text(login->client, "client_id") ?: "";
    HttpUrl to;
    if (secrets->count == 0 || strcmp(id, login->setup->client_id) != 0 ||
        !http_url_parse(span_of(url), &to))
        return 0;
    *ret_secret = secrets->items[0].pieces[PIECE_MAIN].value;
    if (secrets_for_host(secrets, &to.endpoint) ||
        secrets_for_host(secrets, &login->bounds.server.endpoint))
        return 0;
    AUTO_FREE char *host = endpoint_text(&to.endpoint);
    error_record(err, -EPERM, "the secret %s would go to %s, which is none of its hosts",
                 secrets->items[0].name, host);
    return error_fix(err, -EPERM, "If that server should get it, add %s to its hosts.", host);
}

static char *basic_credential(const char *id, const char *secret)
{
    AUTO_BUF Buf pair = {0};
    percent_encode(&pair, span_of(id));
    buf_add_byte(&pair, ':');
    percent_encode(&pair, span_of(secret));
    AUTO_BUF Buf value = {0};
    buf_add_text(&value, "Basic ");
    base64_encode(&value, buf_span(&pair));
    return buf_take(&value);
}

int client_post(Login *login, const char *url, Span form, Answer *answer, Error *err)
{
    const char *id = member_text(login->client, "client_id");
    const char *method = member_text(login->client, "method") ?: BY_NOTHING;
    const char *secret = member_text(login->client, "client_secret");
    int r = secret ? 0 : find_given_secret(login, url, &secret, err);
    if (r < 0)
        return r;
    AUTO_STRLIST StrList headers = {0};
    strlist_add_all(&headers,
                    (char *[]){"Content-Type", "application/x-www-form-urlencoded", NULL});
    AUTO_BUF Buf body = {0};
    buf_add_span(&body, form);
    /* Whatever the issuer offers, a private key is never sent. */
    if (secret && assertion_is_key(secret)) {
        AUTO_BUF Buf assertion = {0};
        r = assertion_make(secret, id, login->issuer, &assertion, err);
        if (r < 0)
            return r;
        form_add(&body, "client_id", id);
        form_add(&body, "client_assertion_type", ASSERTION_TYPE);
        form_add(&body, "client_assertion", assertion.data);
    } else if (secret && strcmp(method, BY_HEADER) == 0) {
        strlist_add(&headers, "Authorization");
        strlist_take(&headers, basic_credential(id, secret));
    } else {
        form_add(&body, "client_id", id);
        form_add(&body, "client_secret", strcmp(method, BY_FORM) == 0 ? secret : NULL);
    }
    return talk_request(login, url, &headers, buf_span(&body), answer, err);
}
