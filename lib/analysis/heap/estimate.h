/* Sums of sampled blocks, and how far sampling may have put them off.
 *
 * A block is sampled with the chance size / weight. If blocks were sampled independently, each would add
 * weight × (weight - size) to the variance, which is 0 for a block too large to be missed. The client spreads
 * its samples more evenly than that. A margin is two such standard errors, so the truth is within it at least
 * 19 times in 20. */
#pragma once

#include "analysis/figures.h"
#include "profile/heap.h"

/* A zeroed one is empty. */
struct dfp_estimate {
    int64_t bytes;
    double variance;
    double allocations; /* how many the samples stand for */
    int64_t samples;
};

static inline double dfp_block_variance(const struct dfp_block *block)
{
    double weight = (double)block->sample.weight;
    return weight * fmax(weight - (double)block->size, 0);
}

static inline double dfp_block_allocations(const struct dfp_block *block)
{
    return block->size ? fmax((double)block->sample.weight / (double)block->size, 1) : 1;
}

static inline void dfp_estimate_add(struct dfp_estimate *sum, struct dfp_estimate part)
{
    sum->bytes += part.bytes;
    sum->variance += part.variance;
    sum->allocations += part.allocations;
    sum->samples += part.samples;
}

static inline struct dfp_estimate dfp_block_estimate(const struct dfp_block *block)
{
    return (struct dfp_estimate){block->sample.weight, dfp_block_variance(block),
                                 dfp_block_allocations(block), 1};
}

static inline int64_t dfp_margin_of(struct dfp_estimate estimate)
{
    return dfp_whole(2 * sqrt(estimate.variance));
}

/* Whether an amount rests on so few samples, about four or fewer, that it could be next to nothing. */
static inline bool dfp_is_rough(int64_t bytes, int64_t margin)
{
    return bytes > 0 && (double)margin >= 0.95 * (double)bytes;
}

/* Whether a finding may rest on it, which takes 16 samples or blocks that are too large to be missed. */
static inline bool dfp_is_telling(struct dfp_estimate estimate)
{
    return estimate.bytes > 0 && dfp_margin_of(estimate) <= estimate.bytes / 2;
}

#define DFP_ROUGH_MARK "rough"

/* "±9 %", or DFP_ROUGH_MARK. */
struct dfp_short_text dfp_margin_text(int64_t bytes, int64_t margin);
/* "128 MB ±9 %", "roughly 512 KB", or "64.0 MB" when the margin rounds to nothing. */
struct dfp_short_text dfp_bytes_text(int64_t bytes, int64_t margin);

static inline struct dfp_short_text dfp_estimate_text(struct dfp_estimate estimate)
{
    return dfp_bytes_text(estimate.bytes, dfp_margin_of(estimate));
}

/* Which of the heap's three weights a series is; DFP_WEIGHT_COUNT for NULL and for any other. */
enum dfp_weight_id dfp_heap_weight_of(const struct dfp_profile *profile, const struct dfp_series *series);

static inline bool dfp_weighs_heap(const struct dfp_profile *profile)
{
    return profile->series.len && dfp_weight_series(profile)->flags & DFP_SERIES_HEAP;
}

/* Walks the blocks that count towards a weight, in the order of its series' samples. */
#define dfp_each_block_of(block, profile, weight)                                                            \
    dfp_each (block, &(profile)->blocks)                                                                     \
        if (dfp_block_counts(profile, block, weight))

/* A new array with the index of each sample's block; NULL unless the series is one of the heap's. */
uint32_t *dfp_blocks_of_samples(const struct dfp_profile *profile, const struct dfp_series *series);

/* The variance of the profile's weight, in whole units that add up as weights do. This gives each stack's
 * own, or NULL unless the weight is one of the heap's. */
int64_t *dfp_stack_variances(const struct dfp_profile *profile);
int64_t dfp_variance_units(const struct dfp_profile *profile, const struct dfp_block *block);
/* The margin of a sum of those units; DFP_UNMEASURED unless the weight is one of the heap's. */
int64_t dfp_margin_of_units(const struct dfp_profile *profile, int64_t units);
