#include "analysis/ranks/thinning.h"

#include "base/memory.h"
#include "profile/totals.h"

struct dfp_thinning dfp_thinning_of(const struct dfp_rollup *s, uint32_t most)
{
    if (s->cpu->samples.len <= most)
        return (struct dfp_thinning){.series = s->cpu};
    int64_t sum = s->cpu == s->weight ? s->rows.items[0].inclusive : dfp_series_totals(s->cpu).total;
    uint64_t total = (uint64_t)DFP_MAX(sum, 0);

    return (struct dfp_thinning){.series = s->cpu, .total = total, .stride = total / most + 1};
}

const struct dfp_sample *dfp_next_pick(struct dfp_thinning *t, int64_t *weight)
{
    const struct dfp_sample *samples = t->series->samples.items;

    if (t->index == t->series->samples.len || t->from + t->stride > t->total)
        return NULL;
    *weight = t->stride ? 1 : samples[t->index].weight;
    if (!t->stride)
        return &samples[t->index++];
    /* Threads take turns, so a fixed step could see only one of them. */
    uint64_t wanted = t->from + dfp_hash_pair(t->from, 0) % t->stride;
    t->from += t->stride;
    if (t->total == t->series->samples.len) /* each weighs 1 */
        return &samples[wanted];
    while (t->passed + (uint64_t)DFP_MAX(samples[t->index].weight, 0) <= wanted) {
        t->passed += (uint64_t)DFP_MAX(samples[t->index].weight, 0);
        t->index++;
    }
    return &samples[t->index];
}
