/* Landlock: a second lock on what the mounts allow, which also binds descriptors from outside. */
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "jail/stages.h"

/* Newer than the headers that we build with. */
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)
#define SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS 3ULL

#define ACCESS_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_WRITE \
    (ACCESS_READ | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | \
     LANDLOCK_ACCESS_FS_MAKE_SYM | ACCESS_REFER | ACCESS_TRUNCATE)
#define ACCESS_OF_FILES \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | \
     ACCESS_TRUNCATE)

typedef struct {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
} Ruleset;

static int allow(int ruleset_fd, uint64_t handled, const JailMount *mount)
{
    static const uint64_t ACCESS[] = {
        [JAIL_READ] = ACCESS_READ,
        [JAIL_RUN] = ACCESS_READ | LANDLOCK_ACCESS_FS_EXECUTE,
        [JAIL_WRITE] = ACCESS_WRITE,
        [JAIL_DEVICE] = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE,
        [JAIL_SCRATCH] = ACCESS_WRITE,
    };
    if (mount->kind == JAIL_LINK)
        return 0;
    AUTO_CLOSE int fd = open(mount->target, O_PATH | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = ACCESS[mount->kind] & handled,
        .parent_fd = fd,
    };
    if (!S_ISDIR(st.st_mode))
        rule.allowed_access &= ACCESS_OF_FILES;
    long r = syscall(SYS_landlock_add_rule, ruleset_fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    return r < 0 ? -errno : 0;
}

int jail_apply_landlock(const Jail *jail, Error *err)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < 1) {
        int r = error_sys(err, -errno, "this kernel does not offer Landlock");
        return error_fix(err, r, "Use Linux 5.13 or later, with landlock in its lsm= boot option.");
    }
    Ruleset ruleset = {
        .files =
            (ACCESS_REFER - 1) | (abi >= 2 ? ACCESS_REFER : 0) | (abi >= 3 ? ACCESS_TRUNCATE : 0),
        .scopes = abi >= 6 ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0,
    };
    AUTO_CLOSE int fd = (int)syscall(SYS_landlock_create_ruleset, &ruleset, sizeof(ruleset), 0);
    if (fd < 0)
        return error_sys(err, -errno, "cannot make Landlock rules");

    for (size_t i = 0; i < jail->mount_count; i++) {
        int r = allow(fd, ruleset.files, &jail->mounts[i]);
        if (r < 0)
            return error_sys(err, r, "cannot make a Landlock rule for %s", jail->mounts[i].target);
    }
    if (syscall(SYS_landlock_restrict_self, fd, 0) < 0)
        return error_sys(err, -errno, "cannot apply Landlock rules");
    return 0;
}
