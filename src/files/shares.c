#include "files/shares.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/sys.h"
#include "files/rules.h"
#include "undo/keeper.h"

int shares_add(Shares *shares, const Share *share, const char *path, Error *err)
{
    struct stat st;
    if (lstat(path, &st) < 0)
        return error_sys(err, -errno, "cannot share %s", share->source);
    if (!S_ISDIR(st.st_mode) && !S_ISREG(st.st_mode)) {
        int r = error_usage(err, -EINVAL, "%s is neither a file nor a folder", share->source);
        return error_fix(err, r, "Sockets, pipes and devices cannot be granted.");
    }
    AUTO_FREE char *folder = S_ISDIR(st.st_mode) ? xstrdup(path) : path_parent(path);
    int fd = sys_open_canonical(folder, O_PATH | O_DIRECTORY);
    if (fd < 0)
        return error_sys(err, fd, "cannot share %s", share->source);
    *ARRAY_PUSH(shares->items, shares->count) = (OpenShare){
        .kind = share->kind,
        .source = xstrdup(share->source),
        .target = xstrdup(share->target),
        .folded_source = rules_fold(share->source),
        .folded_alias = share->alias ? rules_fold(share->alias) : NULL,
        .folder_fd = fd,
        .file = file_id(&st),
        .file_name = S_ISDIR(st.st_mode) ? NULL : xstrdup(path_name(path)),
    };
    return 0;
}

void shares_free(Shares *shares)
{
    for (size_t i = 0; i < shares->count; i++) {
        OpenShare *share = &shares->items[i];
        close_fd(&share->folder_fd);
        free(share->source);
        free(share->target);
        free(share->folded_source);
        free(share->folded_alias);
        free(share->file_name);
        keeper_free(share->keeper);
        stage_free(share->stage);
        if (share->journal)
            journal_close(share->journal);
        free(share->journal);
    }
    free(shares->items);
    *shares = (Shares){0};
}

static int join(char ret_path[PATH_MAX], const char *folder, const char *rest)
{
    const char *slash = rest[0] && folder[1] ? "/" : "";
    ret_path[0] = '\0';
    if (strlen(folder) + strlen(slash) + strlen(rest) >= PATH_MAX)
        return -ENAMETOOLONG;
    stpcpy(stpcpy(stpcpy(ret_path, folder), slash), rest);
    return 0;
}

static int strictness(const OpenShare *grant)
{
    return grant->kind == SHARE_READ ? 2 : grant->kind == SHARE_STAGE;
}

/* Of two grants of one path, the stricter decides. */
static const OpenShare *longest_grant(const Shares *shares, const char *host)
{
    const OpenShare *best = NULL;
    for (const OpenShare *share = shares->items; share < shares->items + shares->count; share++) {
        if (!share_is_grant(share) || !path_beneath(share->source, host))
            continue;
        if (!best || strlen(share->source) > strlen(best->source) ||
            (strictness(share) > strictness(best) && strcmp(share->source, best->source) == 0))
            best = share;
    }
    return best;
}

/*
 * Each share is a mount of its own, which no rename can cross and in which a single file can never
 * be replaced. So a grant is reached through the widest one of its kind around it.
 */
static const OpenShare *widest_route(const Shares *shares, const OpenShare *grant)
{
    const OpenShare *best = grant;
    for (const OpenShare *share = shares->items; share < shares->items + shares->count; share++) {
        bool fits = share->kind == grant->kind ||
                    (share->kind == SHARE_WRITE && grant->file_name && grant->kind != SHARE_STAGE);
        const char *rest = fits ? path_beneath(share->source, best->source) : NULL;
        if (rest && rest[0])
            best = share;
    }
    return best;
}

static int locate_system(const Shares *shares, const char *rest, Spot *spot)
{
    int r = join(spot->guest, "/", rest);
    for (const OpenShare *share = shares->items; share < shares->items + shares->count; share++)
        if (share->kind == SHARE_SYSTEM && path_beneath(share->target, spot->guest) &&
            (!spot->share || strlen(share->target) >= strlen(spot->share->target)))
            spot->share = spot->route = share;
    if (r < 0 || !spot->share)
        return r;
    return join(spot->host, spot->share->source, path_beneath(spot->share->target, spot->guest));
}

int shares_locate(const Shares *shares, const OpenShare *origin, const char *rest, Spot *ret_spot)
{
    ret_spot->origin = ret_spot->share = ret_spot->route = origin;
    ret_spot->host[0] = '\0';
    if (!origin)
        return locate_system(shares, rest, ret_spot);
    if (join(ret_spot->guest, origin->target, rest) < 0 ||
        join(ret_spot->host, origin->source, rest) < 0)
        return -ENAMETOOLONG;
    if (share_is_grant(origin)) {
        ret_spot->share = longest_grant(shares, ret_spot->host);
        ret_spot->route = widest_route(shares, ret_spot->share);
    }
    return 0;
}

