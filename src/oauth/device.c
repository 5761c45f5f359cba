/* A login on another device: RFC 8628. */
#include <errno.h>
#include <poll.h>
#include <sys/param.h>

#include "base/text.h"
#include "oauth/login.h"
#include "oauth/syntax.h"

enum {
    USUAL_INTERVAL_S = 5,
    MAX_INTERVAL_S = 120,
};

/* Whether a try failed without a word from the issuer about this login. `r` is its result. */
static bool is_outage(int r, const Answer *answer)
{
    if (r < 0)
        return r == -ETIMEDOUT || r == -EHOSTUNREACH || r == -ECONNRESET || r == -EPROTO;
    return (answer->status >= 500 || answer->status == 429) && !member_text(answer->body, "error");
}

/* The issuer ends it when the code expires, and the monitor when the task's time is up. */
static int await_consent(Login *login, const json_t *offer, Error *err)
{
    AUTO_BUF Buf fields = {0};
    form_add(&fields, "device_code", member_text(offer, "device_code"));
    uint32_t interval_s = member_seconds(offer, "interval") ?: USUAL_INTERVAL_S;
    for (;;) {
        interval_s = MIN(interval_s, MAX_INTERVAL_S);
        (void)poll(NULL, 0, (int)interval_s * 1000);
        AUTO_ANSWER Answer answer = {0};
        int r = grant_try(login, GRANT_TYPE_DEVICE, buf_span(&fields), &answer, err);
        if (is_outage(r, &answer)) {
            interval_s = MIN(2 * interval_s, MAX_INTERVAL_S);
            if (r == 0)
                (void)grant_explain(login, &answer, err);
            error_advise(err, "The login goes on, and asks again in %u s.", interval_s);
            report_notice(err);
            continue;
        }
        if (r < 0 || login->token)
            return r;
        const char *reason = member_text(answer.body, "error") ?: "";
        if (strcmp(reason, "slow_down") == 0)
            interval_s += USUAL_INTERVAL_S;
        else if (strcmp(reason, "authorization_pending") != 0)
            return grant_explain(login, &answer, err);
    }
}

int device_log_in(Login *login, Error *err)
{
    const char *url;
    int r = discovery_endpoint(login, "device_authorization_endpoint", "POST", &url, err);
    r = r ?: client_choose(login, GRANT_TYPE_DEVICE, NULL, err);
    AUTO_BUF Buf form = {0};
    form_add(&form, "resource", login->resource);
    form_add(&form, "scope", buf_span(&login->scope).data);
    AUTO_ANSWER Answer offer = {0};
    r = r ?: client_post(login, url, buf_span(&form), &offer, err);
    if (r < 0)
        return r;
    const char *code = member_text(offer.body, "user_code");
    const char *page = member_text(offer.body, "verification_uri");
    if (offer.status != 200 || !code || !page || strlen(code) > OAUTH_MAX_CODE_BYTES ||
        !text_is_printable(span_of(code))) {
        error_record(err, -ENOTSUP, "%.200s started no device login: status %u, %s", login->issuer,
                     offer.status, oauth_error_name(member_text(offer.body, "error")));
        return error_fix(err, -ENOTSUP,
                         "Check --scope and --client-id, or tell the server's operator.");
    }
    r = talk_check(login, "GET", page, err);
    if (r < 0)
        return r;
    talk_show(page, code);
    return await_consent(login, offer.body, err);
}
