/*
 * The VMM's jail, in two steps. QEMU is executed inside the first, which holds its libraries. Once
 * they are loaded, and before QEMU's own code runs, our filter library tightens it to the second.
 */
#pragma once
#include "jail/jail.h"
#include "machine/host.h"

/* Paths inside the jail. */
#define VMM_FILES "/machine"
#define VMM_KERNEL VMM_FILES "/kernel"
#define VMM_INITRAMFS VMM_FILES "/initramfs"
#define VMM_FILTER "/filter.so"

/* What the VMM may take beside the guest's memory: translated code, heaps and stacks. */
#define VMM_OWN_MEMORY_BYTES (1024ULL << 20)
#define VMM_CPU_MEMORY_BYTES (64ULL << 20)

void vmm_confine(const Host *host, Jail *jail);
/* For jail_tighten(): the guest's boot files and /dev/kvm, and no way to start a program. */
void vmm_confine_loaded(Jail *jail);
