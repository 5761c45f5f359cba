/*
 * All that the guest has learnt of the host, as it was when first seen. A saved machine is good for
 * as long as the host would say the same again. Notes outlast the nodes that the guest forgets.
 */
#pragma once
#include <linux/fuse.h>

#include "files/nodes.h"

enum {
    NOTES_MAX_SIGHTS = 200000,
    /* Of names, links' contents and listings. */
    NOTES_MAX_BYTES = 12 * 1024 * 1024,
    /* In all, for files that were changed a moment before they were opened. */
    NOTES_MAX_WAIT_MS = 4000,
};

/* What tells that a file has changed. A folder's times and size are left at 0. */
typedef struct {
    uint64_t ino; /* the guest's, which does not depend on device numbers */
    uint64_t mode;
    uint64_t size;
    uint64_t mtime;
    uint64_t ctime;
    uint32_t mtime_ns;
    uint32_t ctime_ns;
} Glimpse;

typedef enum {
    ASK_ACCESS, /* plus a mask of R_OK, W_OK and X_OK */
    ASK_LINK = ASK_ACCESS + 8,
    ASK_ENTRIES,
    /* From here on they go on record. */
    ASK_TO_LIST,
    ASK_TO_READ,
    ASK_TO_WRITE,
    /* Only ever refused: a change that is made spoils the notes. */
    ASK_TO_CREATE,
    ASK_TO_MKDIR,
    ASK_COUNT,
} Ask;

typedef struct Question Question;

/* A name that was looked up. */
struct Sight {
    uint32_t index; /* counts up from 0, the top folder */
    size_t depth;
    Sight *parent;
    Sight *children;
    Sight *sibling;
    Question *questions;
    int status; /* of the lookup. If that is not 0, the stamp is empty. */
    Glimpse stamp;

    /* What the last check found. */
    FileId file;
    bool hidden;
    Node *node; /* only while a state is read */

    UT_hash_handle hh;
    const char *name;
    char key[]; /* the parent's index, then the name */
};

/* Anything else that the guest asked about a name. */
struct Question {
    Sight *sight;
    Ask ask;
    int status;
    Buf answer;
    Question *sibling;
    Question *prev;
    Question *next;
};

typedef struct {
    Sight **sights; /* each after its parent */
    size_t sight_count;
    Sight *by_key;
    Question *questions; /* in the order of asking */
    size_t bytes;
    int64_t waited_ns;
} Notes;

/* Starts with the top folder alone. */
Notes *notes_new(void);
/* Takes NULL. */
void notes_free(Notes *notes);

Sight *notes_sight(const Notes *notes, const Sight *parent, const char *name);
/* Notes a lookup. NULL if it passes a limit, or went otherwise before. */
Sight *notes_see(Notes *notes, Sight *parent, const char *name, int status, const Glimpse *stamp);
/* Notes an answer. False if it passes a limit, or was another before. */
bool notes_ask(Notes *notes, Sight *sight, Ask ask, int status, Span answer);
/*
 * To be called before a file is read. A second change within one tick of the file system's clock
 * would leave its stamp as it is, so this waits for the tick to pass. False if that takes too long.
 */
bool notes_outwait(Notes *notes, const Glimpse *stamp);

Question *sight_question(const Sight *sight, Ask ask);
Glimpse glimpse_of(const struct fuse_attr *attributes);
bool glimpse_equal(const Glimpse *a, const Glimpse *b);
