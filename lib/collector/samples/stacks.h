/* Turns a sample's registers and stack bytes into locations, and defines each location to the encoder before
 * a row uses it. */
#pragma once

#include "collector/capture/tasks.h"

struct dfp_stacks {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;

    struct dfp_binaries *binaries;
    struct dfp_unwinder *unwinder;
    dfp_u32_array locations; /* of the sample that was unwound last, leaf first */
    uint32_t locations_sent;
};

/* Call it once the parts that it uses are set. */
void dfp_stacks_init(struct dfp_stacks *stacks);
void dfp_stacks_deinit(struct dfp_stacks *stacks);

/* The location of one address; 0 when nothing is mapped there. */
uint32_t dfp_locate(struct dfp_stacks *stacks, const struct dfp_live_process *process, uint64_t runtime_addr);
/* Unwinds a sample into stacks->locations, and sets the depth, root, leaf and flags of `row`. */
enum dfp_unwind_end dfp_unwind_sample(struct dfp_stacks *stacks, struct dfp_live_process *process,
                                      const struct dfp_event *event, struct dfp_sample_job *row);
/* These change that stack, and `row` with it. The first is for one with no kernel frames, and says whether it
 * added any; its frames are as wire/python.h describes. The second puts a frame `depth` frames from the leaf.
 */
bool dfp_add_python_frames(struct dfp_stacks *stacks, const uint8_t *frames, size_t bytes,
                           struct dfp_sample_job *row);
void dfp_insert_frame(struct dfp_stacks *stacks, uint32_t depth, struct dfp_location location,
                      struct dfp_sample_job *row);
