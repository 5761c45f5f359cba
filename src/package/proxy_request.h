/* What npm asks of its proxy: CONNECT for an https:// registry, a whole address for http://. */
#pragma once
#include "base/endpoint.h"

enum {
    PROXY_MAX_HEAD_BYTES = 64 * 1024
};

typedef struct {
    Endpoint to;
    bool is_tunnel;
    size_t head_size;
} ProxyRequest;

/*
 * Looks at the start of `input`. Returns 1 for a whole head, 0 if more must come, or -EBADMSG.
 * Unless it is a tunnel, appends to `forward` the head that the origin should get, which ends the
 * connection after one reply.
 */
int proxy_request_parse(Span input, ProxyRequest *ret_request, Buf *forward);
