/* The heap: from sampled blocks to the weights "allocated", "live" and "peak". This is the one place that
 * says which blocks count towards each. */
#pragma once

#include "profile/series.h"

static inline bool dfp_has_heap(const struct dfp_profile *profile)
{
    return profile->capture.heap_sample_bytes;
}

/* A block that was not freed is still live at the end even if its process has exited by then. */
static inline bool dfp_block_is_live(const struct dfp_block *block)
{
    return block->fate == DFP_FATE_LIVE || block->fate == DFP_FATE_EXITED;
}

/* A block that lasted to the end of the profile or of its process is held at that last moment too. */
static inline uint64_t dfp_block_gone_ns(const struct dfp_block *block)
{
    return block->end_ns + dfp_block_is_live(block);
}

static inline bool dfp_block_held_at(const struct dfp_block *block, uint64_t time_ns)
{
    return block->sample.time_ns <= time_ns && time_ns < dfp_block_gone_ns(block);
}

/* Whether a block counts towards DFP_WEIGHT_ALLOCATED, _LIVE or _PEAK. */
bool dfp_block_counts(const struct dfp_profile *profile, const struct dfp_block *block,
                      enum dfp_weight_id weight);

/* For a step of the heap's history. */
static inline uint64_t dfp_step_ns(const struct dfp_keyed *step)
{
    return step->key >> 1;
}

/* The change in the bytes held. */
static inline int64_t dfp_step_bytes(const struct dfp_profile *profile, const struct dfp_keyed *step)
{
    return (step->key & 1 ? 1 : -1) * profile->blocks.items[step->id].sample.weight;
}

/* For the reader of a file: applies block_ends, and gives every other block the fate of its process. A
 * process is still running if its end is 0, or is not before `flushed_ns`, the end that the file states for
 * itself. */
void dfp_heap_settle(struct dfp_profile *profile, uint64_t flushed_ns);
/* Gives each block that has no scope, but a path here, a summary of no calls on that path. `paths` is by
 * block, or NULL for the paths in the blocks' labels. */
void dfp_heap_restore_scopes(struct dfp_profile *profile, const uint32_t *paths);
/* Adds the three series, or fills them again after the blocks have changed. */
void dfp_heap_derive(struct dfp_profile *profile);
/* Takes them out, and frees nothing: the caller owns the samples. */
void dfp_heap_remove_series(struct dfp_profile *profile);
