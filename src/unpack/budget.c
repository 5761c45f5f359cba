#include "unpack/budget.h"

#include <errno.h>

static bool is_out_of_proportion(UnpackGrowth growth)
{
    return growth.made_bytes > UNPACK_FREE_BYTES + UNPACK_MAX_RATIO * growth.read_bytes;
}

/* Whether the current archive may stand at `growth`, and then make `more`. */
static int check(const UnpackBudget *budget, UnpackGrowth growth, uint64_t more, Error *err)
{
    /* Cut, so that no sum wraps. */
    growth.made_bytes += more > UNPACK_MAX_BYTES ? UNPACK_MAX_BYTES + 1 : more;
    UnpackGrowth all = {budget->earlier.read_bytes + growth.read_bytes,
                        budget->earlier.made_bytes + growth.made_bytes};
    if (is_out_of_proportion(growth) || is_out_of_proportion(all))
        return error_set(err, -EFBIG,
                         "it grows past the limit of %dM plus %d times its size, as a "
                         "decompression bomb does",
                         UNPACK_FREE_BYTES >> 20, UNPACK_MAX_RATIO);
    if (all.made_bytes > UNPACK_MAX_BYTES)
        return error_set(err, -EFBIG, "it grows past the limit of %lluG", UNPACK_MAX_BYTES >> 30);
    return 0;
}

void unpack_budget_next_archive(UnpackBudget *budget, uint64_t archive_bytes)
{
    budget->earlier.read_bytes += budget->current.read_bytes;
    budget->earlier.made_bytes += budget->current.made_bytes;
    budget->current = (UnpackGrowth){0};
    budget->archive_bytes = archive_bytes;
}

int unpack_budget_add_entry(UnpackBudget *budget, Error *err)
{
    if (++budget->entries > UNPACK_MAX_ENTRIES)
        return error_set(err, -EFBIG, "it passes the limit of %d entries", UNPACK_MAX_ENTRIES);
    return unpack_budget_add_bytes(budget, UNPACK_ENTRY_BYTES, err);
}

int unpack_budget_add_bytes(UnpackBudget *budget, uint64_t bytes, Error *err)
{
    int r = check(budget, budget->current, bytes, err);
    if (r < 0)
        return r;
    budget->current.made_bytes += bytes;
    if (budget->on_growth)
        budget->on_growth(budget->earlier.made_bytes + budget->current.made_bytes);
    return 0;
}

int unpack_budget_foresee(const UnpackBudget *budget, uint64_t bytes, Error *err)
{
    UnpackGrowth at_best = {budget->archive_bytes, budget->current.made_bytes};
    return check(budget, at_best, bytes, err);
}

int unpack_budget_reach(UnpackBudget *budget, uint64_t bytes, Error *err)
{
    uint64_t counted = budget->current.made_bytes;
    return bytes > counted ? unpack_budget_add_bytes(budget, bytes - counted, err) : 0;
}
