#include "learn/folders.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/path.h"
#include "learn/baseline.h"
#include "policy/options.h"

enum {
    MAX_PARTS = 4, /* of one grant that are read, and likewise written */
};

static char *normal_path(const char *text)
{
    if (!text || text[0] != '/' || strlen(text) >= PATH_MAX)
        return NULL;
    AUTO_FREE char *path = path_absolute("/", text);
    return strcmp(path, text) == 0 ? MOVE_PTR(path) : NULL;
}

char *folders_read_path(Span value)
{
    /* A name that is not UTF-8 still shows which folder was used. */
    AUTO_BUF Buf text = {0};
    jspan_decode(value, &text);
    return normal_path(text.data);
}

static bool is_mounted(Span policy, const char *path)
{
    Span key, value;
    for (size_t at = 0; jspan_next_member(jspan_member(policy, "mounts"), &at, &key, &value);)
        if (jspan_is_string(value, path))
            return true;
    return false;
}

void folders_begin(Folders *folders, Span start)
{
    Span policy = jspan_member(start, "policy");
    for (GrantKind kind = GRANT_READ; kind <= GRANT_WRITE; kind++) {
        Span list = jspan_member(policy, grant_kind_name(kind)), item;
        for (size_t at = 0;
             folders->count < POLICY_MAX_PATHS && jspan_next_item(list, &at, &item);) {
            char *path = folders_read_path(item);
            if (path)
                *ARRAY_PUSH(folders->grants, folders->count) =
                    (UsedGrant){kind, path, is_mounted(policy, path)};
        }
    }
    AUTO_STRLIST StrList keep = {0};
    learn_texts(jspan_member(policy, "keep"), &keep);
    folders->keep_count = keep.count;
    folders->has_variables = jspan_member(policy, "env").size > 2;
    folders->cwd = folders_read_path(jspan_member(policy, "cwd")) ?: xstrdup("/");
    learn_texts(jspan_member(start, "command"), &folders->named);
}

void folders_free(Folders *folders)
{
    for (size_t i = 0; i < folders->count; i++) {
        free(folders->grants[i].path);
        strlist_free(&folders->grants[i].read);
        strlist_free(&folders->grants[i].written);
    }
    free(folders->grants);
    free(folders->cwd);
    strlist_free(&folders->named);
}

UsedGrant *folders_grant_for(const Folders *folders, const char *path)
{
    UsedGrant *best = NULL;
    for (size_t i = 0; i < folders->count; i++) {
        UsedGrant *grant = &folders->grants[i];
        if (path_beneath(grant->path, path) && (!best || strlen(grant->path) > strlen(best->path)))
            best = grant;
    }
    return best;
}

/* Replaces `*folder` with the nearest one that holds `path` too. */
static void widen_to(char **folder, const char *path)
{
    while (!path_beneath(*folder, path) && strcmp(*folder, "/") != 0) {
        char *parent = path_parent(*folder);
        free(MOVE_VALUE(*folder, parent));
    }
}

static void add_part(StrList *parts, const char *used)
{
    STRLIST_FOREACH (folder, parts)
        if (path_beneath(folder, used))
            return;
    StrList kept = {0};
    STRLIST_FOREACH (part, parts)
        if (!path_beneath(used, part))
            strlist_add(&kept, part);
    strlist_free(parts);
    *parts = kept;
    if (parts->count < MAX_PARTS) {
        strlist_add(parts, used);
        return;
    }
    /* It joins the part that is nearest to it. */
    AUTO_FREE char *nearest = xstrdup("/");
    STRLIST_FOREACH (part, parts) {
        AUTO_FREE char *shared = xstrdup(part);
        widen_to(&shared, used);
        if (strlen(shared) > strlen(nearest))
            shared = MOVE_VALUE(nearest, shared);
    }
    add_part(parts, nearest);
}

bool folders_op_writes(Span op)
{
    return !jspan_is_string(op, "read") && !jspan_is_string(op, "list") &&
           !jspan_is_string(op, "lookup");
}

/* A file that is granted alone cannot be replaced by a rename, so its folder stands for it. */
static char *folder_of(const UsedGrant *grant, const char *path)
{
    return strcmp(path, grant->path) == 0 ? xstrdup(path) : path_parent(path);
}

static void take_write(Folders *folders, const char *path, const char *other, Marks marks)
{
    UsedGrant *grant = folders_grant_for(folders, path);
    folders->wrote_elsewhere |= !grant || grant->kind == GRANT_READ;
    if (!grant || grant->kind == GRANT_READ)
        return;
    AUTO_FREE char *folder = folder_of(grant, path);
    /* A rename works only within one grant. */
    if (other && folders_grant_for(folders, other) == grant) {
        AUTO_FREE char *second = folder_of(grant, other);
        widen_to(&folder, second);
    }
    add_part(&grant->written, folder);
    grant->write_marks |= marks;
}

void folders_take(Folders *folders, const Entry *entry, Marks marks)
{
    AUTO_FREE char *path = folders_read_path(entry->path);
    if (!path)
        return;
    if (folders_op_writes(entry->op)) {
        AUTO_FREE char *to =
            jspan_is_string(entry->op, "symlink") ? NULL : folders_read_path(entry->to);
        take_write(folders, path, to,
                   marks | (jspan_is_string(entry->op, "remove") ? MARK_BIT(MARK_DELETE) : 0));
        if (to)
            take_write(folders, to, path, marks);
        return;
    }
    UsedGrant *grant = folders_grant_for(folders, path);
    if (!grant)
        return;
    AUTO_FREE char *folder =
        jspan_is_string(entry->op, "list") ? xstrdup(path) : folder_of(grant, path);
    add_part(&grant->read, folder);
    grant->read_marks |= marks;
}

void folders_mention(Folders *folders, const char *text)
{
    AUTO_FREE char *path = folders->count > 0 ? normal_path(text) : NULL;
    UsedGrant *grant = path ? folders_grant_for(folders, path) : NULL;
    /* Of a file, narrowing goes back to the folder. */
    if (grant)
        add_part(&grant->read, path);
}
