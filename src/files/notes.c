#include "files/notes.h"

#include <time.h>
#include <utlist.h>

#include "base/alloc.h"

enum {
    NS_PER_MS = 1000 * 1000,
    NS_PER_SECOND = 1000 * NS_PER_MS,
    /* The kernel's slowest clock, and exFAT's steps on top of it. */
    FINE_TICK_MS = 20,
    /* FAT's, for times that have no fraction. */
    COARSE_TICK_MS = 2000 + FINE_TICK_MS,
    MAX_KEY_BYTES = sizeof(uint32_t) + NAME_MAX + 1,
};

/* Returns the key's size, without its NUL. */
static size_t make_key(char *ret_key, const Sight *parent, const char *name)
{
    uint32_t index = parent ? parent->index : UINT32_MAX;
    size_t size = strnlen(name, NAME_MAX);
    memcpy(ret_key, &index, sizeof(index));
    memcpy(ret_key + sizeof(index), name, size);
    ret_key[sizeof(index) + size] = '\0';
    return sizeof(index) + size;
}

static Sight *add(Notes *notes, Sight *parent, const char *name)
{
    Sight *sight = xcalloc(1, sizeof(Sight) + sizeof(uint32_t) + strlen(name) + 1);
    size_t key_size = make_key(sight->key, parent, name);
    sight->name = sight->key + sizeof(uint32_t);
    sight->index = (uint32_t)notes->sight_count;
    sight->parent = parent;
    if (parent) {
        sight->depth = parent->depth + 1;
        sight->sibling = MOVE_VALUE(parent->children, sight);
    }
    HASH_ADD_KEYPTR(hh, notes->by_key, sight->key, key_size, sight);
    notes->sights[notes->sight_count++] = sight;
    return sight;
}

Notes *notes_new(void)
{
    Notes *notes = NEW(Notes);
    /* Only the pages that get used cost anything. */
    notes->sights = xreallocarray(NULL, NOTES_MAX_SIGHTS, sizeof(Sight *));
    add(notes, NULL, "")->stamp.mode = S_IFDIR;
    return notes;
}

void notes_free(Notes *notes)
{
    if (!notes)
        return;
    while (notes->questions) {
        buf_free(&notes->questions->answer);
        free(MOVE_VALUE(notes->questions, notes->questions->next));
    }
    HASH_CLEAR(hh, notes->by_key);
    for (size_t i = 0; i < notes->sight_count; i++)
        free(notes->sights[i]);
    free(notes->sights);
    free(notes);
}

Sight *notes_sight(const Notes *notes, const Sight *parent, const char *name)
{
    char key[MAX_KEY_BYTES];
    size_t key_size = make_key(key, parent, name);
    Sight *sight;
    HASH_FIND(hh, notes->by_key, key, key_size, sight);
    return sight;
}

static bool spend(Notes *notes, size_t bytes)
{
    notes->bytes += bytes;
    return notes->bytes <= NOTES_MAX_BYTES;
}

Sight *notes_see(Notes *notes, Sight *parent, const char *name, int status, const Glimpse *stamp)
{
    Sight *sight = notes_sight(notes, parent, name);
    if (sight)
        return sight->status == status && glimpse_equal(&sight->stamp, stamp) ? sight : NULL;
    if (notes->sight_count == NOTES_MAX_SIGHTS || parent->depth > NODES_MAX_DEPTH ||
        !spend(notes, strlen(name)))
        return NULL;
    sight = add(notes, parent, name);
    sight->status = status;
    sight->stamp = *stamp;
    return sight;
}

Question *sight_question(const Sight *sight, Ask ask)
{
    Question *question = sight->questions;
    while (question && question->ask != ask)
        question = question->sibling;
    return question;
}

bool notes_ask(Notes *notes, Sight *sight, Ask ask, int status, Span answer)
{
    Question *question = sight_question(sight, ask);
    if (question)
        return question->status == status && span_equal(buf_span(&question->answer), answer);
    if (!spend(notes, sizeof(Question) + answer.size))
        return false;
    question = NEW(Question);
    *question = (Question){.sight = sight, .ask = ask, .status = status};
    if (answer.size > 0)
        buf_add_span(&question->answer, answer);
    question->sibling = MOVE_VALUE(sight->questions, question);
    DL_APPEND(notes->questions, question);
    return true;
}

bool notes_outwait(Notes *notes, const Glimpse *stamp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    /* A change now would get another time, as it does if the file's lies well ahead. */
    const uint64_t near = COARSE_TICK_MS / 1000 + 1;
    if (stamp->ctime < (uint64_t)now.tv_sec - near || stamp->ctime > (uint64_t)now.tv_sec + near)
        return true;
    int64_t age = (now.tv_sec - (int64_t)stamp->ctime) * NS_PER_SECOND + now.tv_nsec -
                  (int64_t)stamp->ctime_ns;
    int64_t wait = (int64_t)(stamp->ctime_ns ? FINE_TICK_MS : COARSE_TICK_MS) * NS_PER_MS - age;
    if (wait <= 0)
        return true;
    notes->waited_ns += wait;
    if (notes->waited_ns > (int64_t)NOTES_MAX_WAIT_MS * NS_PER_MS)
        return false;
    return nanosleep(&(struct timespec){wait / NS_PER_SECOND, wait % NS_PER_SECOND}, NULL) == 0;
}

Glimpse glimpse_of(const struct fuse_attr *attributes)
{
    if (S_ISDIR(attributes->mode))
        return (Glimpse){attributes->ino, attributes->mode};
    return (Glimpse){attributes->ino,      attributes->mode,  attributes->size,
                     attributes->mtime,    attributes->ctime, attributes->mtimensec,
                     attributes->ctimensec};
}

bool glimpse_equal(const Glimpse *a, const Glimpse *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}
