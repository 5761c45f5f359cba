#include "package/lock.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const Spec spec = {"a", "*"};
    Error err;
    /* As it is, and as the rest of a valid tree, which a fuzzer would be slow to find. */
    AUTO_BUF Buf text = {0};
    buf_add_text(&text,
                 "{\"packages\":{\"node_modules/a\":{\"version\":\"1\",\"integrity\":\"sha\"");
    buf_add(&text, data, size);
    buf_add_text(&text, "}}}");
    json_auto_t *lock = NULL;
    if (lock_parse((Span){(const char *)data, size}, &spec, &lock, &err) < 0 &&
        lock_from_npm(buf_span(&text), &spec, &lock, &err) < 0)
        return 0;

    AUTO_FREE char *stored = json_compact(lock);
    json_auto_t *again = NULL;
    AUTO_STRLIST StrList changes = {0};
    REQUIRE(lock_parse(span_of(stored), &spec, &again, &err) == 0);
    lock_compare(lock_packages(lock), lock_packages(again), &changes);
    REQUIRE(changes.count == 0);
    AUTO_FREE char *bin = NULL;
    if (lock_choose_bin(lock_packages(lock), &spec, &bin, &err) == 0)
        REQUIRE(!strstr(bin, "/../"));
    return 0;
}
