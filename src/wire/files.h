/*
 * Between the monitor and the file broker, on FD_MONITOR; and what the broker shows the guest.
 *
 * FD_FILES is the machine's files stream: FUSE requests and replies as /dev/fuse has them, back to
 * back. The top folder of that file system holds "root", a read-only tree with each SHARE_SYSTEM
 * at its target, and each other share under its index in decimal. The agent lays its throwaway
 * layer over the first and binds the others to their targets, shorter targets first,
 * unless an earlier one shows them there already.
 */
#pragma once
#include "wire/codec.h"
#include "wire/report.h"

enum {
    FD_FILES = FD_FIRST_OWN,
    /* Only with journals: a file to map, whose u64 is the call that changes now belong to. */
    FD_CALL,
};

typedef enum {
    /* To the broker. */
    FILES_SETUP = 1, /* first: a FilesSetup */
    /* Second: u32 whether to note what the guest sees, then bytes of a saved state or none. */
    FILES_BEGIN,
    /*
     * Empty. The broker then serves nothing until its next order, so that the guest is saved
     * knowing no more than the state says.
     */
    FILES_SAVE,
    FILES_RESUME,      /* empty: serve, and go on noting */
    FILES_STOP_NOTING, /* empty: there will be no FILES_SAVE */

    /* To the monitor. */
    /* u32 1 if it serves; 0, before it waits to be killed, if the saved state no longer holds. */
    FILES_READY,
    /* Its state, bare; empty if the guest changed a file or holds what cannot be saved. */
    FILES_SAVED,
} FilesType;

typedef enum {
    SHARE_SYSTEM, /* the toolchain or a package: read-only, cached by the guest, not on record */
    SHARE_READ,   /* --read */
    SHARE_WRITE,  /* --write */
    SHARE_OWN,    /* --keep, or a package being built: writable, and no name in it is special */
    SHARE_STAGE,  /* --stage: it looks writable, but changes go to its journal alone */
    SHARE_KIND_COUNT,
} ShareKind;

typedef struct {
    ShareKind kind;
    char *source; /* a host file or folder: absolute, without links */
    char *target; /* where the guest sees it: absolute and normal */
    char *alias;  /* optional: the host path that the user gave, if links make it differ */
} Share;

/* Where the changes to a SHARE_STAGE or SHARE_WRITE are kept. */
typedef struct {
    uint32_t share;
    char *folder; /* absolute, without links */
    uint64_t quota_bytes;
} ShareJournal;

typedef struct {
    Share *shares;
    size_t share_count;
    /*
     * Our own folders, absolute and without links. They are never served, and their parents never
     * renamed, except that a share whose source is inside one is served.
     */
    StrList private_paths;
    ShareJournal *journals;
    size_t journal_count;
    /* Who in the guest owns all but the read-only tree. */
    uint32_t uid;
    uint32_t gid;
} FilesSetup;

enum {
    FILES_MAX_SHARES = 512,
    FILES_MAX_STATE_BYTES = 32 * 1024 * 1024,
    FILES_MAX_MESSAGE_BYTES = FILES_MAX_STATE_BYTES + 4096,
    /* The most data in one FUSE read or write. */
    FILES_MAX_IO_BYTES = 256 * 1024,
    /* The largest FUSE request or reply. */
    FILES_MAX_FRAME_BYTES = FILES_MAX_IO_BYTES + 4096,
};

/* Copies both paths. */
void files_setup_add(FilesSetup *setup, ShareKind kind, const char *source, const char *target);
void files_setup_free(FilesSetup *setup);
void put_files_setup(Buf *out, const FilesSetup *setup);
/* Fills a zeroed `setup`, which the caller frees either way. Returns 0 or -EBADMSG. */
int files_setup_read(Reader *payload, FilesSetup *setup);
