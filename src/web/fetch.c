#include "web/fetch.h"

#include <errno.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/sys.h"
#include "http/transfer.h"
#include "net/tls.h"
#include "wire/frame.h"

enum {
    STEP_BYTES = 16 * 1024,
    MAX_INTERIM_REPLIES = 8,
};

struct WebClient {
    EgressSetup for_tls;
    Tls *tls; /* NULL without an authority to trust */
    int dial_fd;
    uint32_t dial_count;
};

typedef struct {
    WebClient *client;
    const WebRequest *request;
    const char *peer;
    uint64_t until_us;
    int fd;
    SSL *ssl;
    Buf input;
    bool ended;
} Link;

int web_client_new(int dial_fd, Span trust, WebClient **ret_client, Error *err)
{
    WebClient *client = NEW(WebClient);
    client->dial_fd = dial_fd;
    /* It accepts no connection, so its authority is never used. */
    sys_random(client->for_tls.authority_key, AUTHORITY_KEY_BYTES);
    buf_add_span(&client->for_tls.trust, trust);
    int r = trust.size > 0 ? tls_new(&client->for_tls, &client->tls, err) : 0;
    if (r < 0) {
        buf_free(&client->for_tls.trust);
        free(client);
        return r;
    }
    *ret_client = client;
    return r;
}

static void link_free(Link *link)
{
    SSL_free(link->ssl);
    close_fd(&link->fd);
    buf_free(&link->input);
}

void web_reply_free(WebReply *reply)
{
    head_free(&reply->message.head);
    buf_free(&reply->body);
}

int web_wait(int fd, short events, uint64_t until_us)
{
    uint64_t now_us = sys_now_us();
    if (now_us >= until_us)
        return -ETIMEDOUT;
    return poll(&(struct pollfd){fd, events}, 1, (int)((until_us - now_us + 999) / 1000)) > 0;
}

static int time_out(const Link *link, int code, Error *err)
{
    return error_set(err, code, "%s did not answer in time", link->peer);
}

static int await(const Link *link, int fd, short events, Error *err)
{
    const WebRequest *request = link->request;
    int r = 0;
    while (r == 0)
        r = request->wait ? request->wait(request->context, fd, events, link->until_us)
                          : web_wait(fd, events, link->until_us);
    return r < 0 ? time_out(link, r, err) : 0;
}

static int get_socket(Link *link, Error *err)
{
    WebClient *client = link->client;
    AUTO_BUF Buf message = {0};
    put_u32(&message, ++client->dial_count);
    put_endpoint(&message, &link->request->url->endpoint);
    int r = frame_send(client->dial_fd, DIALER_DIAL, buf_span(&message), -1);
    while (r == 0) {
        r = await(link, client->dial_fd, POLLIN, err);
        if (r < 0)
            return r;
        uint32_t type = 0;
        close_fd(&link->fd);
        r = frame_receive(client->dial_fd, DIALER_MAX_MESSAGE_BYTES, &type, &message, &link->fd);
        Reader answer = reader_of(buf_span(&message));
        /* Any other is the answer to a request that was given up. */
        if (r < 0 || reader_u32(&answer) != client->dial_count)
            continue;
        if (type == DIALER_CONNECTED && link->fd >= 0)
            return 0;
        reader_error(&answer, err);
        return type == DIALER_FAILED ? -EHOSTUNREACH : -EACCES;
    }
    return error_sys(err, r, "the dialer has gone");
}

/* After a read or write that moved nothing: waits until it is worth trying again. */
static int recover(Link *link, int result, short events, Error *err)
{
    if (!link->ssl)
        return errno == EAGAIN ? await(link, link->fd, events, err)
                               : error_sys(err, -errno, "lost the connection to %s", link->peer);
    int problem = SSL_get_error(link->ssl, result);
    if (problem == SSL_ERROR_WANT_READ || problem == SSL_ERROR_WANT_WRITE)
        return await(link, link->fd, problem == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, err);
    return tls_explain(link->ssl, link->request->url->endpoint.host, err);
}

static int send_all(Link *link, Span bytes, Error *err)
{
    while (bytes.size > 0) {
        size_t size = MIN(bytes.size, STEP_BYTES);
        int n = link->ssl ? SSL_write(link->ssl, bytes.data, (int)size)
                          : (int)write(link->fd, bytes.data, size);
        int r = n > 0 ? 0 : recover(link, n, POLLOUT, err);
        if (r < 0)
            return r;
        if (n > 0)
            bytes = (Span){bytes.data + n, bytes.size - (size_t)n};
    }
    return 0;
}

