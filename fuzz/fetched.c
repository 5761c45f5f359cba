#include "net/fetched.h"

#include <string.h>

#include "base/alloc.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *target = xstrndup((const char *)data, size);
    Fetched fetched;
    if (!fetched_identify(target, &fetched))
        return 0;
    REQUIRE(fetched.name[0] && !strpbrk(fetched.name, " \"\n\033"));
    REQUIRE(fetched.version[0] && !strpbrk(fetched.version, " \"\n\033"));
    return 0;
}
