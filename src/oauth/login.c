#include "oauth/login.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"
#include "oauth/syntax.h"

#define GRANTS "grant_types_supported"

enum {
    UNAUTHORIZED = 401,
    FORBIDDEN = 403,
};

static int read_state(Login *login, Error *err)
{
    const char *text = login->setup->state;
    login->state =
        text[0] ? json_loads(text, 0, NULL) : json_pack("{s:i}", "version", LOGIN_STATE_VERSION);
    if (json_integer_value(json_object_get(login->state, "version")) == LOGIN_STATE_VERSION)
        return 0;
    error_record(err, -EBADMSG, "the stored login is damaged, or from a newer fourwalls");
    return error_fix(err, -EBADMSG, "Upgrade fourwalls, or run: fourwalls logout %s",
                     login->setup->selector);
}

/* The server names its issuer, and could later name one that only wants the user's secret. */
static void tie_client(const Login *login)
{
    const OauthSetup *setup = login->setup;
    /* Only a metadata document is good at any issuer. */
    if (setup->secrets.count == 0 &&
        (!setup->client_id[0] || text_starts_with(setup->client_id, "https://")))
        return;
    AUTO_BUF Buf message = {0};
    put_string(&message, login->issuer);
    (void)talk_ask_monitor(OAUTH_TIE, buf_span(&message), NULL);
}

static bool is_known_issuer(const Login *login)
{
    return strcmp(member_text(login->state, "issuer") ?: "", login->issuer) == 0;
}

/* Leaves `token` NULL if only a new login can help. An issuer in trouble costs no login. */
static int refresh(Login *login, Error *err)
{
    const char *token = member_text(login->state, "refresh_token");
    if (!token || !is_known_issuer(login))
        return 0;
    login->client = json_incref(json_object_get(login->state, "client"));
    AUTO_BUF Buf fields = {0};
    form_add(&fields, "refresh_token", token);
    AUTO_ANSWER Answer answer = {0};
    int r = grant_try(login, "refresh_token", buf_span(&fields), &answer, err);
    if (r < 0 || login->token)
        return r;
    return answer.status / 100 == 4 && answer.status != 429 ? 0
                                                            : grant_explain(login, &answer, err);
}

static int choose_scope(Login *login, Error *err)
{
    const OauthSetup *setup = login->setup;
    Buf *scope = &login->scope;
    /* A server asks for what one request lacks, and the others must keep working. */
    if (is_known_issuer(login) && !(setup->status == 0 && setup->scope[0]))
        scope_add(scope, member_text(login->state, "scope"));
    bool is_wider = scope_add(scope, setup->scope);
    AUTO_FREE char *asked = challenge_parameter(login->challenge, "scope");
    if (!setup->scope[0])
        is_wider = scope_add(scope, asked);
    if (setup->status == FORBIDDEN && !is_wider) {
        error_record(err, -EACCES, "the server wants the scope \"%.200s\", and the token lacks it",
                     asked ?: "");
        return error_fix(err, -EACCES, "To grant it, put it in --scope and run: fourwalls login %s",
                         setup->selector);
    }
    size_t index;
    const json_t *item;
    if (scope->size == 0)
        json_array_foreach (json_object_get(login->resource_metadata, "scopes_supported"), index,
                            item)
            scope_add(scope, json_string_value(item));
    return 0;
}

static bool needs_no_user(const Login *login)
{
    bool is_only_way = member_lists(login->metadata, GRANTS, "client_credentials") &&
                       !member_lists(login->metadata, GRANTS, "authorization_code") &&
                       !member_lists(login->metadata, GRANTS, GRANT_TYPE_DEVICE);
    return login->setup->as_client || (login->setup->secrets.count > 0 && is_only_way);
}

static int log_in_as_client(Login *login, Error *err)
{
    AUTO_BUF Buf fields = {0};
    form_add(&fields, "scope", buf_span(&login->scope).data);
    int r = client_choose(login, "client_credentials", NULL, err);
    return r ?: grant_take(login, "client_credentials", buf_span(&fields), err);
}

static int ask_for_login(const Login *login, Error *err)
{
    /* The user is not sent to a login that would be refused. */
    const char *page = member_text(login->metadata, "authorization_endpoint");
    int r = page ? talk_check(login, "GET", page, err) : 0;
    if (r < 0)
        return r;
    bool widens = login->setup->status == FORBIDDEN;
    AUTO_FREE char *scope = text_shell_word(buf_span(&login->scope).data);
    error_record(err, -EACCES, "the server wants a login, and this session cannot open a browser");
    return error_fix(err, -EACCES, "Run this, and try again: fourwalls login %s%s%s",
                     login->setup->selector, widens ? " --scope " : "", widens ? scope : "");
}

static int log_in_as_user(Login *login, Error *err)
{
    const OauthSetup *setup = login->setup;
    if (setup->task == OAUTH_REFRESH)
        return ask_for_login(login, err);
    /* Alone it would take the place of the issuer's default scope. */
    if (login->scope.size > 0 &&
        member_lists(login->metadata, "scopes_supported", "offline_access"))
        scope_add(&login->scope, "offline_access");
    bool has_page = member_text(login->metadata, "authorization_endpoint");
    bool by_device = (setup->task == OAUTH_NO_BROWSER || !has_page) &&
                     member_text(login->metadata, "device_authorization_endpoint");
    if (!by_device)
        return code_log_in(login, err);
    int r = device_log_in(login, err);
    return r == -ENOTSUP && has_page ? code_log_in(login, err) : r;
}

static int revoke_one(Login *login, const char *url, const char *kind, const char *token,
                      Error *err)
{
    if (!token || !token[0])
        return 0;
    AUTO_BUF Buf form = {0};
    form_add(&form, "token", token);
    form_add(&form, "token_type_hint", kind);
    AUTO_ANSWER Answer answer = {0};
    int r = client_post(login, url, buf_span(&form), &answer, err);
    const char *reason = oauth_error_name(member_text(answer.body, "error"));
    if (r < 0 || answer.status / 100 == 2 || strcmp(reason, "unsupported_token_type") == 0)
        return r;
    return error_set(err, -EACCES, "the issuer answered with status %u, %s", answer.status, reason);
}

/* At the issuer that gave them, whatever the server names today. */
static int revoke_tokens(Login *login, Error *err)
{
    const char *url = member_text(login->state, "revocation_endpoint");
    if (!url)
        return error_set(err, -ENOTSUP, "their issuer offers no way to do so");
    login->client = json_incref(json_object_get(login->state, "client"));
    login->issuer = member_text(login->state, "issuer");
    int r =
        revoke_one(login, url, "refresh_token", member_text(login->state, "refresh_token"), err);
    return r ?: revoke_one(login, url, "access_token", login->setup->token, err);
}

int login_run(Login *login, Error *err)
{
    int r = read_state(login, err);
    if (r < 0 || login->setup->task == OAUTH_REVOKE)
        return r ?: revoke_tokens(login, err);
    const char *token_endpoint;
    r = discovery_run(login, err);
    r = r ?: discovery_endpoint(login, "token_endpoint", "POST", &token_endpoint, err);
    if (r == 0)
        tie_client(login);
    if (r == 0 && login->setup->status == UNAUTHORIZED)
        r = refresh(login, err);
    if (r < 0 || login->token)
        return r;
    r = choose_scope(login, err);
    if (r < 0)
        return r;
    return needs_no_user(login) ? log_in_as_client(login, err) : log_in_as_user(login, err);
}
