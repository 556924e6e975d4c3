/* The one pool of rings that all clients of wire version 1 share. Whoever is let in can read all of it. */
#pragma once

#include "wire/version1.h"

/* Hosts can write to the control block, so the collector goes by its own copy of what it put there. */
struct dfp_pool_v1 {
    struct dfp_v1_control *control;
    struct dfp_address address;
    uint64_t *segments[DFP_V1_SEGMENTS];
    uint32_t ring_limit, id_count;
    int ids[1 + DFP_V1_SEGMENTS]; /* the control block's first */
};

/* 0 or -errno. The capture's token and rank come from `address`. */
int dfp_pool_v1_init(struct dfp_pool_v1 *pool, struct dfp_address address);
void dfp_pool_v1_deinit(struct dfp_pool_v1 *pool);
/* Copies what today's control block says of the capture. */
void dfp_pool_v1_announce(struct dfp_pool_v1 *pool, const struct dfp_control *control);
uint64_t *dfp_pool_v1_words(const struct dfp_pool_v1 *pool, uint32_t ring);
