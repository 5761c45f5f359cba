/*
 * A whole login, against a server and issuers that may answer anything. No request leaves the
 * bounds or goes unrecorded, and no credential goes astray or into a message.
 *
 * Two bytes pick the task and the client. Every reply starts as one that would lead to a token, and
 * the rest of the input spoils each in turn.
 */
/* The network, the monitor, the browser and the clock are played below. */
#define web_fetch play_server
#define report_net play_record
#define report_net_end play_record_end
#define report_notice play_notice
#define frame_send play_monitor
#define frame_receive play_monitor_answer
#define callback_await play_browser
#include <poll.h>
#define poll(fds, count, timeout_ms) REQUIRE((timeout_ms) > 0 && (timeout_ms) <= 120 * 1000)

#include "choices.h"
#include "fuzz.h"
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../src/oauth/code.c"
#include "../src/oauth/device.c"
#include "../src/oauth/talk.c"
/* NOLINTEND(bugprone-suspicious-include) */

/* Longer than any text from the input, so that no server can guess them. */
#define SECRET "the-secret-of-the-client-that-the-user-gave"
#define REFRESH "the-refresh-token-that-was-kept-from-before"
#define ISSUER "https://as.test"

enum {
    MAX_TEXT_BYTES = 40
};

static const char *const NAMES[] = {
    "resource",
    "authorization_servers",
    "scopes_supported",
    "issuer",
    "authorization_endpoint",
    "token_endpoint",
    "registration_endpoint",
    "revocation_endpoint",
    "device_authorization_endpoint",
    "code_challenge_methods_supported",
    "grant_types_supported",
    "token_endpoint_auth_methods_supported",
    "client_id_metadata_document_supported",
    "authorization_response_iss_parameter_supported",
    "client_id",
    "client_secret",
    "token_endpoint_auth_method",
    "device_code",
    "user_code",
    "verification_uri",
    "interval",
    "access_token",
    "token_type",
    "expires_in",
    "refresh_token",
    "error",
};
static const char *const WORDS[] = {
    "",
    "/",
    "/moved",
    ISSUER,
    "https://as.test/",
    "https://as.test/tenant",
    "https://other.test",
    "https://other.test/token?a=b",
    "https://denied.test/",
    "http://as.test/",
    "https://as.test:444/",
    "https://localhost/",
    "https://10.0.0.1/",
    "https://mcp.test",
    "client_secret_basic",
    "client_secret_post",
    "none",
    "client_credentials",
    "offline_access",
    "slow_down",
    "authorization_pending",
    "invalid_client",
    "unsupported_token_type",
    "given",
    "1e99",
    "code=c&iss=https://as.test",
    "error=access_denied",
    "Bearer scope=\"a b\"",
    "Bearer resource_metadata=\"https://other.test/m\"",
};

static struct {
    Reader input;
    Login login;
    bool is_on_record;
    bool is_tied;
} play;

static char *next_text(void)
{
    unsigned choice = next_byte(&play.input);
    if (choice < 0xc0)
        return xstrdup(WORDS[choice % COUNT_OF(WORDS)]);
    Span text = reader_raw(&play.input, choice % MAX_TEXT_BYTES);
    return xstrndup(text.data ?: "", text.size);
}

static void spoil_member(json_t *document)
{
    unsigned choice = next_byte(&play.input);
    AUTO_FREE char *text = next_text();
    const char *name = NAMES[choice % 32 % COUNT_OF(NAMES)];
    json_t *value = choice / 32 == 7   ? json_true()
                    : choice / 32 == 6 ? json_loads(text, JSON_DECODE_ANY, NULL)
                    : choice / 32 >= 4 ? json_pack("[s]", text)
                                       : json_string(text);
    if (json_object_set_new(document, name, value) < 0)
        json_object_del(document, name);
}

