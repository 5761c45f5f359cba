#include "policy/lock_options.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/config.h"
#include "policy/trail.h"

int apply_lock(Draft *draft, const char *value, Error *err)
{
    free(MOVE_PTR(draft->given_lock));
    int r = draft_path(draft, value, &draft->given_lock, err);
    if (r < 0)
        return r;
    AUTO_TRAIL Trail trail = trail_follow(draft->given_lock);
    AUTO_FREE char *folder = path_parent(trail.real);
    struct stat st;
    if (stat(folder, &st) < 0 || !S_ISDIR(st.st_mode)) {
        error_record(err, -ENOENT, "there is no folder %s", folder);
        return error_fix(err, -ENOENT, "Correct the path, or create the folder first.");
    }
    if (stat(trail.real, &st) == 0 && !S_ISREG(st.st_mode)) {
        error_record(err, -EINVAL, "%s is not an ordinary file", trail.real);
        return error_fix(err, -EINVAL, "Name a file, such as server.lock.json. It need not exist.");
    }
    free(MOVE_VALUE(draft->policy->lock, xstrdup(trail.real)));
    return 0;
}

int apply_min_release_age(Draft *draft, const char *value, Error *err)
{
    draft->policy->release_age_given = true;
    return config_parse_age(value, &draft->policy->min_release_age_ms, err);
}
