#include "analysis/ranks/ranks.h"

#include "base/memory.h"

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

uint32_t *dfp_rank_places(const struct dfp_profile *profile, const dfp_u32_array *ranks)
{
    uint32_t *places = dfp_alloc(profile->threads.len, sizeof *places);

    for (uint32_t i = 1; i < profile->threads.len && ranks->len; i++) {
        uint32_t rank = (uint32_t)dfp_thread_rank(profile, i);
        const uint32_t *found = bsearch(&rank, ranks->items, ranks->len, sizeof rank, ascending);
        places[i] = found ? (uint32_t)(found - ranks->items) + 1 : 0;
    }
    return places;
}