/* One document does for every step. Like some real ones, it repeats what it was sent. */
static json_t *sound_reply(const WebRequest *request)
{
    AUTO_FREE char *site = xasprintf("https://%s", request->url->endpoint.host);
    json_t *reply =
        json_pack("{s:s, s:[s], s:[s], s:[s], s:s, s:s, s:s, s:s, s:s, s:s}", "resource",
                  "https://mcp.test/mcp", "authorization_servers", ISSUER, "scopes_supported", "a",
                  "code_challenge_methods_supported", "S256", "issuer", site, "client_id", "made",
                  "device_code", "d", "user_code", "U", "access_token", "t", "error_description",
                  request->body.data ?: "");
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (text_ends_with(NAMES[i], "_endpoint") || text_ends_with(NAMES[i], "_uri"))
            json_object_set_new(reply, NAMES[i], json_sprintf("%s/%s", site, NAMES[i]));
    return reply;
}

static void check_place(const HttpUrl *url)
{
    const char *host = url->endpoint.host;
    REQUIRE(url->tls && url->endpoint.port == 443 && !host_is_local(host));
    REQUIRE(strcmp(host, "denied.test") != 0 && strcmp(host, "10.0.0.1") != 0);
}

static void check_credentials(const WebRequest *request)
{
    const char *body = request->body.data ?: "";
    bool has_secret = strstr(body, SECRET) != NULL;
    STRLIST_FOREACH (text, request->headers) {
        REQUIRE(text_is_printable(span_of(text)));
        AUTO_BUF Buf pair = {0};
        if (text_starts_with(text, "Basic ") && base64_decode(&pair, span_of(text + 6)))
            has_secret |= strstr(buf_span(&pair).data, SECRET) != NULL;
    }
    bool is_revoking = play.login.setup->task == OAUTH_REVOKE;
    if (has_secret)
        REQUIRE(strcmp(request->url->endpoint.host, "as.test") == 0 &&
                (play.is_tied || is_revoking));
    if (strstr(body, REFRESH))
        REQUIRE(strcmp(play.login.issuer, ISSUER) == 0);
}

int play_server(WebClient *client, const WebRequest *request, WebReply *reply, Error *err)
{
    static const unsigned STATUSES[] = {200, 200, 200, 302, 400, 401, 404, 503};
    (void)client;
    REQUIRE(play.is_on_record);
    check_place(request->url);
    check_credentials(request);

    unsigned choice = next_byte(&play.input);
    if (choice == 0xff)
        return error_set(err, -ECONNRESET, "it hung up");
    HttpHead *head = &reply->message.head;
    head->status = STATUSES[choice / 4 % COUNT_OF(STATUSES)];
    if (head->status == 302 || head->status == 401) {
        AUTO_FREE char *value = next_text();
        head_add(head, head->status == 302 ? "Location" : "WWW-Authenticate", value);
    }
    json_auto_t *document = sound_reply(request);
    for (unsigned i = 0; i < choice % 4; i++)
        spoil_member(document);
    AUTO_FREE char *text = choice >= 0xe0 ? next_text() : json_dumps(document, JSON_COMPACT);
    buf_add_text(&reply->body, text);
    return 0;
}

uint64_t play_record(const NetReport *report)
{
    REQUIRE(!play.is_on_record && !memchr(report->path.data, '?', report->path.size));
    play.is_on_record = report->denial.size == 0;
    return 1;
}

void play_record_end(const NetEndReport *report)
{
    REQUIRE(report->net == 1 && MOVE_VALUE(play.is_on_record, false));
}

void play_notice(const Error *notice)
{
    AUTO_BUF Buf shown = {0};
    error_format(notice, &shown);
    REQUIRE(notice->text[0] && !strstr(shown.data, SECRET) && !strstr(shown.data, REFRESH));
}

