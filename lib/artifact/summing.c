#include "artifact/summing.h"

#include "base/memory.h"

enum { MOST_RECENT = 1 << 18, FILE_BYTES_PER_RECENT = 16, DEEPEST_SCOPE = 32 };

struct dfp_summed_row {
    uint32_t check; /* more bits of the hash, which spare most looks at a row that is another's */
    uint32_t index;
};

void dfp_summer_init(struct dfp_summer *summer, size_t file_bytes)
{
    *summer = (struct dfp_summer){.count = 1 << 12};
    while (summer->count < DFP_MIN(file_bytes / FILE_BYTES_PER_RECENT, MOST_RECENT))
        summer->count *= 2;
    summer->recent = dfp_alloc(summer->count, sizeof *summer->recent);
}

void dfp_summer_deinit(struct dfp_summer *summer)
{
    free(summer->recent);
}

static bool are_alike(const struct dfp_sample *a, const struct dfp_sample *b)
{
    return a->stack == b->stack && a->scope == b->scope && a->thread == b->thread && a->labels == b->labels &&
           a->flags == b->flags;
}

/* A sample before the end of a crossed operation may be ambiguous, and one after the end of an enclosing
 * scope is not that call's. Only its samples show when a thread was in a scope that it inherited. */
static bool times_matter(const struct dfp_summer *summer, const struct dfp_profile *p,
                         const struct dfp_sample *sum, uint64_t later_ns)
{
    if (!sum->scope)
        return false;
    if (sum->flags & DFP_SAMPLE_INHERITED || later_ns < sum->time_ns || sum->time_ns < summer->crossed_to_ns)
        return true;
    for (uint32_t id = sum->scope, depth = 0; id; id = p->scopes.items[id].parent) {
        const struct dfp_scope *scope = &p->scopes.items[id];
        bool ended = !(scope->flags & DFP_SCOPE_OPEN) && scope->end_ns < later_ns;
        if (++depth > DEEPEST_SCOPE || (ended && sum->time_ns <= scope->end_ns))
            return true;
    }
    return false;
}

/* Whether a sample has a like is as good as random, so the first two passes decide nothing by a branch. */
void dfp_sum_samples(struct dfp_summer *summer, const struct dfp_profile *p, struct dfp_series *series,
                     uint32_t first)
{
    struct dfp_sample *samples = series->samples.items, *added = samples + first;
    uint32_t count = series->samples.len - first, kept = first, matches = 0;
    struct dfp_summed_row *slots[DFP_SUMMED_AT_ONCE];
    uint32_t checks[DFP_SUMMED_AT_ONCE], matching[DFP_SUMMED_AT_ONCE];
    bool summed[DFP_SUMMED_AT_ONCE] = {0};

    for (uint32_t i = 0; i < count; i++) {
        uint64_t hash = dfp_hash_pair((uint64_t)added[i].scope << 32 | added[i].stack,
                                      (uint64_t)added[i].labels << 32 | added[i].thread);
        checks[i] = (uint32_t)(hash >> 32);
        slots[i] = &summer->recent[hash & (summer->count - 1)];
        __builtin_prefetch(slots[i]);
    }
    for (uint32_t i = 0; i < count; i++) {
        matching[matches] = i;
        matches += (slots[i]->check == checks[i]) & (slots[i]->index < first);
    }
    for (uint32_t i = 0; i < matches; i++)
        __builtin_prefetch(&samples[slots[matching[i]]->index].weight);
    for (uint32_t i = 0; i < matches; i++) {
        const struct dfp_sample *sample = &added[matching[i]];
        struct dfp_sample *sum = &samples[slots[matching[i]]->index];
        summed[matching[i]] = sample->weight == 1 && sum->weight > 0 && sum->weight < UINT32_MAX &&
                              are_alike(sum, sample) && !times_matter(summer, p, sum, sample->time_ns);
        sum->weight += summed[matching[i]];
    }
    for (uint32_t i = 0; i < count; i++) {
        struct dfp_summed_row ignored;
        *(summed[i] ? &ignored : slots[i]) = (struct dfp_summed_row){checks[i], kept};
        samples[kept] = added[i];
        kept += !summed[i];
    }
    series->samples.len = kept;
}
