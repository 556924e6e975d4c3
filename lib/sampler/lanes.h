/* A lane is the collector's end of one ring in shared memory. A host may write anything there at any time, so
 * each word is read once, and every length is checked. */
#pragma once

#include "sampler/order.h"
#include "sampler/pool.h"
#include "sampler/ticks.h"

struct dfp_lanes;

struct dfp_lane {
    struct dfp_feed feed;
    void *owner; /* the sink's */
    struct dfp_introduction producer;

    struct dfp_lanes *set;
    struct dfp_ring *ring;
    uint64_t *words;
    struct dfp_ring_place place;
    uint64_t next_scope;
    uint64_t tallies[DFP_TALLY_COUNT]; /* as last seen */
    uint32_t index, orders;
    bool greeted, damaged, closed;
};

struct dfp_lanes {
    struct dfp_pool *pool;
    struct dfp_ticks ticks;
    struct dfp_sink sink;
    DFP_ARRAY(struct dfp_lane *) by_ring; /* NULL where the ring is free */
    uint64_t tallies[DFP_TALLY_COUNT];    /* of the rings of markers, so far */
    uint64_t lost_samples;
    char key[DFP_NAME_LIMIT + 1], value[DFP_VALUE_LIMIT + 1];
};

/* Frees the rings of closed lanes, opens lanes on new rings, adds up the tallies, and enters every lane for
 * the next run. The ticks must have been read just before. */
void dfp_lanes_gather(struct dfp_lanes *lanes, struct dfp_order *order);
void dfp_lanes_deinit(struct dfp_lanes *lanes);

/* Call it only when the producer is gone, since the ring goes to another. */
static inline void dfp_lane_close(struct dfp_lane *lane)
{
    lane->closed = true;
    lane->owner = NULL;
}

/* The open lane that began a scope, or NULL. */
static inline struct dfp_lane *dfp_lane_of(const struct dfp_lanes *lanes, uint64_t scope)
{
    return dfp_handle_ring(scope) < lanes->by_ring.len ? lanes->by_ring.items[dfp_handle_ring(scope)] : NULL;
}

/* Writes to a lane of orders. */
void dfp_lane_order(struct dfp_lane *lane, uint64_t order);
