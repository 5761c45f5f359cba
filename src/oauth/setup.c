#include "oauth/setup.h"

#include <errno.h>

#include "base/text.h"

void oauth_setup_free(OauthSetup *setup)
{
    free(setup->challenge);
    free(setup->url);
    free(setup->selector);
    free(setup->client_id);
    free(setup->scope);
    free(setup->token);
    free(setup->state);
    secrets_free(&setup->secrets);
    strlist_free(&setup->allow);
    strlist_free(&setup->deny);
    strlist_free(&setup->resolved);
    buf_free(&setup->trust);
}

void put_oauth_setup(Buf *out, const OauthSetup *setup)
{
    put_u32(out, setup->task);
    put_u32(out, setup->status);
    put_string(out, setup->challenge);
    put_string(out, setup->url);
    put_string(out, setup->selector);
    put_string(out, setup->client_id);
    put_string(out, setup->scope);
    put_string(out, setup->token);
    put_string(out, setup->state);
    put_u32(out, setup->as_client);
    put_secrets(out, &setup->secrets);
    put_strlist(out, &setup->allow);
    put_strlist(out, &setup->deny);
    put_strlist(out, &setup->resolved);
    put_bytes(out, buf_span(&setup->trust));
}

int oauth_setup_read(Reader *payload, OauthSetup *setup)
{
    setup->task = reader_below(payload, OAUTH_TASK_COUNT);
    setup->status = reader_u32(payload);
    setup->challenge = reader_string(payload, REMOTE_MAX_TEXT_BYTES);
    setup->url = reader_string(payload, REMOTE_MAX_TEXT_BYTES);
    setup->selector = reader_string(payload, OAUTH_MAX_STATE_BYTES);
    setup->client_id = reader_string(payload, REMOTE_MAX_TEXT_BYTES);
    setup->scope = reader_string(payload, REMOTE_MAX_TEXT_BYTES);
    setup->token = reader_string(payload, REMOTE_MAX_TEXT_BYTES);
    setup->state = reader_string(payload, OAUTH_MAX_STATE_BYTES);
    setup->as_client = reader_below(payload, 2);
    reader_secrets(payload, &setup->secrets);
    reader_strlist(payload, DIALER_MAX_RULES, REMOTE_MAX_SETUP_BYTES, &setup->allow);
    reader_strlist(payload, DIALER_MAX_RULES, REMOTE_MAX_SETUP_BYTES, &setup->deny);
    reader_strlist(payload, DIALER_MAX_RULES, HOST_MAX_BYTES, &setup->resolved);
    buf_add_span(&setup->trust, reader_bytes(payload, REMOTE_MAX_SETUP_BYTES));
    return reader_finish(payload);
}

bool oauth_can_keep(const char *token, const char *state)
{
    return strlen(token) <= REMOTE_MAX_TEXT_BYTES && text_is_visible(span_of(token)) &&
           strlen(state) <= OAUTH_MAX_STATE_BYTES && text_is_printable(span_of(state));
}

void oauth_request_free(OauthRequest *request)
{
    free(request->issuer);
    free(request->address);
    free(request->code);
    free(request->token);
    free(request->state);
}

int oauth_request_read(uint32_t type, Reader *payload, OauthRequest *request)
{
    bool is_sound = true;
    switch (type) {
    case OAUTH_TIE:
        request->issuer = reader_string(payload, OAUTH_MAX_URL_BYTES);
        is_sound = request->issuer[0] && text_is_visible(span_of(request->issuer));
        break;
    case OAUTH_LISTEN:
        return 0;
    case OAUTH_SHOW:
        request->address = reader_string(payload, OAUTH_MAX_MESSAGE_BYTES);
        request->code = reader_string(payload, OAUTH_MAX_CODE_BYTES);
        is_sound = text_is_printable(span_of(request->code));
        break;
    case OAUTH_DONE:
        request->token = reader_string(payload, REMOTE_MAX_TEXT_BYTES);
        request->life_s = reader_u32(payload);
        request->state = reader_string(payload, OAUTH_MAX_STATE_BYTES);
        is_sound = oauth_can_keep(request->token, request->state);
        break;
    case OAUTH_FAILED:
        reader_error(payload, &request->failure);
        return 0;
    default:
        is_sound = false;
    }
    return is_sound ? reader_finish(payload) : -EBADMSG;
}
