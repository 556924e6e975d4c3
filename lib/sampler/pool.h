/* The collector's end of the shared memory: it makes the segments, and lets others in. */
#pragma once

#include "base/error.h"
#include "wire/shared.h"

/* Hosts can write to the control block, so the collector goes by its own copy of what it put there. */
struct dfp_pool {
    struct dfp_shared shared;
    struct dfp_address address;
    uint64_t pid_namespace;
    uint32_t ring_limit, id_count;
    int ids[1 + DFP_SEGMENTS]; /* the control block's first */
};

int dfp_pool_create(struct dfp_pool *pool, struct dfp_error *err);
/* Lets one other user attach. Only root has reason to, and root keeps its own access. */
int dfp_pool_admit(const struct dfp_pool *pool, uid_t user);
/* How many processes have the control block mapped, beside the collector. */
uint32_t dfp_pool_users(const struct dfp_pool *pool);
