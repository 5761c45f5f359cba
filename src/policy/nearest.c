#include "policy/nearest.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    COMPARED_BYTES = 32
};

/* Insertions, deletions, changes and swaps of neighbours; letter case does not count. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_size = strnlen(a, COMPARED_BYTES);
    size_t b_size = strnlen(b, COMPARED_BYTES);
    size_t cost[COMPARED_BYTES + 1][COMPARED_BYTES + 1] = {0};
    for (size_t i = 0; i <= COMPARED_BYTES; i++)
        cost[i][0] = cost[0][i] = i;
    for (size_t i = 1; i <= a_size; i++) {
        for (size_t j = 1; j <= b_size; j++) {
            size_t change = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            size_t gap = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            cost[i][j] = MIN(gap, cost[i - 1][j - 1] + change);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_size][b_size];
}

void nearest_offer(Nearest *nearest, const char *name)
{
    size_t distance = edit_distance(nearest->typed, name);
    /* "mem" and "environment" are nearer to what was meant than their lengths suggest. */
    size_t shared = MIN(strlen(nearest->typed), strlen(name));
    if (distance > 1 && shared >= 3 && strncmp(nearest->typed, name, shared) == 0)
        distance = 1;
    if (!nearest->name || distance < nearest->distance) {
        nearest->name = name;
        nearest->distance = distance;
    }
}

bool nearest_is_close(const Nearest *nearest)
{
    return nearest->name && 2 * nearest->distance <= strnlen(nearest->typed, COMPARED_BYTES);
}
