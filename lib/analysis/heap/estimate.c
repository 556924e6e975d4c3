#include "analysis/heap/estimate.h"

#include "base/memory.h"

/* A unit of variance is the square of this part of the sampling distance. One block's units are capped, far
 * above what a collector writes, so that no sum of them overflows. */
enum { UNIT_PARTS = 256, MOST_UNITS = 1 << 30 };

struct dfp_short_text dfp_margin_text(int64_t bytes, int64_t margin)
{
    struct dfp_short_text out = {DFP_ROUGH_MARK};

    if (!dfp_is_rough(bytes, margin))
        snprintf(out.text, sizeof out.text, "±%.0f %%", 100 * dfp_share(margin, bytes));
    return out;
}

struct dfp_short_text dfp_bytes_text(int64_t bytes, int64_t margin)
{
    struct dfp_short_text size = dfp_size_text((uint64_t)DFP_MAX(bytes, 0)), out;

    if (dfp_share(margin, bytes) < 0.005)
        return size;
    if (dfp_is_rough(bytes, margin))
        snprintf(out.text, sizeof out.text, "roughly %.20s", size.text);
    else
        snprintf(out.text, sizeof out.text, "%.20s %.10s", size.text, dfp_margin_text(bytes, margin).text);
    return out;
}

enum dfp_weight_id dfp_heap_weight_of(const struct dfp_profile *p, const struct dfp_series *series)
{
    for (enum dfp_weight_id id = DFP_WEIGHT_ALLOCATED; id <= DFP_WEIGHT_PEAK; id++)
        if (series && series->flags & DFP_SERIES_HEAP && series == dfp_series_of(p, id))
            return id;
    return DFP_WEIGHT_COUNT;
}

uint32_t *dfp_blocks_of_samples(const struct dfp_profile *p, const struct dfp_series *series)
{
    enum dfp_weight_id weight = dfp_heap_weight_of(p, series);

    if (weight == DFP_WEIGHT_COUNT)
        return NULL;
    uint32_t *blocks = dfp_alloc(series->samples.len, sizeof *blocks), len = 0;
    dfp_each_block_of (block, p, weight)
        blocks[len++] = (uint32_t)(block - p->blocks.items);
    return blocks;
}

static double unit_bytes(const struct dfp_profile *p)
{
    return (double)p->capture.heap_sample_bytes / UNIT_PARTS;
}

int64_t dfp_variance_units(const struct dfp_profile *p, const struct dfp_block *block)
{
    return dfp_whole(fmin(dfp_block_variance(block) / (unit_bytes(p) * unit_bytes(p)), MOST_UNITS));
}

int64_t *dfp_stack_variances(const struct dfp_profile *p)
{
    if (!dfp_weighs_heap(p))
        return NULL;
    enum dfp_weight_id weight = dfp_heap_weight_of(p, dfp_weight_series(p));
    int64_t *units = dfp_alloc(p->stacks.len, sizeof *units);

    dfp_each_block_of (block, p, weight)
        units[block->sample.stack] += dfp_variance_units(p, block);
    return units;
}

int64_t dfp_margin_of_units(const struct dfp_profile *p, int64_t units)
{
    return dfp_measured_if(dfp_weighs_heap(p), dfp_whole(2 * sqrt((double)units) * unit_bytes(p)));
}
