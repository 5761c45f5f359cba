#include "package/spec.h"
#include "base/alloc.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO(spec_free) Spec spec = {0};
    Error err;
    (void)spec_is_from_registry(text);
    if (spec_parse(text, &spec, &err) < 0)
        return 0;
    REQUIRE(spec.name[0] != '.' && spec.name[0] != '/' && !strstr(spec.name, "/."));
    REQUIRE(spec_is_from_registry(spec.range) && !strpbrk(spec.range, ":/\""));
    return 0;
}
