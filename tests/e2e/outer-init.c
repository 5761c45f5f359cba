/*
 * The first program of the outer guest in kvm.test.mjs. It loads KVM, builds a root on the two
 * folders that QEMU shares read-only, and hands over to fixtures/outer_guest.py.
 */
#include <err.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void check(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
}

static void load_module(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    check(fd < 0 ? fd : syscall(SYS_finit_module, fd, "", 0), path);
    close(fd);
}

static void mount_new(const char *source, const char *path, const char *type, const char *options)
{
    check(mkdir(path, 0755), path);
    check(mount(source, path, type, 0, options), path);
}

int main(void)
{
    static const char *const MODULES[] = {"irqbypass.ko",    "ccp.ko",   "kvm.ko",
                                          "kvm-amd.ko",      "netfs.ko", "9pnet.ko",
                                          "9pnet_virtio.ko", "9p.ko",    NULL};
    static const char *const LINKED[] = {"usr/bin", "usr/sbin", "usr/lib", "usr/lib64", NULL};
    static const char SHARED[] = "ro,trans=virtio,version=9p2000.L,msize=512000,cache=loose";
    if (getpid() != 1)
        errx(1, "this runs only as a guest's first process");
    for (const char *const *module = MODULES; *module; module++)
        load_module(*module);

    /* A jail cannot pivot away from an initramfs, so the root has to be another mount. */
    mount_new("root", "/new", "tmpfs", "mode=755");
    check(chdir("/new"), "/new");
    mount_new("usr", "usr", "9p", SHARED);
    mount_new("stage", "stage", "9p", SHARED);
    mount_new("proc", "proc", "proc", NULL);
    mount_new("sys", "sys", "sysfs", NULL);
    mount_new("dev", "dev", "devtmpfs", NULL);
    for (const char *const *target = LINKED; *target; target++)
        check(symlink(*target, *target + sizeof("usr")), *target);
    check(mount(".", "/", NULL, MS_MOVE, NULL), "move the root");
    check(chroot("."), "enter the root");

    execl("/usr/bin/python3", "/usr/bin/python3", "/stage/tests/e2e/fixtures/outer_guest.py", NULL);
    err(1, "python3");
}
