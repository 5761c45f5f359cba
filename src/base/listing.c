#include "base/listing.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "base/path.h"

bool folder_has(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return access(path, F_OK) == 0;
}

static int is_real_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

int folder_list(int folder_fd, StrList *names)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandirat(folder_fd, ".", &entries, is_real_entry, by_bytes);
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        strlist_add(names, entries[i]->d_name);
        free(entries[i]);
    }
    return 0;
}
