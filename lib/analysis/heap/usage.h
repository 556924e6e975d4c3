/* The heap's three weights side by side: for a whole profile, and for any grouping of its blocks. */
#pragma once

#include "analysis/heap/estimate.h"

struct dfp_heap_use {
    struct dfp_estimate allocated, live, peak;
};

void dfp_heap_use_add(struct dfp_heap_use *use, const struct dfp_profile *profile,
                      const struct dfp_block *block);
void dfp_heap_use_merge(struct dfp_heap_use *sum, const struct dfp_heap_use *part);
/* The margin of the one that is the profile's weight; DFP_UNMEASURED for another weight, and for NULL. */
int64_t dfp_heap_use_margin(const struct dfp_profile *profile, const struct dfp_heap_use *use);

/* The heap and the resident size of all processes at one time. */
struct dfp_memory_point {
    int64_t time_ns;
    int64_t heap_bytes;
    int64_t resident_bytes, file_bytes; /* DFP_UNMEASURED while no process has been read */
    /* Resident, and neither heap nor backed by a file. It is DFP_UNMEASURED too when a filter keeps only some
     * of the blocks. */
    int64_t other_bytes;
};

struct dfp_heap_totals {
    struct dfp_heap_use use;
    struct dfp_estimate exited;  /* the part of `live` that processes held when they exited */
    struct dfp_estimate unknown; /* blocks that may or may not have been freed, and are not in `live` */
    int64_t peak_ns;
    struct dfp_memory_point most_resident; /* when the resident size was first read at its highest */
};

/* NULL when the heap was not sampled. */
const struct dfp_heap_totals *dfp_heap_totals_of(struct dfp_arena *arena, const struct dfp_profile *profile);

typedef DFP_ARRAY(struct dfp_memory_point) dfp_memory_points;

/* One point for each of `count` equal steps of time: the moment in it at which the heap was highest, so that
 * no peak is lost. */
dfp_memory_points dfp_memory_over_time(struct dfp_arena *arena, const struct dfp_profile *profile,
                                       uint32_t count);
