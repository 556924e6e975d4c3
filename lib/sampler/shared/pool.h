/* The collector's end of the shared memory: it makes the control block and the mailbox, and adopts the
 * segments that hosts make. It gives every ring its number, which is part of its scopes' handles. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/map.h"
#include "sampler/shared/pool_v1.h"

/* A ring that a host may claim. */
struct dfp_ring_slot {
    struct dfp_ring *ring;
    uint64_t *words;
    uint32_t number;
    uint64_t unused_serial; /* above those of all its scopes so far */
    bool is_v1;
    struct dfp_consumer *consumer; /* while it has one, its segment stays */
};

struct dfp_adopted_segment {
    int id;
    pid_t creator;
    struct dfp_segment *memory;
    uint32_t ring_count;
    struct dfp_ring_slot slots[];
};

struct dfp_pool {
    struct dfp_control *control;
    struct dfp_mailbox *mailbox;
    struct dfp_pool_v1 v1;
    int allowed_filters;

    /* The draining thread's alone, and brought up to date by dfp_pool_refresh. */
    DFP_ARRAY(struct dfp_ring_slot *) slots;
    uint64_t next_release_ns;

    /* Rings of version 1 are numbered from 0 up, by their places, and the others from the top down. */
    pthread_mutex_t lock; /* covers the rest */
    DFP_ARRAY(struct dfp_adopted_segment *) segments;
    DFP_ARRAY(struct dfp_ring_slot *) v1_slots;
    DFP_ARRAY(uint64_t) unused_handles; /* of the numbers that were given out and are free again */
    uint32_t lowest_number;
    uint64_t origin_ns;
    bool changed;
    struct dfp_map creators; /* when each process last made a segment, in ms; only where exits are seen */
};

int dfp_pool_init(struct dfp_pool *pool, struct dfp_error *err);
void dfp_pool_deinit(struct dfp_pool *pool);

/* 0 or -errno. Any thread may call it. */
int dfp_pool_adopt(struct dfp_pool *pool, int id);
/* For a process that has ended: about when it last made a segment, never too early; 0 if it has made none. */
uint64_t dfp_pool_forget_creator(struct dfp_pool *pool, pid_t pid);
/* Lists the rings that were adopted before this call, and lets go of segments whose process has left. */
void dfp_pool_refresh(struct dfp_pool *pool);

/* Lets one other user map what its version needs. Only root has reason to, and root keeps its own access. */
int dfp_pool_admit(const struct dfp_pool *pool, uid_t user, uint64_t version);
/* How many processes have joined, and have not left or run another program. */
uint32_t dfp_pool_users(const struct dfp_pool *pool);
