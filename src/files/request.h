/* The broker's state and its request handlers, for src/files alone. */
#pragma once
#include <linux/fuse.h>

#include "files/broker.h"
#include "files/judge.h"
#include "files/notes.h"

enum {
    LOCKS_MAX_OWNERS = 1024,
    LOCKS_MAX_WAITING = 256,
    /* Of one owner since it last held none: each can cost the host's kernel a record. */
    LOCKS_MAX_RANGES = 1024,
    LISTINGS_MAX_BYTES = 128 * 1024 * 1024,
    INODE_RANGES_MAX = 511,
    OWN_LINKS_MAX = 500000,
    /* Of the folders that exist only to hold a share. No host file is on device 0. */
    MADE_UP_DEVICE = 0,
    /* What a handler returns if there is no reply, or none yet. */
    NO_REPLY = 1,
};

/* One guest process's record locks on one file, held by a host descriptor of their own. */
typedef struct {
    FileId file;
    uint64_t owner;
    uint64_t handle; /* the last that it locked through */
    int fd;
    uint64_t *bounds; /* every offset at which it has begun or ended a lock */
    size_t bound_count;
} LockOwner;

typedef struct {
    uint64_t unique;
    struct fuse_lk_in in;
    bool interrupted;
} LockWait;

/* A file that had one name until the guest linked it, so that we have judged all its names. */
typedef struct {
    FileId file;
    uint64_t names; /* any more than these are the host's doing */
    UT_hash_handle hh;
} OwnLinks;

struct Broker {
    Shares shares;
    Judge judge;
    Recorder recorder;
    Nodes nodes;
    Notes *notes; /* NULL if it will not be saved, or cannot be */
    uint32_t uid; /* as in the FilesSetup */
    uint32_t gid;
    bool started;
    bool searched; /* for aliases */
    /* What a search ahead of time returned, and until when that serves. */
    int ahead_status;
    uint64_t ahead_until_us;
    bool direct_io; /* the guest can map a file that bypasses its page cache */

    /* A device, or MADE_UP_DEVICE until it is known, and the high bits of its inode numbers. */
    FileId inode_ranges[INODE_RANGES_MAX];
    size_t inode_range_count;
    size_t listing_bytes;
    OwnLinks *own_links;
    LockOwner *lock_owners;
    size_t lock_owner_count;
    LockWait *lock_waits;
    size_t lock_wait_count;

    /* Toolchain files have no handles. This is the one that was read last. */
    uint64_t system_node;
    int system_fd;
};

/* A request whose shape has been checked against the table in broker.c. */
typedef struct {
    uint32_t opcode;
    uint64_t unique;
    Node *node;
    union {
        struct fuse_init_in init;
        struct fuse_forget_in forget;
        struct fuse_batch_forget_in batch_forget;
        struct fuse_getattr_in getattr;
        struct fuse_setattr_in setattr;
        struct fuse_mknod_in mknod;
        struct fuse_mkdir_in mkdir;
        struct fuse_rename2_in rename; /* begins as fuse_rename_in does */
        struct fuse_link_in link;
        struct fuse_open_in open;
        struct fuse_create_in create;
        struct fuse_read_in read;
        struct fuse_write_in write;
        struct fuse_release_in release;
        struct fuse_fsync_in fsync;
        struct fuse_flush_in flush;
        struct fuse_lk_in lk;
        struct fuse_access_in access;
        struct fuse_interrupt_in interrupt;
        struct fuse_fallocate_in fallocate;
    } in;
    const char *name; /* one component, never "." or ".." */
    const char *text; /* a second such name, or a link's target */
    Span data;
    Buf *out;
} Request;

/* Appends its reply's body to `request->out`, and returns 0, NO_REPLY or a negative errno. */
typedef int Handler(Broker *broker, const Request *request);

#define REPLY(request, value) (buf_add((request)->out, &(value), sizeof(value)), 0)

/* Appends a whole reply without a body. */
void reply_status(Buf *out, uint64_t unique, int status);
/* Borrows one component of a path, which ends in a NUL. */
int read_name(Reader *body, const char **ret_name);

