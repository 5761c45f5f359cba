#include "wasm/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/places.h"
#include "package/cache.h"
#include "package/entry.h"
#include "wasm/compile.h"
#include "wasm/confine.h"

enum {
    KEY_DIGITS = 32
};

static const char *file_to_run(const WasmOrder *order)
{
    return order->compiler ? WASM_COMPILED : WASM_SOURCE;
}

static char *path_of_entry(const WasmOrder *order, const char *folder)
{
    AUTO_BUF Buf identity = {0};
    buf_printf(&identity, "wasm 1 %s\n", order->module->sha256);
    if (order->compiler)
        file_describe(order->compiler->program, &identity);
    char key[SHA256_HEX_SIZE];
    sha256_of(buf_span(&identity), key);
    return xasprintf("%s/%.*s", folder, KEY_DIGITS, key);
}

static int make_entry(const WasmOrder *order, const char *draft, const char *entry, Error *err)
{
    AUTO_FREE char *tree = path_join(draft, ENTRY_TREE);
    AUTO_FREE char *source = path_join(tree, WASM_SOURCE);
    /* What is in either place was left unfinished, or has failed its check. */
    int r = tree_remove(AT_FDCWD, draft) ?: tree_remove(AT_FDCWD, entry);
    r = r ?: folder_make(AT_FDCWD, tree, 0755);
    if (r < 0)
        return error_sys(err, r, "cannot make the folder %s", tree);
    r = file_replace(source, buf_span(&order->module->bytes), err);
    if (r < 0)
        return r;
    if (order->compiler) {
        notice("compiling %s", order->module->path);
        r = wasm_compile(order->compiler, order->policy, tree, err);
        if (r < 0)
            return error_wrap(err, r, "cannot compile %s", order->module->path);
    }
    return entry_commit(draft, entry, file_to_run(order), err);
}

/* Returns the entry's descriptor. */
static int make_in_turn(const WasmOrder *order, const char *folder, const char *entry, Error *err)
{
    AUTO_CLOSE int turn_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (turn_fd < 0 || TEMP_FAILURE_RETRY(flock(turn_fd, LOCK_EX)) < 0)
        return error_sys(err, -errno, "cannot lock %s", folder);
    /* Whoever had the turn before may have done the work. */
    int fd = entry_open(entry, file_to_run(order), false);
    if (fd >= 0)
        return fd;

    AUTO_FREE char *work = path_join(folder, CACHE_WORK);
    AUTO_FREE char *draft = path_join(work, "draft");
    int r = make_entry(order, draft, entry, err);
    (void)tree_remove(AT_FDCWD, work);
    if (r < 0)
        return r;
    fd = entry_open(entry, file_to_run(order), false);
    return fd < 0 ? error_sys(err, fd, "cannot open %s", entry) : fd;
}

int wasm_store_share(const WasmOrder *order, Launch *launch, char **ret_target, Error *err)
{
    AUTO_FREE char *inside = path_join(CACHE_PACKAGES, launch->name);
    AUTO_FREE char *folder = NULL;
    int r = place_make(PLACE_CACHE, inside, &folder, err);
    if (r < 0)
        return r;
    AUTO_FREE char *entry = path_of_entry(order, folder);
    int fd = entry_open(entry, file_to_run(order), order->verify);
    if (fd < 0) {
        fd = make_in_turn(order, folder, entry, err);
        cache_keep_within_limit();
    }
    if (fd < 0)
        return fd;
    launch->holds_tree = true;
    launch->tree_fd = fd;

    AUTO_FREE char *source = xasprintf("%s/" ENTRY_TREE "/%s", entry, file_to_run(order));
    *ret_target = path_join(WASM_FOLDER, file_to_run(order));
    files_setup_add(&launch->files, SHARE_SYSTEM, source, *ret_target);
    return 0;
}
