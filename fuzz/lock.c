#include <sys/mman.h>

#include "base/alloc.h"
#include "base/file.h"
#include "fuzz.h"
#include "package/contents.h"
#include "package/lock.h"
#include "package/lock_file.h"
#include "package/npm_source.h"
#include "spoiled_json.h"

#define LOCK(members) \
    "{'version':1,'packages':{'node_modules/a':{'version':'1','integrity':'sha512-a'," members "}" \
    "}" \
    "}"

static const char *const LOCKS[] = {
    LOCK("'bin':{'a':'x/"
         "y.js','b':'z.js'},'dependencies':{'b':'1'},'peerDependencies':{'a':'1'},'"
         "hasInstallScript':true"),
    LOCK("'bin':{'c':'y.js'},'origin':'https://a.test/a.tgz','requested':'a'},"
         "'node_modules/a/node_modules/@s/b':{'name':'c','version':'2','inBundle':true"),
};

static int read_stored(Span text, const Specs *specs, json_t **ret_packages, Error *err)
{
    AUTO_CLOSE int fd = memfd_create("lock", MFD_CLOEXEC);
    REQUIRE(write_all(fd, text.data, text.size) == 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    json_auto_t *lock = NULL;
    int r = lock_file_read(path, &lock, err);
    return r < 0 ? r : lock_check_tree(json_object_get(lock, "packages"), specs, ret_packages, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Spec spec = {"a", "*"};
    const Specs specs = {&spec, 1};
    Error err;
    /* As it is, and as changes to a valid tree, which a fuzzer would be slow to find. */
    AUTO_BUF Buf text = {0};
    put_spoiled_choice(&text, LOCKS, COUNT_OF(LOCKS), (Span){(const char *)data, size});
    json_auto_t *packages = NULL;
    if (read_stored((Span){(const char *)data, size}, &specs, &packages, &err) < 0 &&
        read_stored(buf_span(&text), &specs, &packages, &err) < 0)
        return 0;

    json_auto_t *again = NULL;
    AUTO_STRLIST StrList changes = {0};
    REQUIRE(lock_check_tree(packages, &specs, &again, &err) == 0);
    contents_compare(&NPM_SOURCE, packages, again, &changes);
    REQUIRE(changes.count == 0);
    json_auto_t *theirs = lock_to_npm(packages, &specs);
    lock_drop_unused(json_object_get(theirs, "packages"));
    REQUIRE(json_object_get(json_object_get(theirs, "packages"), "node_modules/a"));
    AUTO_FREE char *bin = NULL;
    if (lock_choose_bin(packages, &spec, &bin, &err) == 0)
        REQUIRE(!strstr(bin, "/../"));
    return 0;
}
