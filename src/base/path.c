#include "base/path.h"

#include <string.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "base/text.h"

char *path_join(const char *folder, const char *name)
{
    bool slash = folder[0] && name[0] && !text_ends_with(folder, "/");
    return xasprintf("%s%s%s", folder, slash ? "/" : "", name);
}

char *path_absolute(const char *base, const char *path)
{
    AUTO_FREE char *whole = path[0] == '/' ? xstrdup(path) : path_join(base, path);
    Buf out = {0};
    char *rest = NULL;
    for (char *part = strtok_r(whole, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (strcmp(part, "..") == 0) {
            if (out.size > 0)
                buf_truncate(&out, (size_t)(strrchr(out.data, '/') - out.data));
        } else if (strcmp(part, ".") != 0) {
            buf_printf(&out, "/%s", part);
        }
    }
    if (out.size == 0)
        buf_add_byte(&out, '/');
    return buf_take(&out);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return !slash || slash == path ? xstrdup("/") : xstrndup(path, (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_beneath(const char *folder, const char *path)
{
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, size) != 0)
        return NULL;
    if (path[size] == '/')
        return path + size + 1;
    return path[size] == '\0' ? path + size : NULL;
}
