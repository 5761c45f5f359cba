/*
 * The guest agent: PID 1 of the machine. It builds the guest's root, starts the command and relays
 * its streams. It enforces nothing, and the host believes nothing it says.
 */
#pragma once
#include <sys/types.h>

#include "base/error.h"
#include "wire/control.h"

/* boot.c */

/* Mounts what the agent needs, loads the kernel's modules, and opens the ports by their numbers. */
int boot_machine(int ret_ports[PORT_END], Error *err);
/* Starts a thread with a small stack, or ends the machine. */
void start_thread(void *(*run)(void *));
/* Writes to a port, riding out a lack of kernel memory. */
void port_write(int port_fd, const void *data, size_t size);
/* Appends what the port has, waiting for at least one byte. */
void port_read(int port_fd, Buf *input);

/* fuse_relay.c */

/* Mounts the file broker's file system at `path`. */
int fuse_relay_mount(int port_fd, const char *path, Error *err);

/* root.c */

/* Builds the root that `launch` describes and moves the agent into it. */
int root_build(const GuestLaunch *launch, int files_port_fd, Error *err);

/* stdio_relay.c */

/* Relays between the port and the command's pipes, which it takes over. */
void stdio_relay_start(int port_fd, int stdin_fd, int stdout_fd);
/* Waits until the command's stdout has ended and all of it is sent. */
void stdio_relay_finish(void);

/* command.c */

typedef struct {
    pid_t pid;
    int stdin_fd;
    int stdout_fd;
    int stderr_fd;
} Command;

int command_start(const GuestLaunch *launch, Command *ret_command, Error *err);

/* renew.c */

/* Mixes the host's entropy into the kernel's generator and makes it take effect now. */
int renew_randomness(Span seed, Error *err);
void renew_clock(uint64_t now_ns);
