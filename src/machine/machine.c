#include "machine/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "machine/confine.h"
#include "machine/qemu.h"

struct Machine {
    Process *vmm;
};

/* Sealed in size, so that a VMM that is taken over cannot grow it. */
static int make_memory(uint64_t size, Error *err)
{
    AUTO_CLOSE int fd = memfd_create("guest", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        return error_sys(err, -errno, "cannot make the guest's memory");
    return MOVE_FD(fd);
}

int machine_start(uv_loop_t *loop, const MachineSpec *spec, ProcessEnded *on_end, void *context,
                  Machine **ret_machine, Error *err)
{
    AUTO_CLOSE int memory_fd = make_memory(spec->memory_bytes, err);
    if (memory_fd < 0)
        return memory_fd;
    AUTO_STRLIST StrList argv = {0};
    AUTO(jail_free) Jail jail = {0};
    qemu_arguments(spec, &argv);
    vmm_confine(spec->host, &jail);

    ChildSpec child = {
        .program = spec->host->qemu,
        .argv = argv.items,
        .env = (char *[]){"LD_PRELOAD=" VMM_FILTER, NULL},
        .fds = {-1, -1, -1, [QEMU_FD_MEMORY] = memory_fd},
        .fd_count = QEMU_FD_END,
        .jail = &jail,
    };
    for (Port port = PORT_CONTROL; port < PORT_END; port++)
        child.fds[QEMU_FD_PORTS + port] = spec->port_fds[port];

    AUTO_FREE Machine *machine = NEW(Machine);
    int r = process_start(loop, &child, "the machine", on_end, context, &machine->vmm, err);
    if (r == 0)
        *ret_machine = MOVE_PTR(machine);
    return r;
}

void machine_kill(const Machine *machine)
{
    if (machine)
        process_kill(machine->vmm);
}

void machine_free(Machine *machine, Usage *usage)
{
    if (!machine)
        return;
    process_free(machine->vmm, usage);
    free(machine);
}