int play_monitor(int fd, uint32_t type, Span payload, int passed_fd)
{
    REQUIRE(fd == FD_MONITOR && passed_fd < 0);
    play.is_tied |= type == OAUTH_TIE;
    if (type != OAUTH_SHOW)
        return 0;
    /* The monitor judges the page again, and would end a login that it cannot accept. */
    Reader reader = reader_of(payload);
    AUTO_FREE char *page = reader_string(&reader, OAUTH_MAX_URL_BYTES);
    Span code = reader_bytes(&reader, OAUTH_MAX_CODE_BYTES);
    HttpUrl url;
    Error err;
    REQUIRE(reader_finish(&reader) == 0 && text_is_printable(code));
    REQUIRE(bounds_judge(&play.login.bounds, "GET", page, &url, &err) >= 0);
    REQUIRE(!strstr(page, SECRET) && !strstr(page, REFRESH));
    check_place(&url);
    return 0;
}

int play_monitor_answer(int fd, size_t max_size, uint32_t *ret_type, Buf *payload, int *ret_fd)
{
    (void)ret_fd;
    REQUIRE(fd == FD_MONITOR && max_size >= sizeof(uint32_t));
    *ret_type = OAUTH_GO_ON;
    put_u32(payload, 1);
    return 0;
}

int play_browser(int listen_fd, const char *state, char **ret_query, Error *err)
{
    (void)listen_fd;
    (void)err;
    AUTO_FREE char *text = next_text();
    *ret_query = xasprintf("state=%s&%s", state, text[0] ? text : "code=c");
    return 0;
}

static OauthSetup next_setup(void)
{
    static char *const IDS[] = {"", "given", "given", "https://client.test/us.json"};
    static const uint32_t STATUSES[] = {0, 401, 401, 403};
    static char *const STATES[] = {
        "",
        "{\"version\":1,\"issuer\":\"" ISSUER "\",\"scope\":\"a\",\"refresh_token\":\"" REFRESH
        "\",\"client\":{\"client_id\":\"given\",\"method\":\"client_secret_post\"},"
        "\"revocation_endpoint\":\"" ISSUER "/revoke\"}",
    };
    static char *hosts[] = {"as.test", NULL};
    static char *deny[] = {"denied.test", NULL};
    static Secret secret = {.name = "S", .hosts = {hosts, 1}, .pieces = {{"", SECRET}}};
    unsigned task = next_byte(&play.input);
    unsigned client = next_byte(&play.input);
    return (OauthSetup){
        .task = task % OAUTH_TASK_COUNT,
        .status = STATUSES[task / 4 % COUNT_OF(STATUSES)],
        .challenge = task & 16 ? "Bearer scope=b" : "",
        .url = "https://mcp.test/mcp",
        .selector = "--url URL",
        .client_id = IDS[client % COUNT_OF(IDS)],
        .scope = task & 32 ? "c" : "",
        .token = "old",
        .state = STATES[task / 64 % COUNT_OF(STATES)],
        .as_client = client % 8 == 2,
        .secrets = {&secret, client % 4 == 2},
        .deny = {deny, 1},
    };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memset(&play, 0, sizeof(play));
    play.input = reader_of((Span){(const char *)data, size});
    const OauthSetup setup = next_setup();
    Login *login = &play.login;
    login->setup = &setup;
    Error err = {0};
    REQUIRE(bounds_make(&setup, &login->bounds, &err) == 0);
    if (login_run(login, &err) < 0) {
        play_notice(&err);
    } else if (setup.task != OAUTH_REVOKE) {
        AUTO_FREE char *state = json_dumps(login->state, JSON_COMPACT | JSON_ENSURE_ASCII);
        REQUIRE(login->token && state && oauth_can_keep(login->token, state));
        REQUIRE(!strstr(state, SECRET));
    }
    REQUIRE(!play.is_on_record);

    json_t *const values[] = {login->resource_metadata, login->metadata, login->state,
                              login->client};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        json_decref(values[i]);
    free(login->challenge);
    free(login->resource);
    free(login->token);
    buf_free(&login->scope);
    bounds_free(&login->bounds);
    return 0;
}
