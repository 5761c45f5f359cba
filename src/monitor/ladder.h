/*
 * The snapshots that one machine can start from or leave behind. It restores the highest that
 * exists, and is saved at each further stage as it runs on.
 */
#pragma once
#include "machine/snapshot.h"
#include "monitor/plan.h"

typedef enum {
    STAGE_NONE,
    STAGE_BOOTED,  /* the kernel and the agent, which have seen no command */
    STAGE_LOADED,  /* the server has started and has had no message */
    STAGE_GREETED, /* it has had the handshake, and no call */
    STAGE_COUNT,
} Stage;

typedef struct {
    Stage origin;       /* where the machine starts */
    Stage at;           /* what the machine has reached */
    Stage top;          /* the last stage at which it is to be saved */
    Snapshot *snapshot; /* what it starts from, or NULL */

    uint64_t memory_bytes;
    char *paths[STAGE_COUNT];
    int lock_fds[STAGE_COUNT];
    Stage waited_for;
} Ladder;

/* `opening` is the gate's, and matters only if `top` is STAGE_GREETED. */
Ladder *ladder_new(const Plan *plan, Stage top, Span opening);
/* Takes NULL. */
void ladder_free(Ladder *ladder);

/*
 * Sets `snapshot` and `at`. Returns false, if `may_wait`, while another session is making the next
 * snapshot; then try again.
 */
bool ladder_choose(Ladder *ladder, bool may_wait);
/* The chosen snapshot has turned out stale or broken. */
void ladder_drop(Ladder *ladder);
/* Saves a stopped machine as the next stage. It has reached that stage even if this fails. */
int ladder_save(Ladder *ladder, int memory_fd, const Buf parts[PART_COUNT], Error *err);
/* The machine will be saved no more. If `for_good`, the next sessions need not try either. */
void ladder_give_up(Ladder *ladder, bool for_good);

const char *stage_name(Stage stage);
