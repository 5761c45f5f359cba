#include "policy/homes.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/places.h"

static const char *const FLAGS[PLACE_COUNT] = {
    [PLACE_CONFIG] = "config-home",
    [PLACE_STATE] = "state-home",
    [PLACE_CACHE] = "cache-home",
};

int homes_apply(const Arguments *arguments, Error *err)
{
    for (Place place = 0; place < PLACE_COUNT; place++) {
        const char *folder = arguments_value(arguments, FLAGS[place]);
        if (folder && folder[0] != '/')
            return error_usage(err, -EINVAL, "--%s takes an absolute path", FLAGS[place]);
        if (folder && setenv(place_variable(place), folder, 1) < 0)
            return error_sys(err, -errno, "cannot apply --%s", FLAGS[place]);
    }
    return 0;
}

int homes_add_options(StrList *options, Error *err)
{
    AUTO_FREE char *home = NULL;
    int r = place_home(&home, err);
    for (Place place = 0; r == 0 && place < PLACE_COUNT; place++) {
        AUTO_FREE char *ours = NULL;
        r = place_path(place, "", &ours, err);
        if (r < 0)
            break;
        AUTO_FREE char *folder = path_parent(ours);
        AUTO_FREE char *usual = path_join(home, place_in_home(place));
        if (strcmp(folder, usual) != 0) {
            strlist_take(options, xasprintf("--%s", FLAGS[place]));
            strlist_add(options, folder);
        }
    }
    return r;
}
