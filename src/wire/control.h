/* The control stream, between the monitor and the guest agent. The monitor trusts none of it. */
#pragma once
#include "wire/codec.h"

/* The machine's streams, as virtio-serial port numbers. */
typedef enum {
    PORT_CONTROL = 1,
    PORT_STDIO,
    PORT_FILES,
    PORT_NET,
    PORT_END,
} Port;

typedef enum {
    /* To the agent. */
    /* After boot, restore or parking: CONTROL_SEED_BYTES of entropy, then the time as below. */
    CONTROL_WAKE = 1,
    CONTROL_CLOCK,     /* u64 nanoseconds since 1970 */
    CONTROL_LAUNCH,    /* u32 whether it may be parked, then a GuestLaunch */
    CONTROL_CONNECT,   /* empty: begin to relay the command's stdin and stdout */
    CONTROL_TERMINATE, /* empty: send the command SIGTERM */
    /* u32 milliseconds to wait for the guest to fall idle: get ready to be saved. */
    CONTROL_PARK,

    /* To the monitor. */
    CONTROL_BOOTED,  /* empty */
    CONTROL_AWAKE,   /* empty */
    CONTROL_STARTED, /* empty: the command runs */
    CONTROL_FAILED,  /* an Error: it could not be started */
    CONTROL_STDERR,  /* bytes */
    CONTROL_EXITED,  /* u32 status as a shell gives it, u32 whether memory ran out */
    CONTROL_PARKED,  /* a u32 ParkOutcome. In any case it waits for CONTROL_WAKE. */
    /* A list of the files in the throwaway layer that look like data, in place of any earlier. */
    CONTROL_DATA,
    CONTROL_SHORTAGE, /* a u32 Shortage. It comes before the output that may tell of its effect. */
} ControlType;

typedef enum {
    SHORTAGE_MEMORY, /* the kernel has killed a process other than the command */
    SHORTAGE_DISK,
    SHORTAGE_SHARED_MEMORY,
    SHORTAGE_COUNT,
} Shortage;

typedef enum {
    PARK_REFUSED, /* its processes cannot be saved */
    PARK_DONE,
    PARK_BUSY, /* they could be, but a connection or a file request was under way */
    PARK_OUTCOME_COUNT,
} ParkOutcome;

enum {
    CONTROL_SEED_BYTES = 64,
    CONTROL_MAX_TO_AGENT_BYTES = 16 * 1024 * 1024,
    CONTROL_MAX_TO_MONITOR_BYTES = 16 * 1024,
    CONTROL_MAX_DATA_PATHS = 16,
    CONTROL_MAX_DATA_PATH_BYTES = 512,
    /* The mtime of the empty entries in a kept folder on which the agent mounts the root's own. */
    STAND_IN_TIME_S = 1,
};

typedef struct {
    StrList argv;
    StrList env;
    char *cwd;
    uint64_t disk_bytes;
    bool read_only; /* nothing that the command does to files can outlast the machine */
    bool is_server;
    bool is_image; /* the root has files of its own, which `files` and `links` replace */
    uint32_t uid;
    uint32_t gid;
    StrList groups;     /* in decimal */
    StrList scratch;    /* folders to cover with empty ones */
    StrList folders;    /* to make in the throwaway layer */
    StrList files;      /* pairs of a path and its content */
    StrList links;      /* pairs of a path and its link's content */
    StrList binds;      /* pairs of a name in the file broker's top folder and its target */
    StrList kept;       /* those targets that are kept folders */
    StrList host_ports; /* in decimal: ports on loopback that lead to the net broker */
} GuestLaunch;

void guest_launch_free(GuestLaunch *launch);
void put_guest_launch(Buf *out, const GuestLaunch *launch);
/* Fills a zeroed `launch`, which the caller frees either way. Returns 0 or -EBADMSG. */
int guest_launch_read(Reader *payload, GuestLaunch *launch);
