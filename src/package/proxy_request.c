#include "package/proxy_request.h"

#include <errno.h>
#include <strings.h>

#include "base/alloc.h"

static bool has_only_whole_line_ends(Span head)
{
    for (size_t i = 0; i < head.size; i++) {
        bool after_return = i > 0 && head.data[i - 1] == '\r';
        if (head.data[i] == '\0' || (head.data[i] == '\n') != after_return)
            return false;
    }
    return true;
}

static bool is_for_the_proxy(const char *header)
{
    static const char *const STARTS[] = {"connection:", "keep-alive:", "proxy-"};
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (strncasecmp(header, STARTS[i], strlen(STARTS[i])) == 0)
            return true;
    return false;
}

static int rewrite(const char *target, char *headers, ProxyRequest *request, Buf *forward)
{
    HttpUrl url;
    if (!http_url_parse(span_of(target), &url) || url.tls || url.rest.data[0] != '/')
        return -EBADMSG;
    request->to = url.endpoint;
    buf_printf(forward, "GET %s HTTP/1.1\r\n", url.rest.data);
    for (const char *header; (header = strsep(&headers, "\r\n"));)
        if (header[0] && !is_for_the_proxy(header))
            buf_printf(forward, "%s\r\n", header);
    buf_add_text(forward, "Connection: close\r\n\r\n");
    return 1;
}

int proxy_request_parse(Span input, ProxyRequest *ret_request, Buf *forward)
{
    size_t window = input.size < PROXY_MAX_HEAD_BYTES ? input.size : PROXY_MAX_HEAD_BYTES;
    const char *end = window ? memmem(input.data, window, "\r\n\r\n", 4) : NULL;
    if (!end)
        return window < PROXY_MAX_HEAD_BYTES ? 0 : -EBADMSG;
    *ret_request = (ProxyRequest){.head_size = (size_t)(end - input.data) + 4};
    if (!has_only_whole_line_ends((Span){input.data, ret_request->head_size}))
        return -EBADMSG;

    AUTO_FREE char *head = xstrndup(input.data, ret_request->head_size);
    char *headers = head;
    char *line = strsep(&headers, "\r");
    const char *method = strsep(&line, " ");
    const char *target = strsep(&line, " ");
    if (!line || strcmp(line, "HTTP/1.1") != 0)
        return -EBADMSG;
    if (strcmp(method, "GET") == 0)
        return rewrite(target, headers, ret_request, forward);
    ret_request->is_tunnel = true;
    bool good =
        strcmp(method, "CONNECT") == 0 && endpoint_parse(span_of(target), 0, &ret_request->to);
    return good ? 1 : -EBADMSG;
}
