#include "package/proxy.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "jail/child.h"
#include "package/fetch_setup.h"
#include "package/proxy_request.h"
#include "wire/channel.h"
#include "wire/dialer.h"

enum {
    MAX_TUNNELS = 1024,
    MAX_BACKLOG_BYTES = 256 * 1024,
};

typedef struct Proxy Proxy;

typedef struct {
    Proxy *proxy;
    Stream *client; /* NULL for a free slot, and once npm has hung up */
    Stream *origin;
    bool dialing;
    bool origin_ended;
    ProxyRequest request;
    Buf forward;
} Tunnel;

struct Proxy {
    uv_poll_t listener;
    int listen_fd;
    Channel *dialer;
    Tunnel tunnels[MAX_TUNNELS]; /* the index is the id of the request to the dialer */
};

static void tunnel_close(Tunnel *tunnel)
{
    stream_free(MOVE_PTR(tunnel->client));
    stream_free(MOVE_PTR(tunnel->origin));
    buf_free(&tunnel->forward);
}

static void pass_on(Stream *from, Stream *to)
{
    Buf *input = stream_input(from);
    if (input->size > 0)
        stream_write(to, input->data, input->size);
    buf_consume(input, input->size);
    stream_pause(from, stream_backlog(to) > MAX_BACKLOG_BYTES);
}

static void read_request(Tunnel *tunnel)
{
    Buf *input = stream_input(tunnel->client);
    int r = proxy_request_parse(buf_span(input), &tunnel->request, &tunnel->forward);
    if (r < 0)
        tunnel_close(tunnel);
    if (r <= 0)
        return;
    buf_consume(input, tunnel->request.head_size);
    stream_pause(tunnel->client, true);
    tunnel->dialing = true;

    AUTO_BUF Buf message = {0};
    put_u32(&message, (uint32_t)(tunnel - tunnel->proxy->tunnels));
    put_endpoint(&message, &tunnel->request.to);
    channel_send(tunnel->proxy->dialer, DIALER_DIAL, buf_span(&message));
}

static void on_client_data(void *context)
{
    Tunnel *tunnel = context;
    if (tunnel->origin)
        pass_on(tunnel->client, tunnel->origin);
    else if (!tunnel->dialing)
        read_request(tunnel);
}

static void on_client_end(void *context, int error)
{
    (void)error;
    tunnel_close(context);
}

static void on_client_drain(void *context)
{
    Tunnel *tunnel = context;
    if (tunnel->origin_ended)
        tunnel_close(tunnel);
    else if (tunnel->origin)
        stream_pause(tunnel->origin, false);
}

static void on_origin_data(void *context)
{
    Tunnel *tunnel = context;
    pass_on(tunnel->origin, tunnel->client);
}

static void on_origin_end(void *context, int error)
{
    (void)error;
    Tunnel *tunnel = context;
    tunnel->origin_ended = true;
    if (stream_backlog(tunnel->client) == 0)
        tunnel_close(tunnel);
}

static void on_origin_drain(void *context)
{
    Tunnel *tunnel = context;
    stream_pause(tunnel->client, false);
}

static void tunnel_join(Tunnel *tunnel, int fd)
{
    static const StreamEvents EVENTS = {on_origin_data, on_origin_end, on_origin_drain};
    static const char ESTABLISHED[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    tunnel->origin = stream_new(tunnel->proxy->listener.loop, fd, 0, &EVENTS, tunnel);
    if (tunnel->request.is_tunnel)
        stream_write(tunnel->client, ESTABLISHED, strlen(ESTABLISHED));
    else
        stream_write(tunnel->origin, tunnel->forward.data, tunnel->forward.size);
    pass_on(tunnel->client, tunnel->origin);
}

_Noreturn static void fail_to_dial(const Tunnel *tunnel, uint32_t type, Reader *payload)
{
    Error err;
    reader_error(payload, &err);
    if (type == DIALER_DENIED) {
        AUTO_FREE char *to = endpoint_text(&tunnel->request.to);
        error_record(&err, -EACCES, FETCH_BLOCKED "%s", to);
    } else {
        error_prefix(&err, FETCH_UNREACHABLE);
    }
    child_fail(&err);
}

static int on_answer(void *context, uint32_t type, Reader *payload)
{
    Proxy *proxy = context;
    Tunnel *tunnel = &proxy->tunnels[reader_below(payload, MAX_TUNNELS)];
    if (payload->failed || !MOVE_VALUE(tunnel->dialing, false))
        return -EBADMSG;
    if (type != DIALER_CONNECTED)
        fail_to_dial(tunnel, type, payload);
    AUTO_CLOSE int fd = stream_take_fd(channel_stream(proxy->dialer));
    if (fd < 0)
        return -EBADMSG;
    if (tunnel->client)
        tunnel_join(tunnel, MOVE_FD(fd));
    return 0;
}

static void on_dialer_close(void *context, int error)
{
    (void)context;
    Error err;
    (void)error_sys(&err, error ?: -EPIPE, "lost the dialer");
    child_fail(&err);
}

static void on_connection(uv_poll_t *listener, int status, int events)
{
    static const StreamEvents EVENTS = {on_client_data, on_client_end, on_client_drain};
    (void)status;
    (void)events;
    Proxy *proxy = listener->data;
    AUTO_CLOSE int fd = accept4(proxy->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    for (size_t i = 0; fd >= 0 && i < MAX_TUNNELS; i++) {
        Tunnel *tunnel = &proxy->tunnels[i];
        if (tunnel->client || tunnel->dialing)
            continue;
        *tunnel = (Tunnel){.proxy = proxy};
        tunnel->client = stream_new(listener->loop, MOVE_FD(fd), 0, &EVENTS, tunnel);
    }
}

void proxy_start(uv_loop_t *loop, int listen_fd, int dialer_fd)
{
    static const ChannelEvents EVENTS = {on_answer, on_dialer_close};
    Proxy *proxy = NEW(Proxy);
    proxy->listen_fd = listen_fd;
    proxy->dialer =
        channel_new(loop, dialer_fd, STREAM_TAKES_FDS, DIALER_MAX_MESSAGE_BYTES, &EVENTS, proxy);
    uv_poll_init(loop, &proxy->listener, listen_fd);
    proxy->listener.data = proxy;
    uv_poll_start(&proxy->listener, UV_READABLE, on_connection);
}
