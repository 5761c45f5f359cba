/* Which parts of the granted folders were used, and the narrower grants that follow. */
#pragma once
#include "audit/entry.h"
#include "learn/marks.h"
#include "policy/policy.h"

/* A grant of the session. */
typedef struct {
    GrantKind kind;
    char *path;
    bool is_mounted; /* the guest saw it at another path */
    /* Few folders within it, none within another, that hold all that was used. */
    StrList read;
    StrList written;
    Marks read_marks;
    Marks write_marks;
} UsedGrant;

typedef struct {
    UsedGrant *grants;
    size_t count;
    size_t keep_count;
    StrList named; /* the command's words and the working folder */
    char *cwd;
    bool has_variables;
    bool wrote_elsewhere; /* as in one of the client's roots */
} Folders;

/* A line of the proposal. */
typedef struct {
    GrantKind kind;
    char *path;
    Marks marks;
    bool is_granted; /* else it is only shown */
} FolderLine;

typedef struct {
    FolderLine *items;
    size_t count;
} FolderLines;

/* Fills a zeroed `folders` from a record's `start`. */
void folders_begin(Folders *folders, Span start);
void folders_free(Folders *folders);
/* The grant that decided for a normal path, or NULL. */
UsedGrant *folders_grant_for(const Folders *folders, const char *path);
/* The caller's own path from a JSON value, if it is absolute and normal; else NULL. */
char *folders_read_path(Span value);
bool folders_op_writes(Span op);

/* Takes an allowed `file`. */
void folders_take(Folders *folders, const Entry *entry, Marks marks);
/* Counts a path that a call names as read. Any other text is passed over. */
void folders_mention(Folders *folders, const char *text);

/* Looks at the folders as they are now. Fills a zeroed `lines`. */
void folders_narrow(const Folders *folders, FolderLines *lines);
void folder_lines_free(FolderLines *lines);
