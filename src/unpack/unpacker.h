/* The work of fourwalls-unpack: a run of archives into one folder. After a failure, only free it.
 */
#pragma once
#include "unpack/unpack.h"

typedef struct Unpacker Unpacker;

/*
 * Borrows `root_fd`. With -1 it decides the same and writes nothing. `on_growth` is optional. The
 * umask must be 0.
 */
int unpacker_new(UnpackMode mode, int root_fd, void (*on_growth)(uint64_t made_bytes),
                 Unpacker **ret_unpacker, Error *err);
/* Fits AUTO(). */
void unpacker_free(Unpacker **unpacker);
/* `bytes` stand for the item's file. */
int unpacker_add(Unpacker *unpacker, const UnpackItem *item, Span bytes, Error *err);
/* Judges every link once more, now that nothing can change it, and only then writes them. */
int unpacker_finish(Unpacker *unpacker, Error *err);
/* The item that a failure belongs to, from 1, or 0 for none. */
uint32_t unpacker_culprit(const Unpacker *unpacker);
