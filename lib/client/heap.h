/* Sampling allocations. A block of the sampling distance or more is always taken, and weighs its size. The
 * bytes of a thread's smaller blocks are cut into windows of that distance, and a point is drawn in each. A
 * block weighs the distance for each point in it.
 *
 * So every byte has the same chance, whatever the sizes and the rhythm of the allocations. Unlike independent
 * points, these cannot bunch, and code that fills whole windows is counted all but exactly. */
#pragma once

#include "client/blocks.h"

/* Each caller keeps one for each thread, zero at first. */
struct dfp_countdown {
    uint64_t left, further; /* to the next point; `left` is at most the distance */
    uint64_t after_point;   /* to the end of its window */
    uint64_t distance;      /* 0 while `left` only times the next look for a capture */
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
    void *site, *new_sites[2]; /* as in dfp_birthplace */
};

/* What the leading copy does for the others. It only grows, at the end. */
struct dfp_heap_entries {
    size_t size;
    /* For an allocation that did not pass. Gives its weight, or 0 if it is no sample after all. */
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
