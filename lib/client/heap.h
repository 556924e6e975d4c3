/* Sampling allocations. Each thread counts down the bytes to its next sample. The distances are exponential,
 * so every byte has the same chance, whatever the sizes and the rhythm of the allocations. */
#pragma once

#include "client/blocks.h"

/* Each caller keeps one for each thread, zero at first. */
struct dfp_countdown {
    uint64_t left;
    uint64_t
        distance; /* the mean that `left` was drawn with; 0 if it only times the next look for a capture */
    uint64_t random;
};

/* The fast path: true when this allocation is no sample. */
static inline bool dfp_passes(struct dfp_countdown *countdown, size_t bytes)
{
    if (__builtin_expect(bytes >= countdown->left, 0))
        return false;
    countdown->left -= bytes;
    return true;
}

struct dfp_allocation {
    const void *address;
    size_t bytes;
    enum dfp_heap_source source;
    void *site, *new_site; /* as in dfp_birthplace */
};

/* What the leading copy does for the others. It only grows, at the end. */
struct dfp_heap_entries {
    size_t size;
    /* For an allocation that did not pass. It winds the countdown up again, and gives how far into the block
     * that had run out, from 1, or 0 if this is no sample after all. */
    uint64_t (*draw)(struct dfp_countdown *countdown, size_t bytes);
    /* These two give 0 if the block is not recorded. */
    dfp_block (*record)(struct dfp_countdown *countdown, uint64_t drawn, const struct dfp_allocation *made);
    dfp_block (*record_remainder)(dfp_block whole, const void *address, size_t bytes);
    dfp_block (*find)(const void *address, enum dfp_heap_source source);
    void (*end)(dfp_block block);
    const _Atomic uint8_t *(*filter)(void);
    void (*tell)(enum dfp_heap_sight sight);
};

extern const struct dfp_heap_entries dfp_heap_entries DFP_HIDDEN;
