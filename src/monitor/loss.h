/* Telling the user that a machine took what looks like the server's data with it. */
#pragma once
#include "base/strlist.h"
#include "wire/files.h"

/*
 * Words the notice for `paths`, which are absolute and normal but the guest's word, and adds the
 * folders that it advises to `keep`. `files` shows which paths belong to the read-only tree.
 * No folder is advised that holds one of them which programs run or obey unasked.
 */
void loss_explain(const StrList *paths, const FilesSetup *files, StrList *keep, Error *ret_notice);
