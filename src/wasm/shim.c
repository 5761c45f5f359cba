/*
 * fourwalls-wasmer.so, which the guest's loader puts into wasmer. wasmer 7 opens a file for writing
 * even where the module only reads it, and so could read nothing in a read-only grant. This
 * enforces nothing: the file broker does.
 */
#undef _FORTIFY_SOURCE /* which defines the function below inline */
#undef _FILE_OFFSET_BITS
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

int open64(const char *file, int oflag, ...)
{
    mode_t mode = 0;
    if ((oflag & O_CREAT) || (oflag & O_TMPFILE) == O_TMPFILE) {
        va_list rest;
        va_start(rest, oflag);
        mode = va_arg(rest, mode_t);
        va_end(rest);
    } else if ((oflag & (O_ACCMODE | O_TRUNC | O_APPEND)) == O_RDWR && access(file, W_OK) < 0 &&
               (errno == EROFS || errno == EACCES)) {
        /* Asked first, because an open that fails would be on record as a refused write. */
        oflag = (oflag & ~O_ACCMODE) | O_RDONLY;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
}
