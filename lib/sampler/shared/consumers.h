/* A consumer is the collector's end of one ring in shared memory. A host may write anything there at any
 * time, so each word is read once, and every length is checked. */
#pragma once

#include "sampler/order.h"
#include "sampler/shared/pool.h"
#include "sampler/ticks.h"

struct dfp_consumers;

struct dfp_consumer {
    struct dfp_feed feed;
    void *owner; /* the sink's */
    struct dfp_introduction producer;

    struct dfp_consumers *set;
    struct dfp_ring *ring;
    uint64_t *words;
    struct dfp_ring_place place;
    uint64_t next_scope;
    uint64_t stretch_head, stretch_end_ns; /* where the stretch of sums in hand ends; 0 with none */
    uint64_t losses[DFP_LOSS_COUNT];       /* as last seen */
    uint32_t orders;
    struct dfp_stack_lines *lines; /* of a ring of births */
    bool introduced, damaged, closed;
};

struct dfp_consumers {
    struct dfp_pool *pool;
    struct dfp_ticks ticks;
    struct dfp_sink sink;
    struct dfp_consumer **by_ring;   /* DFP_RINGS of them; NULL where the ring is free */
    uint64_t losses[DFP_LOSS_COUNT]; /* of the rings of markers, so far */
    uint64_t lost_samples;
    char key[DFP_NAME_LIMIT + 1], value[DFP_VALUE_LIMIT + 1];
    uint8_t stack[DFP_STACK_LINES * DFP_LINE_BYTES];
};

/* Frees the rings of closed consumers, opens consumers on new rings, adds up the losses, and enters every
 * consumer for the next run. The ticks must have been read just before. */
void dfp_consumers_gather(struct dfp_consumers *consumers, struct dfp_order *order);
void dfp_consumers_init(struct dfp_consumers *consumers, struct dfp_pool *pool, struct dfp_sink sink);
void dfp_consumers_deinit(struct dfp_consumers *consumers);

/* Call it only when the producer is gone, since the ring goes to another. */
static inline void dfp_consumer_close(struct dfp_consumer *consumer)
{
    consumer->closed = true;
    consumer->owner = NULL;
}

/* The open consumer that began a scope, or NULL. */
static inline struct dfp_consumer *dfp_consumer_of(const struct dfp_consumers *consumers, uint64_t scope)
{
    return consumers->by_ring[dfp_handle_ring(scope)];
}

/* Writes to a consumer of orders. */
void dfp_consumer_order(struct dfp_consumer *consumer, uint64_t order);
