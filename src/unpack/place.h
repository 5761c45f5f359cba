/* What one entry of an archive does to the tree. */
#pragma once
#include "unpack/source.h"
#include "unpack/walk.h"

/* Refuses `entry`, or puts it in place of whatever has its name. A folder keeps what it holds. */
int unpack_place(const UnpackSite *site, UnpackSource *source, const UnpackEntry *entry,
                 unsigned strip, Error *err);
