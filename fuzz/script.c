#include "package/script.h"
#include "base/alloc.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const PROGRAMS[] = {"node", "python3", "sh"};
    AUTO_FREE char *interpreter = script_interpreter((Span){(const char *)data, size});
    REQUIRE(!interpreter || (interpreter[0] && !strpbrk(interpreter, " \n")));

    AUTO_STRLIST StrList argv = {0};
    AUTO_FREE char *line = xstrndup((const char *)data, size);
    strlist_add(&argv, PROGRAMS[size % COUNT_OF(PROGRAMS)]);
    for (char *rest = line, *word; (word = strsep(&rest, " "));)
        strlist_add(&argv, word);
    REQUIRE(script_find(&argv).index < argv.count);
    return 0;
}
