#include "base/endpoint.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Span input = {(const char *)data, size};
    HttpUrl url;
    if (!http_url_parse(input, &url) && !endpoint_parse(input, 443, &url.endpoint))
        return 0;
    AUTO_FREE char *text = endpoint_text(&url.endpoint);
    Endpoint again;
    REQUIRE(endpoint_parse(span_of(text), 0, &again) && endpoint_equal(&again, &url.endpoint));
    REQUIRE(!strpbrk(text, " \r\n/@%"));
    return 0;
}
