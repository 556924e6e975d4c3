/* Merges rings, each in time order, into one stream. */
#pragma once

#include "sampler/event.h"

#define DFP_NEVER UINT64_MAX

struct dfp_feed {
    /* Delivers what is in the ring up to that time, and gives the time of what comes next, or DFP_NEVER. */
    uint64_t (*drain)(struct dfp_feed *feed, uint64_t until_ns);
};

struct dfp_turn {
    uint64_t time_ns;
    struct dfp_feed *feed;
};

struct dfp_order {
    DFP_ARRAY(struct dfp_turn) heap;
};

/* Enters a feed for the next run. It must stay valid until that has ended. */
void dfp_order_add(struct dfp_order *order, struct dfp_feed *feed);

/* Delivers everything up to `horizon_ns`, which was read from the clock before any feed was added. A record
 * that is not yet in its ring then cannot have caused one that is delivered, so no margin is needed. */
void dfp_order_run(struct dfp_order *order, uint64_t horizon_ns);
