#include "package/npm_log.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(npm_log_free) NpmLog log = {0};
    Error err;
    npm_log_add(&log, (Span){(const char *)data, size});
    REQUIRE(npm_log_explain(&log, &(Spec){"a", "*"}, 1, &err) < 0);
    REQUIRE(err.status == STATUS_SANDBOX || err.status == STATUS_NOT_FOUND);
    return 0;
}
