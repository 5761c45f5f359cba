#include "unpack/confine.h"

#include <fcntl.h>

#include "unpack/budget.h"

/* No way to start a program, as libarchive would for a format that it was built without. */
#define READING_CALLS JAIL_BASIC_CALLS "recvmsg sysinfo time "
/* No open or openat: openat2 is the only way to a file. */
#define WRITING_CALLS \
    "openat2 getdents64 readlinkat mkdirat symlinkat linkat unlinkat lseek ftruncate fchmod " \
    "utimensat"

void unpack_confine(const char *folder, Jail *jail)
{
    /* For fdopendir(). */
    static const JailRule RULES[] = {
        JAIL_ALLOW_IF("fcntl", 1, F_GETFL),
        JAIL_ALLOW_IF("fcntl", 1, F_SETFD),
        {0},
    };
    if (folder)
        jail_add(jail, JAIL_WRITE, folder, UNPACK_JAIL_FOLDER);
    jail->max_open_files = UNPACK_MAX_DEPTH + 64;
    jail->max_memory_bytes = UNPACK_MAX_MEMORY_BYTES;
    jail->max_file_bytes = UNPACK_MAX_BYTES;
    jail->calls = folder ? READING_CALLS WRITING_CALLS : READING_CALLS;
    jail->rules = RULES;
}
