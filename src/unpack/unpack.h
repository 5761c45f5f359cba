/*
 * Untrusted archives: tar, plain or compressed, and zip. fourwalls-unpack reads them in a jail
 * whose root holds the one folder that they go to.
 *
 * A whole archive is refused for one entry that has "..", an absolute name, a link that leads out,
 * a way through a link, a device or the like, and for growing past a limit. Nothing gets a set-id
 * bit or another owner, and everything stays readable and removable by us.
 */
#pragma once
#include <stdint.h>

#include "base/error.h"

typedef enum {
    UNPACK_CHECK, /* writes nothing; refuses what UNPACK_FILES would of each item by itself */
    UNPACK_FILES, /* modes become 0644 or 0755; a link must stay within the item's own folder */
    /*
     * An OCI layer, over what the folder holds, with its whiteouts. The folder is a root: a link
     * may be absolute and means that root, and what is in /dev is left out. Each call first lists
     * the folder, so give all layers to one.
     */
    UNPACK_LAYER,
} UnpackMode;

typedef struct {
    const char *file;  /* on the host */
    const char *label; /* in messages */
    /* Optional, checked before all else: "sha256:HEX", or one or more of SRI's "sha512-BASE64". */
    const char *digest;
    const char *into; /* optional: a relative folder, made if it is missing */
    unsigned strip;   /* leading names to drop, as the "package/" of npm's archives */
} UnpackItem;

/*
 * Unpacks the items in order into `folder`, which exists and has no links in its path (NULL for
 * UNPACK_CHECK). Blocks, and shows progress if it takes long. After a failure the folder holds some
 * of them, and is fit only for removal. A digest that differs gives -EKEYREJECTED, a forbidden
 * entry -EPERM, a limit -EFBIG, and a damaged archive -EBADMSG.
 */
int unpack_archives(UnpackMode mode, const UnpackItem *items, size_t count, const char *folder,
                    Error *err);
