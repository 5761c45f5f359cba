#include "package/environment.h"
#include "base/alloc.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_FREE char *home = environment_setting(text, "home");
    REQUIRE(!home || (home[0] != ' ' && !strpbrk(home, "\r\n")));
    AUTO_STRLIST StrList paths = {0};
    environment_read_paths(text, &paths);
    environment_read_origin(text, &paths);
    STRLIST_FOREACH (path, &paths)
        REQUIRE(path[0] == '/');
    return 0;
}