static int receive(Link *link, Error *err)
{
    /* A peer that keeps sending never makes us wait. */
    if (sys_now_us() >= link->until_us)
        return time_out(link, -ETIMEDOUT, err);
    int r =
        link->ended ? error_set(err, -ECONNRESET, "%s hung up without an answer", link->peer) : 0;
    while (r == 0) {
        char *room = buf_reserve(&link->input, STEP_BYTES);
        int n = link->ssl ? SSL_read(link->ssl, room, STEP_BYTES)
                          : (int)read(link->fd, room, STEP_BYTES);
        link->ended = link->ssl ? SSL_get_error(link->ssl, n) == SSL_ERROR_ZERO_RETURN : n == 0;
        if (n > 0 || link->ended) {
            buf_commit(&link->input, (size_t)MAX(n, 0));
            return 0;
        }
        r = recover(link, n, POLLIN, err);
    }
    return r;
}

static void put_head(const WebRequest *request, Buf *out)
{
    const HttpUrl *url = request->url;
    AUTO_FREE char *host = endpoint_text(&url->endpoint);
    if (url->endpoint.port == (url->tls ? 443 : 80))
        *strrchr(host, ':') = '\0';
    AUTO_BUF Buf target = {0};
    if (url->rest.size == 0 || url->rest.data[0] != '/')
        buf_add_byte(&target, '/');
    buf_add_span(&target, url->rest);
    AUTO_FREE char *length = xasprintf("%zu", request->body.size);
    AUTO(head_free) HttpHead head = {xstrdup(request->method), buf_take(&target)};
    head_add(&head, "Host", host);
    head_add(&head, "User-Agent", "fourwalls/" FOURWALLS_VERSION);
    if (request->body.data)
        head_add(&head, "Content-Length", length);
    head_add(&head, "Connection", "close");
    for (size_t i = 0; request->headers && i < request->headers->count; i += 2)
        head_set(&head, request->headers->items[i], request->headers->items[i + 1]);
    head_write(&head, out);
}

static int read_head(Link *link, HttpMessage *message, Error *err)
{
    size_t scanned = 0;
    int r = receive(link, err);
    for (unsigned interim_count = 0; r == 0;) {
        head_free(&message->head);
        *message = (HttpMessage){0};
        r = http_read_reply(&link->input, &scanned, false, message, err);
        if (r < 0)
            return error_wrap(err, r, "%s does not answer in HTTP/1", link->peer);
        if (r > 0 && (message->head.status >= 200 || interim_count++ == MAX_INTERIM_REPLIES))
            return 0;
        r = r > 0 ? 0 : receive(link, err);
    }
    return r;
}

static int read_body(Link *link, WebReply *reply, Error *err)
{
    const HttpMessage *message = &reply->message;
    AUTO(transfer_free)
    Transfer transfer = transfer_of(message->body, message->length, NULL, BODY_UNTIL_CLOSE);
    size_t max_bytes = link->request->max_reply_bytes;
    while (!transfer_is_done(&transfer) && reply->body.size <= max_bytes) {
        int r = transfer_run(&transfer, &link->input, link->ended, &reply->body, STEP_BYTES, err);
        if (r == 0 && !transfer_is_done(&transfer))
            r = receive(link, err);
        if (r < 0)
            return r;
    }
    if (reply->body.size <= max_bytes || link->request->cuts_reply)
        return 0;
    return error_set(err, -EMSGSIZE, "%s sent a reply of more than %zu bytes", link->peer,
                     max_bytes);
}

static int start_tls(Link *link, Error *err)
{
    const char *host = link->request->url->endpoint.host;
    if (!link->client->tls)
        return error_set(err, -EKEYREJECTED, "no authority is trusted to vouch for %s", host);
    ERR_clear_error();
    link->ssl = tls_connect(link->client->tls, host, true);
    if (!link->ssl || !SSL_set_fd(link->ssl, link->fd))
        return error_set(err, -ENOTSUP, "OpenSSL cannot set up TLS");
    /* HTTP's own framing shows whether a reply is whole. */
    SSL_set_options(link->ssl, SSL_OP_IGNORE_UNEXPECTED_EOF);
    return 0;
}

int web_fetch(WebClient *client, const WebRequest *request, WebReply *reply, Error *err)
{
    const char *peer = request->peer ?: request->url->endpoint.host;
    AUTO(link_free)
    Link link = {client, request, peer, sys_now_us() + request->limit_ms * 1000, -1};
    int r = get_socket(&link, err);
    if (r == 0 && request->url->tls)
        r = start_tls(&link, err);
    if (r < 0)
        return r;
    AUTO_BUF Buf bytes = {0};
    put_head(request, &bytes);
    buf_add_span(&bytes, request->body);
    r = send_all(&link, buf_span(&bytes), err);
    /* A server may refuse a request and hang up before it has read it all. */
    if (r == -EPIPE || r == -ECONNRESET)
        r = 0;
    if (r == 0)
        r = read_head(&link, &reply->message, err);
    return r < 0 ? r : read_body(&link, reply, err);
}
