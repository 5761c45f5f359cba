#include <sys/mman.h>

#include "base/alloc.h"
#include "base/file.h"
#include "fuzz.h"
#include "package/contents.h"
#include "package/lock.h"
#include "package/lock_file.h"
#include "package/npm_source.h"

static int read_stored(Span text, const Spec *spec, json_t **ret_lock, Error *err)
{
    AUTO_CLOSE int fd = memfd_create("lock", MFD_CLOEXEC);
    REQUIRE(write_all(fd, text.data, text.size) == 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    json_auto_t *lock = NULL;
    int r = lock_file_read(path, &lock, err);
    if (r == 0)
        r = lock_check_tree(lock, spec, err);
    if (r == 0)
        *ret_lock = MOVE_PTR(lock);
    return r;
}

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
    if (read_stored((Span){(const char *)data, size}, &spec, &lock, &err) < 0 &&
        lock_from_npm(buf_span(&text), &spec, &lock, &err) < 0)
        return 0;

    AUTO_FREE char *stored = json_compact(lock);
    json_auto_t *again = NULL;
    AUTO_STRLIST StrList changes = {0};
    REQUIRE(read_stored(span_of(stored), &spec, &again, &err) == 0);
    contents_compare(&NPM_SOURCE, lock_packages(lock), lock_packages(again), &changes);
    REQUIRE(changes.count == 0);
    AUTO_FREE char *bin = NULL;
    if (lock_choose_bin(lock_packages(lock), &spec, &bin, &err) == 0)
        REQUIRE(!strstr(bin, "/../"));
    return 0;
}
