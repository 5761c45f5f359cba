#include "net/upstream.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int status = upstream_reply_status((Span){(const char *)data, size});
    REQUIRE(status <= 0 || (status >= 100 && status <= 599 && data[size - 1] == '\n'));
    return 0;
}
