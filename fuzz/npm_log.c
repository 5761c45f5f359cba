#include "package/npm_log.h"
#include "fuzz.h"
#include "package/npm_hook.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(npm_log_free) NpmLog log = {0};
    Error err;
    npm_log_add(&log, (Span){(const char *)data, size});
    REQUIRE(npm_log_explain(&log, &(Specs){&(Spec){"a", "*"}, 1}, size % 2, 1, &err) < 0);
    REQUIRE(err.status == STATUS_SANDBOX || err.status == STATUS_NOT_FOUND);

    json_auto_t *words = json_loadb((const char *)data, size, 0, NULL);
    HookRequest request;
    if (npm_hook_read(words, "/a", &request) && !request.origin)
        REQUIRE(request.into[0] != '/' && !strstr(request.into, "/../"));
    return 0;
}
