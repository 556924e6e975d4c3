#include "analysis/ranks.h"

static int ascending(const void *a, const void *b)
{
    return DFP_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

void dfp_profile_ranks(const struct dfp_profile *profile, dfp_u32_array *ranks)
{
    uint32_t kept = 0;

    ranks->len = 0;
    dfp_each_row (process, &profile->processes)
        if (process->rank >= 0)
            dfp_push(ranks, (uint32_t)process->rank);
    dfp_sort(ranks, ascending);
    dfp_each (rank, ranks)
        if (!kept || ranks->items[kept - 1] != *rank)
            ranks->items[kept++] = *rank;
    ranks->len = kept;
}
