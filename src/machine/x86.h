/* All that is specific to x86-64. */
#pragma once
#include "base/strlist.h"
#include "policy/policy.h"

#define ARCH_QEMU_PROGRAM "qemu-system-x86_64"
#define ARCH_QEMU_PACKAGE "qemu-system-x86"
#define ARCH_EMULATOR_MODULE "accel-tcg-x86_64.so"
#define ARCH_FIRMWARE "bios-microvm.bin"
#define ARCH_FIRMWARE_OLD_NAME "qboot.rom"
#define ARCH_BOOT_ROM "pvh.bin"
#define ARCH_LINUX_ROM "linuxboot_dma.bin"

/* Whether the CPU shows vmx or svm. */
bool arch_has_virtualization(void);
/* Appends what tells this CPU from another, as a saved guest would see it. */
void arch_describe_cpu(Buf *out);
/* Whether a file that starts with these bytes is a kernel that QEMU can boot. */
bool arch_is_kernel(Span start);
/* Adds QEMU's options for the board and the CPU, with the memory backend "ram". */
void arch_add_board(Isolation tier, StrList *argv);
/* Appends the kernel options that suit that board. */
void arch_add_kernel_options(Isolation tier, Buf *out);
