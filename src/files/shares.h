/* The shares, which of them governs a path, and the only ways to a host file. */
#pragma once
#include <limits.h>
#include <sys/stat.h>

#include "journal/journal.h"
#include "stage/stage.h"
#include "wire/files.h"

typedef struct {
    uint64_t dev;
    uint64_t ino;
} FileId;

static inline FileId file_id(const struct stat *st)
{
    return (FileId){st->st_dev, st->st_ino};
}

static inline bool file_id_equal(FileId a, FileId b)
{
    return a.dev == b.dev && a.ino == b.ino;
}

typedef struct {
    ShareKind kind;
    char *source;
    char *target;
    char *folded_source;
    char *folded_alias; /* or NULL */
    int folder_fd;      /* the share itself, or for a single file the folder that holds it */
    char *file_name;    /* of a single file in that folder, else NULL */
    FileId file;        /* that was there when the session began */
    /* Of a SHARE_STAGE, which is read-only without one, or a SHARE_WRITE with undo; else NULL. */
    Journal *journal;
    uint64_t quota_bytes;  /* of all that the journal holds */
    struct Keeper *keeper; /* of a SHARE_WRITE with a journal */
    Stage *stage;          /* of a SHARE_STAGE that has its journal */
} OpenShare;

typedef struct {
    OpenShare *items;
    size_t count;
} Shares;

/* A path as the guest and the host know it. Nothing need exist there. */
typedef struct {
    const OpenShare *origin; /* where the guest came in; NULL for "root" */
    const OpenShare *share;  /* the longest, which decides; NULL above every system share */
    const OpenShare *route;  /* the one to open it through */
    char guest[PATH_MAX];
    char host[PATH_MAX];
} Spot;

/* One name in an open folder, for the *at calls. */
typedef struct {
    int folder_fd;
    const char *name; /* borrowed from the Spot */
} Entry;

#define AUTO_ENTRY AUTO(entry_close)
#define NO_ENTRY ((Entry){.folder_fd = -1, .name = ""})

/* Adds `share`, which this process finds at `path`. */
int shares_add(Shares *shares, const Share *share, const char *path, Error *err);
void shares_free(Shares *shares);

static inline bool share_is_grant(const OpenShare *share)
{
    return share &&
           (share->kind == SHARE_READ || share->kind == SHARE_WRITE || share->kind == SHARE_STAGE);
}

/* Whether it is a grant that the guest sees at another path than the host's. */
bool share_is_mapped(const OpenShare *share);

/* The path by which the user knows it: the host's in a grant, and else the guest's. */
static inline const char *spot_known_path(const Spot *spot)
{
    return share_is_grant(spot->origin) ? spot->host : spot->guest;
}

/* Finds the normal path `rest` beneath `origin`. Returns 0 or -ENAMETOOLONG. */
int shares_locate(const Shares *shares, const OpenShare *origin, const char *rest, Spot *ret_spot);
/* The same for a host path, which must lie in a grant, else -ENOENT. */
int shares_locate_host(const Shares *shares, const char *path, Spot *ret_spot);
int shares_locate_child(const Shares *shares, const Spot *folder, const char *name, Spot *ret_spot);
/*
 * If `share` is to appear at or beneath `spot`, whatever the host has there, returns what is left
 * of its target. Else NULL.
 */
const char *share_mounted_beneath(const OpenShare *share, const Spot *spot);

/* The stage through which the guest sees the spot, or NULL. */
static inline Stage *spot_stage(const Spot *spot)
{
    return spot->route ? spot->route->stage : NULL;
}

/* Its path beneath its route. */
const char *spot_rest(const Spot *spot);

/*
 * These follow no link and return a negative errno. They show a stage's view, except that
 * spot_open() and spot_entry() refuse a staged spot, for which the host may have something else.
 */
int spot_open(const Spot *spot, int flags, mode_t mode);
int spot_stat(const Spot *spot, struct stat *ret_st);
int spot_access(const Spot *spot, int mask);
int spot_entry(const Spot *spot, Entry *ret_entry);
void entry_close(Entry *entry);
/* Reads a link into PATH_MAX bytes, with a NUL. */
int spot_read_link(const Spot *spot, char *ret_target);

/* Calls `visit` for each name in a folder but "." and "..", until it returns other than 0. */
typedef int (*SpotVisitor)(void *context, const Spot *child, mode_t type, ino_t ino);
int spot_list(const Shares *shares, const Spot *folder, SpotVisitor visit, void *context);

static inline bool type_is_served(mode_t mode)
{
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode);
}
