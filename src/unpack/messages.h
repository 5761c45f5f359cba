/*
 * Between unpack_archives() and fourwalls-unpack. After the setup they take turns on FD_FIRST_OWN:
 * each order gets any number of UNPACK_PROGRESS, and then UNPACK_DONE or UNPACK_FAILED.
 */
#pragma once

enum {
    UNPACK_SETUP = 1, /* on FD_MONITOR: the u32 mode, and the folder */

    UNPACK_ITEM,   /* whether there is a digest, that, `into` and `strip`; the file is attached */
    UNPACK_FINISH, /* after the last item */

    UNPACK_PROGRESS, /* the u64 bytes so far */
    UNPACK_DONE,
    UNPACK_FAILED, /* the u32 errno, the u32 number of the item at fault (from 1, or 0), an Error */
};

enum {
    UNPACK_MAX_MESSAGE_BYTES = 16 * 1024
};
