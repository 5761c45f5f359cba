#include "package/proxy_request.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ProxyRequest request;
    AUTO_BUF Buf forward = {0};
    if (proxy_request_parse((Span){(const char *)data, size}, &request, &forward) <= 0)
        return 0;
    REQUIRE(request.head_size <= size && request.to.port != 0);
    /* What the origin gets is exactly one head. */
    REQUIRE(request.is_tunnel
                ? forward.size == 0
                : strstr(forward.data, "\r\n\r\n") == forward.data + forward.size - 4);
    return 0;
}
