#include "machine/qemu.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "machine/confine.h"
#include "machine/x86.h"

/*
 * The guest's kernel guards nothing, so it may skip what protects it from its own processes. The
 * rest leaves out self-tests and background work, which cost seconds under emulation.
 */
static const char KERNEL_OPTIONS[] =
    "quiet loglevel=1 panic=-1 mitigations=off init_on_alloc=0 randomize_kstack_offset=off "
    "lsm=capability audit=0 cryptomgr.notests nowatchdog transparent_hugepage=never "
    "cgroup_disable=memory psi=0 rcupdate.rcu_expedited=1 "
    "sysctl.vm.stat_interval=300 sysctl.vm.compaction_proactiveness=0";

static void add_option(StrList *argv, const char *name, char *value)
{
    strlist_add(argv, name);
    strlist_take(argv, value);
}

static void add_ports(StrList *argv)
{
    add_option(argv, "-device", xasprintf("virtio-serial-device,max_ports=%d", PORT_END));
    for (Port port = PORT_CONTROL; port < PORT_END; port++) {
        add_option(argv, "-chardev", xasprintf("socket,id=p%d,fd=%d", port, QEMU_FD_PORTS + port));
        add_option(argv, "-device", xasprintf("virtserialport,chardev=p%d,nr=%d", port, port));
    }
}

static void add_kernel(const MachineSpec *spec, StrList *argv)
{
    Buf options = {0};
    buf_add_text(&options, KERNEL_OPTIONS);
    arch_add_kernel_options(spec->host->tier, &options);
    strlist_add_all(argv, (char *[]){"-kernel", VMM_KERNEL, "-initrd", VMM_INITRAMFS, NULL});
    add_option(argv, "-append", buf_take(&options));
}

void qemu_arguments(const MachineSpec *spec, StrList *argv)
{
    strlist_add_all(argv,
                    (char *[]){spec->host->qemu, "-nodefaults", "-no-user-config", "-nic", "none",
                               "-display", "none", "-no-reboot", "-L", VMM_FILES, NULL});
    add_option(argv, "-serial", xstrdup("file:" QEMU_CONSOLE_PATH));
    add_option(argv, "-accel",
               xstrdup(spec->host->tier == ISOLATION_KVM ? "kvm" : "tcg,tb-size=256"));
    arch_add_board(spec->host->tier, argv);
    add_option(argv, "-smp", xasprintf("%u", spec->cpus));
    add_option(argv, "-m", xasprintf("%" PRIu64 "B", spec->memory_bytes));
    bool is_private = spec->snapshot && !spec->may_be_saved;
    add_option(argv, "-object",
               xasprintf("memory-backend-file,id=ram,size=%" PRIu64 ",mem-path=%s,share=%s",
                         spec->memory_bytes, QEMU_MEMORY_PATH, is_private ? "off" : "on"));
    add_ports(argv);

    add_option(argv, "-chardev", xasprintf("socket,id=qmp,fd=%d", QEMU_FD_QMP));
    /* A snapshot does not say that its machine was stopped, so a restored one runs at once. */
    strlist_add_all(argv, (char *[]){"-mon", "chardev=qmp,mode=control", "-global",
                                     "migration.store-global-state=off", NULL});
    if (spec->snapshot)
        strlist_add_all(argv, (char *[]){"-incoming", "defer", NULL});
    else
        add_kernel(spec, argv);
}
