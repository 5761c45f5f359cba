#include "net/upstream.h"

#include <errno.h>
#include <fnmatch.h>
#include <poll.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/file.h"
#include "base/sys.h"

int upstream_reply_status(Span head)
{
    static const char START[] = "HTTP/1.1 200 ";
    if (head.size > UPSTREAM_MAX_REPLY_BYTES)
        return -EBADMSG;
    if (head.size < strlen(START))
        return 0;
    AUTO_FREE char *start = xstrndup(head.data, strlen(START));
    if (fnmatch("HTTP/1.[01] [1-5][0123456789][0123456789][ \r]", start, 0) != 0)
        return -EBADMSG;
    if (memcmp(head.data + head.size - 4, "\r\n\r\n", 4) != 0)
        return 0;
    return (int)strtol(strchr(start, ' '), NULL, 10);
}

static int send_request(int fd, const DialerRoute *route)
{
    AUTO_FREE char *to = endpoint_text(&route->to);
    AUTO_BUF Buf request = {0};
    buf_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", to, to);
    if (route->proxy_credential) {
        buf_add_text(&request, "Proxy-Authorization: Basic ");
        base64_encode(&request, span_of(route->proxy_credential));
        buf_add_text(&request, "\r\n");
    }
    buf_add_text(&request, "\r\n");
    return write_all(fd, request.data, request.size);
}

/* Byte by byte, because whatever follows the head belongs to the tunnel. */
static int read_status(int fd, int timeout_ms)
{
    uint64_t deadline_us = sys_now_us() + (uint64_t)timeout_ms * 1000;
    AUTO_BUF Buf head = {0};
    int status = 0;
    while (status == 0) {
        uint64_t now_us = sys_now_us();
        struct pollfd input = {.fd = fd, .events = POLLIN};
        if (now_us >= deadline_us || poll(&input, 1, (int)((deadline_us - now_us) / 1000)) == 0)
            return -ETIMEDOUT;
        char byte;
        if (read(fd, &byte, 1) != 1)
            return -ECONNRESET;
        buf_add_byte(&head, byte);
        status = upstream_reply_status(buf_span(&head));
    }
    return status;
}

int upstream_open_tunnel(int fd, const DialerRoute *route, int timeout_ms, Error *err)
{
    AUTO_FREE char *proxy = endpoint_text(&route->proxy);
    int r = send_request(fd, route);
    int status = r < 0 ? r : read_status(fd, timeout_ms);
    if (status < 0)
        return error_sys(err, status, "no proper answer from %s", proxy);
    if (status / 100 != 2)
        return error_set(err, -ECONNREFUSED, "%s answered with status %d%s", proxy, status,
                         status == 407 ? ", asking for a valid user name and password" : "");
    return 0;
}