int shares_locate_host(const Shares *shares, const char *path, Spot *ret_spot)
{
    const OpenShare *grant = longest_grant(shares, path);
    if (!grant)
        return -ENOENT;
    return shares_locate(shares, grant, path_beneath(grant->source, path), ret_spot);
}

int shares_locate_child(const Shares *shares, const Spot *folder, const char *name, Spot *ret_spot)
{
    const char *top = folder->origin ? folder->origin->target : "/";
    AUTO_FREE char *rest = path_join(path_beneath(top, folder->guest), name);
    return shares_locate(shares, folder->origin, rest, ret_spot);
}

bool share_is_mapped(const OpenShare *share)
{
    return share_is_grant(share) && strcmp(share->source, share->target) != 0;
}

/* A kept folder needs a mount point even inside a grant that lacks it, and so may a mapped one. */
static bool needs_mount_point(const OpenShare *share, const OpenShare *origin)
{
    if (!share_is_grant(origin))
        return false;
    if (share->kind == SHARE_OWN)
        return true;
    return share_is_grant(share) && share != origin && !share->file_name &&
           (share_is_mapped(share) || share_is_mapped(origin));
}

const char *share_mounted_beneath(const OpenShare *share, const Spot *spot)
{
    bool belongs =
        spot->origin ? needs_mount_point(share, spot->origin) : share->kind == SHARE_SYSTEM;
    return belongs ? path_beneath(spot->guest, share->target) : NULL;
}

const char *spot_rest(const Spot *spot)
{
    return path_beneath(spot->route->source, spot->host);
}

/* The path from the route's descriptor, or NULL if the host can have nothing there. */
static const char *route_path(const Spot *spot)
{
    if (!spot->route || spot->route->stage)
        return NULL;
    const char *rest = spot_rest(spot);
    if (spot->route->file_name)
        return rest[0] ? NULL : spot->route->file_name;
    return rest[0] ? rest : ".";
}

int spot_open(const Spot *spot, int flags, mode_t mode)
{
    const char *path = route_path(spot);
    if (!path)
        return -ENOENT;
    /* The name may be a FIFO by now, which must not hold us up. */
    flags |= O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY);
    return sys_open_beneath(spot->route->folder_fd, path, flags, mode);
}

int spot_stat(const Spot *spot, struct stat *ret_st)
{
    if (spot_stage(spot))
        return stage_stat(spot_stage(spot), spot_rest(spot), ret_st);
    AUTO_CLOSE int fd = spot_open(spot, O_PATH, 0);
    if (fd < 0)
        return fd;
    return fstat(fd, ret_st) < 0 ? -errno : 0;
}

int spot_entry(const Spot *spot, Entry *ret_entry)
{
    const char *path = route_path(spot);
    if (!path)
        return -ENOENT;
    const char *name = path_name(path);
    AUTO_FREE char *folder = name == path ? xstrdup(".") : xstrndup(path, (size_t)(name - path));
    int fd = sys_open_beneath(spot->route->folder_fd, folder, O_PATH | O_DIRECTORY, 0);
    if (fd < 0)
        return fd;
    *ret_entry = (Entry){fd, name};
    return 0;
}

void entry_close(Entry *entry)
{
    close_fd(&entry->folder_fd);
}

int spot_access(const Spot *spot, int mask)
{
    if (spot_stage(spot))
        return stage_access(spot_stage(spot), spot_rest(spot), mask);
    AUTO_ENTRY Entry entry = NO_ENTRY;
    int r = spot_entry(spot, &entry);
    if (r < 0)
        return r;
    return faccessat(entry.folder_fd, entry.name, mask, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

int spot_read_link(const Spot *spot, char *ret_target)
{
    if (spot_stage(spot))
        return stage_read_link(spot_stage(spot), spot_rest(spot), ret_target);
    AUTO_CLOSE int fd = spot_open(spot, O_PATH, 0);
    return fd < 0 ? fd : sys_read_link(fd, ret_target);
}

typedef struct {
    const Shares *shares;
    const Spot *folder;
    SpotVisitor visit;
    void *context;
    Spot child;
} Visit;

static int visit_name(void *context, const char *name, mode_t type, ino_t ino)
{
    Visit *visit = context;
    return shares_locate_child(visit->shares, visit->folder, name, &visit->child)
               ?: visit->visit(visit->context, &visit->child, type, ino);
}

int spot_list(const Shares *shares, const Spot *folder, SpotVisitor visit, void *context)
{
    Visit state = {shares, folder, visit, context};
    if (spot_stage(folder))
        return stage_read_folder(spot_stage(folder), spot_rest(folder), visit_name, &state);
    int fd = spot_open(folder, O_RDONLY | O_DIRECTORY, 0);
    return fd < 0 ? fd : folder_visit(fd, visit_name, &state);
}
