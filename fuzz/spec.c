/* An npx or npm exec command, one word on each line. */
#include "base/alloc.h"
#include "fuzz.h"
#include "package/npx_line.h"
#include "package/origin.h"

static void check_spec(const Spec *spec)
{
    REQUIRE(!spec->name ||
            (spec->name[0] != '.' && spec->name[0] != '/' && !strstr(spec->name, "/.")));
    if (!spec->has_origin) {
        REQUIRE(spec->name && !strpbrk(spec->range, ":/\""));
        return;
    }
    AUTO(origin_free) Origin origin = {0};
    Error err;
    /* The canonical spelling is longer, and may pass the limit. */
    if (strlen(spec->range) > 2000)
        return;
    REQUIRE(origin_parse(spec->range, "/", &origin, &err) == 0);
    AUTO_FREE char *again = origin_text(&origin);
    REQUIRE(strcmp(again, spec->range) == 0 && (!origin.ref || origin.ref[0] != '-'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_STRLIST StrList command = {0};
    strlist_add_all(&command, size % 2 ? (char *[]){"npx", NULL} : (char *[]){"npm", "x", NULL});
    for (char *rest = text; rest;)
        strlist_add(&command, strsep(&rest, "\n"));
    AUTO(npx_line_free) NpxLine line = {0};
    Error err;
    if (npx_line_parse(&command, "/here", &line, &err) < 0)
        return 0;
    REQUIRE(line.specs.count > 0 && (!line.names_program || line.words.count > 0));
    for (size_t i = 0; i < line.specs.count; i++)
        check_spec(&line.specs.items[i]);
    return 0;
}
