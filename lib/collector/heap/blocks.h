/* The blocks that one program holds, and their rows. */
#pragma once

#include "collector/hosts/hosts.h"
#include "collector/samples/samples.h"

struct dfp_heap {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_scopes *scopes;
    struct dfp_stacks *stacks;
    struct dfp_samples *samples;
    struct dfp_hosts *hosts;

    uint64_t last_serial, total_weight;
    uint64_t next_look_ns, look_pause_ns; /* at the resident sizes */
};

struct dfp_held_block {
    uint32_t slot;
    struct dfp_live_block *block;
};

struct dfp_heap_process {
    /* blocks.c */
    struct dfp_consumer *frees; /* NULL until it has told of one */
    DFP_ARRAY(struct dfp_held_block) held;
    uint64_t slots_emptied, next_scan_ns, allocated_bytes;

    /* heap.c */
    struct dfp_resident resident; /* as last written */
    uint64_t most_anonymous_bytes;
};

/* The process must have its table of frees. */
void dfp_add_block(struct dfp_heap *heap, struct dfp_live_thread *thread, const struct dfp_event *event);
/* Ends the blocks that were freed by then. */
void dfp_collect_frees(struct dfp_heap *heap, struct dfp_heap_process *own, uint64_t until_ns);
void dfp_carry_blocks(struct dfp_heap *heap, struct dfp_heap_process *own, dfp_outputs outputs);
/* Adds the ids of the threads, living or not, that allocated them. */
void dfp_list_block_threads(const struct dfp_heap_process *own, dfp_u32_array *ids);
void dfp_forget_blocks(struct dfp_heap_process *own);
