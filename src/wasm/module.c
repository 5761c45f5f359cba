#include "wasm/module.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* The magic number, the version and the layer. */
static const char CORE_START[] = {0, 'a', 's', 'm', 1, 0, 0, 0};
static const char COMPONENT_START[] = {0, 'a', 's', 'm', 13, 0, 1, 0};

bool wasm_is_module(const char *word)
{
    return text_ends_with(word, ".wasm");
}

static int read_bytes(WasmModule *module, Error *err)
{
    AUTO_CLOSE int fd = open(module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return error_sys(err, -errno, "cannot read the module %s", module->path);
    if (!S_ISREG(st.st_mode))
        return error_set(err, -ENOEXEC, "the module %s is not an ordinary file", module->path);
    int r = st.st_size > WASM_MAX_MODULE_BYTES
                ? -EFBIG
                : read_all(fd, WASM_MAX_MODULE_BYTES, &module->bytes);
    if (r == -EFBIG)
        return error_set(err, r, "the module %s is over the limit of 256M", module->path);
    return r < 0 ? error_sys(err, r, "cannot read the module %s", module->path) : 0;
}

/* A runtime tells by these bytes whether a file is native code or a package with dependencies. */
static int check_start(WasmModule *module, Error *err)
{
    size_t size = sizeof(CORE_START);
    Span start = {module->bytes.data, module->bytes.size < size ? 0 : size};
    module->is_component = span_equal(start, (Span){COMPONENT_START, size});
    if (module->is_component || span_equal(start, (Span){CORE_START, size}))
        return 0;
    error_record(err, -ENOEXEC, "%s is not a WebAssembly module", module->path);
    return error_fix(err, -ENOEXEC,
                     "Name one in the binary format. Precompiled code, packages and the text "
                     "format are not run.");
}

int wasm_module_read(const char *word, const char *cwd, WasmModule *module, Error *err)
{
    AUTO_FREE char *typed = word[0] == '/' ? xstrdup(word) : path_join(cwd, word);
    module->path = realpath(typed, NULL);
    if (!module->path) {
        int r = error_sys(err, -errno, "cannot find the module %s", typed);
        err->status = STATUS_NOT_FOUND;
        return error_fix(err, r, "Give the whole path of a file on this machine.");
    }
    int r = read_bytes(module, err);
    if (r == 0)
        r = check_start(module, err);
    if (r < 0) {
        err->status = STATUS_CANNOT_RUN;
        return r;
    }
    sha256_of(buf_span(&module->bytes), module->sha256);
    return 0;
}

void wasm_module_free(WasmModule *module)
{
    free(module->path);
    buf_free(&module->bytes);
    *module = (WasmModule){0};
}