/* lookup.c */
Handler handle_lookup, handle_forget, handle_batch_forget, handle_readlink;
/* Must precede any judgement of a name in a folder at `spot`. */
int search_aliases_once(Broker *broker, const Spot *spot);
/* Finds `name` in the folder `parent`, which must still have a name itself. */
int locate_child(Broker *broker, const Node *parent, const char *name, Spot *ret_spot);
int locate_in_top(const Broker *broker, const char *name, Spot *ret_spot);
/* Records the lookup of a hidden name, if that exists. */
void refuse_lookup(Broker *broker, const Spot *spot, Bars bars);
/* Finds a node that must still have a name. */
int locate_node(Broker *broker, const Node *node, Spot *ret_spot);
/* Counts a lookup of the request's name, and appends the entry. `ret_node` may be NULL. */
int reply_entry(Broker *broker, const Request *request, const Spot *spot, Node **ret_node);

/* attributes.c */
Handler handle_getattr, handle_access, handle_statfs;
/* Like spot_stat(), but also finds the folders that exist only to hold a share. */
int stat_as_seen(const Broker *broker, const Spot *spot, struct stat *ret_st);
/* The same, given what spot_stat() returned and found. */
int stat_adjust(const Broker *broker, const Spot *spot, int status, struct stat *st);
int access_as_seen(const Broker *broker, const Spot *spot, const struct stat *st, int mask);
/* Inspects a node by a handle if it has one, else by its name. */
int stat_node(Broker *broker, const Node *node, const Spot *spot, struct stat *ret_st);
uint64_t guest_inode(Broker *broker, FileId file);
/* Learns which device now holds what a saved guest knows as `inode`. */
void guest_inode_adopt(Broker *broker, uint64_t inode, FileId file);
struct fuse_attr guest_attributes(Broker *broker, const struct stat *st);
/* The same with its owner, which depends on where it is. */
struct fuse_attr owned_attributes(Broker *broker, const Spot *spot, const struct stat *st);
/* How long the guest may keep what it learns of `spot`. */
uint64_t cache_seconds(const Spot *spot);

/* listing.c */
Handler handle_opendir, handle_readdir;
void listing_drop(Broker *broker, Handle *handle);
/* Appends the types and names in a listing, in an order of their own. */
void listing_names(Span entries, Buf *out);
/* The same for the folder that `st` describes, as it is now. */
int listing_names_at(Broker *broker, const Spot *spot, const struct stat *st, Buf *out);

/* contents.c */
Handler handle_open, handle_read, handle_fsync, handle_fsyncdir, handle_release;
bool open_writes(uint32_t flags);
/* Opens the file that `node` stands for; -ESTALE if its name now means another. */
int open_node(const Node *node, const Spot *spot, int flags);
/* Judges, records and opens an existing file, and appends the handle. */
int reply_open(Broker *broker, const Request *request, Node *node, uint32_t flags);
/* Takes over `fd` and appends its new handle. */
int reply_handle(Broker *broker, const Request *request, Node *node, int fd, bool writable);
/* Opens a staged file that has been judged, and appends its new handle. */
int reply_staged(Broker *broker, const Request *request, Node *node, const Spot *spot,
                 uint32_t flags, bool is_new);

/* change.c */
Handler handle_create, handle_mknod, handle_mkdir, handle_symlink, handle_link, handle_remove,
    handle_rename, handle_setattr, handle_write, handle_fallocate;

/* locks.c */
Handler handle_getlk, handle_setlk, handle_flush, handle_interrupt;
void locks_release_handle(Broker *broker, const Handle *handle);
void locks_free(Broker *broker);

/* watch.c */
void watch_reply(Broker *broker, const Request *request, int status, Span reply);
void watch_listing(Broker *broker, const Node *node, int status, Span entries);

/* recheck.c */
/* Whether the guest would get the same answers now. Puts nothing on record. */
bool notes_hold(Broker *broker);
/* After that, judges and records each open and refusal again. False if one now goes otherwise. */
bool notes_put_on_record(Broker *broker);
