/* Takes notes from the replies that the guest gets, until something rules out a saved machine. */
#include <errno.h>
#include <fcntl.h>

#include "files/request.h"

void broker_start_noting(Broker *broker)
{
    broker->notes = notes_new();
    nodes_get(&broker->nodes, FUSE_ROOT_ID)->sight = broker->notes->sights[0];
}

void broker_stop_noting(Broker *broker)
{
    notes_free(MOVE_PTR(broker->notes));
}

/* Any other failure, such as a want of descriptors or a lock in the way, may not happen again. */
static bool is_lasting(int status)
{
    return status >= 0 || status == -ENOENT || status == -EACCES || status == -EROFS ||
           status == -EINVAL || status == -ENOTDIR || status == -EBADF;
}

static bool note_lookup(Broker *broker, const Request *request, int status, Reader *reply)
{
    if (!S_ISDIR(request->node->type))
        return true;
    struct fuse_entry_out entry;
    reader_copy(reply, &entry, sizeof(entry));
    Glimpse stamp = glimpse_of(&entry.attr);
    if (status == 0 && entry.nodeid == 0)
        status = -ENOENT;
    Sight *sight = notes_see(broker->notes, request->node->sight, request->name, status, &stamp);
    if (status == 0)
        nodes_get(&broker->nodes, entry.nodeid)->sight = sight;
    return sight;
}

static bool note_attributes(const Sight *sight, int status, Reader *reply)
{
    struct fuse_attr_out out;
    reader_copy(reply, &out, sizeof(out));
    Glimpse stamp = glimpse_of(&out.attr);
    return !sight->parent || (status == 0 && glimpse_equal(&stamp, &sight->stamp));
}

static bool note(Broker *broker, Sight *sight, Ask ask, int status, Span answer)
{
    /* The top folder follows from the shares. */
    return !sight->parent || notes_ask(broker->notes, sight, ask, status, answer);
}

static bool note_open(Broker *broker, const Request *request, int status)
{
    Sight *sight = request->node->sight;
    uint32_t flags = request->in.open.flags;
    if (!S_ISREG(request->node->type))
        return true;
    if (status == -ENOENT ||
        (status == 0 && ((flags & O_TRUNC) || !notes_outwait(broker->notes, &sight->stamp))))
        return false;
    /* The stamp says all about a toolchain file. */
    return !node_origin(request->node) ||
           note(broker, sight, open_writes(flags) ? ASK_TO_WRITE : ASK_TO_READ, status, (Span){0});
}

/* Python, for one, tries to leave compiled files in a folder that is read-only. */
static bool note_refusal(Broker *broker, const Request *request, Ask ask, int status)
{
    Sight *sight = notes_sight(broker->notes, request->node->sight, request->name);
    return status < 0 && sight && note(broker, sight, ask, status, (Span){0});
}

static bool note_reply(Broker *broker, const Request *request, int status, Reader *reply)
{
    switch (request->opcode) {
    case FUSE_LOOKUP:
        return note_lookup(broker, request, status, reply);
    case FUSE_GETATTR:
        return note_attributes(request->node->sight, status, reply);
    case FUSE_ACCESS:
        return note(broker, request->node->sight,
                    ASK_ACCESS + (request->in.access.mask & (R_OK | W_OK | X_OK)), status,
                    (Span){0});
    case FUSE_READLINK:
        return !S_ISLNK(request->node->type) ||
               note(broker, request->node->sight, ASK_LINK, status, reply->rest);
    case FUSE_OPEN:
        return note_open(broker, request, status);
    case FUSE_OPENDIR:
        return !S_ISDIR(request->node->type) ||
               note(broker, request->node->sight, ASK_TO_LIST, status, (Span){0});
    case FUSE_CREATE:
        return note_refusal(broker, request, ASK_TO_CREATE, status);
    case FUSE_MKDIR:
        return note_refusal(broker, request, ASK_TO_MKDIR, status);
    case FUSE_READ:
        return status != -ENOENT && status != -EACCES;
    case FUSE_SETLKW:
        return status != NO_REPLY;
    /* These change nothing, and tell nothing more. */
    case FUSE_INIT:
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_STATFS:
    case FUSE_READDIR:
    case FUSE_FSYNC:
    case FUSE_FSYNCDIR:
    case FUSE_FLUSH:
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
    case FUSE_SETLK:
    case FUSE_INTERRUPT:
        return true;
    default:
        return false;
    }
}

void watch_reply(Broker *broker, const Request *request, int status, Span reply)
{
    Reader reader = reader_of(status == 0 ? reply : span_of(""));
    if (broker->notes && !(is_lasting(status) && note_reply(broker, request, status, &reader)))
        broker_stop_noting(broker);
}

void watch_listing(Broker *broker, const Node *node, int status, Span entries)
{
    if (!broker->notes)
        return;
    AUTO_BUF Buf names = {0};
    listing_names(entries, &names);
    if (!note(broker, node->sight, ASK_ENTRIES, status, buf_span(&names)))
        broker_stop_noting(broker);
}
