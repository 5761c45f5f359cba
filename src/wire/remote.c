#include "wire/remote.h"

#include <errno.h>

#include "base/alloc.h"
#include "wire/secret.h"

enum {
    UNAUTHORIZED = 401,
    FORBIDDEN = 403,
};

static void wipe(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
}

void remote_setup_free(RemoteSetup *setup)
{
    wipe(setup->url);
    wipe(setup->token);
    STRLIST_FOREACH (text, &setup->headers)
        wipe(text);
    STRLIST_FOREACH (text, &setup->secrets)
        wipe(text);
    free(setup->url);
    free(setup->shown_url);
    strlist_free(&setup->headers);
    strlist_free(&setup->secrets);
    free(setup->token);
    buf_free(&setup->trust);
    *setup = (RemoteSetup){0};
}

void put_remote_setup(Buf *out, const RemoteSetup *setup)
{
    put_string(out, setup->url);
    put_string(out, setup->shown_url);
    put_u32(out, setup->transport);
    put_strlist(out, &setup->headers);
    put_strlist(out, &setup->secrets);
    put_u32(out, setup->uses_oauth);
    put_string(out, setup->token);
    put_bytes(out, buf_span(&setup->trust));
}

int remote_setup_read(Reader *payload, RemoteSetup *setup)
{
    setup->url = reader_string(payload, REMOTE_MAX_TEXT_BYTES);
    setup->shown_url = reader_string(payload, REMOTE_MAX_TEXT_BYTES);
    setup->transport = reader_below(payload, REMOTE_TRANSPORT_COUNT);
    reader_strlist(payload, 2 * REMOTE_MAX_HEADERS, REMOTE_MAX_TEXT_BYTES, &setup->headers);
    reader_strlist(payload, 2 * SECRET_MAX_COUNT, SECRET_MAX_VALUE_BYTES, &setup->secrets);
    payload->failed |= setup->headers.count % 2 != 0 || setup->secrets.count % 2 != 0;
    setup->uses_oauth = reader_below(payload, 2);
    setup->token = reader_string(payload, REMOTE_MAX_TEXT_BYTES);
    buf_add_span(&setup->trust, reader_bytes(payload, REMOTE_MAX_SETUP_BYTES));
    return reader_finish(payload);
}

int remote_news_read(uint32_t type, Reader *payload, RemoteNews *ret_news)
{
    /* An Error starts with its status too, but does not keep a 0. */
    Reader whole = *payload;
    *ret_news = (RemoteNews){reader_u32(payload)};
    if (type == REMOTE_ENDED) {
        reader_error(&whole, &ret_news->cause);
        return reader_finish(&whole);
    }
    ret_news->challenge = reader_bytes(payload, REMOTE_MAX_TEXT_BYTES);
    bool is_challenge = ret_news->status == UNAUTHORIZED || ret_news->status == FORBIDDEN;
    return type == REMOTE_CHALLENGED && is_challenge ? reader_finish(payload) : -EBADMSG;
}
