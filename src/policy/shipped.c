#include "policy/shipped.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/places.h"
#include "policy/file.h"

int shipped_folder(char **ret_path, Error *err)
{
    return place_part("policies", ret_path, err);
}

int shipped_load_index(ShippedIndex *index, Error *err)
{
    AUTO_FREE char *folder = NULL;
    int r = shipped_folder(&folder, err);
    if (r < 0)
        return r;
    AUTO_FREE char *path = path_join(folder, "index.jsonc");
    AUTO_BUF Buf text = {0};
    r = file_read(path, POLICY_MAX_FILE_BYTES, &text, err);
    if (r == 0 && (r = shipped_index_parse(buf_span(&text), index, err)) < 0)
        error_prefix(err, "%s", path);
    return r < 0 ? error_fix(err, r, "Install fourwalls again.") : 0;
}

int shipped_path(const char *name, char **ret_path, Error *err)
{
    AUTO(shipped_index_free) ShippedIndex index = {0};
    int r = shipped_load_index(&index, err);
    if (r < 0)
        return r;
    if (!shipped_index_find(&index, name)) {
        error_record(err, -ENOENT, "no policy named %.200s comes with fourwalls", name);
        return error_fix(err, -ENOENT, "For those that do, run: fourwalls policies");
    }
    AUTO_FREE char *folder = NULL;
    r = shipped_folder(&folder, err);
    if (r == 0)
        *ret_path = xasprintf("%s/%s.json", folder, name);
    return r;
}

int shipped_list(StrList *names, Error *err)
{
    AUTO(shipped_index_free) ShippedIndex index = {0};
    int r = shipped_load_index(&index, err);
    for (size_t i = 0; r == 0 && i < index.count; i++)
        strlist_add(names, index.entries[i].name);
    return r;
}
