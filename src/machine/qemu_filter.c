/*
 * fourwalls-qemu.so, which the loader puts into QEMU. It tightens the jail before QEMU's main()
 * runs, and hands over files that QEMU can only be told by path, in a jail that has no /proc.
 * Without it QEMU gets no memory for the guest, so it cannot run with the looser jail.
 */
#undef _FORTIFY_SOURCE /* which defines the functions below inline */
#undef _FILE_OFFSET_BITS
#include <fcntl.h>
#include <sys/syscall.h>

#include "jail/child.h"
#include "machine/confine.h"
#include "machine/qemu.h"

__attribute__((constructor)) static void tighten(void)
{
    AUTO(jail_free) Jail jail = {0};
    Error err;
    vmm_confine_loaded(&jail);
    if (jail_tighten(&jail, &err) < 0)
        child_fail(&err);
}

__attribute__((visibility("default"))) int open64(const char *file, int oflag, ...)
{
    if (strcmp(file, QEMU_MEMORY_PATH) == 0)
        return fcntl(QEMU_FD_MEMORY, F_DUPFD_CLOEXEC, 0);
    if (strcmp(file, QEMU_CONSOLE_PATH) == 0)
        return fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    /* No mode: nothing can be created in this jail. */
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, 0);
}

__attribute__((visibility("default"), alias("open64"))) int open(const char *file, int oflag, ...);

/* What a fortified build calls where the flags are not constant. */
__attribute__((visibility("default"))) int open_checked(const char *file,
                                                        int flags) __asm__("__open64_2");
int open_checked(const char *file, int flags)
{
    return open64(file, flags);
}
