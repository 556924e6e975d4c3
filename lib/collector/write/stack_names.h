/* Turns the unwinder's locations into the frames and stacks of a profile. Each location is named once, when a
 * stack first uses it, except that generated code is named for each sample. */
#pragma once

#include "symbols/namer.h"

struct dfp_frame_run {
    uint32_t first, count; /* in `frames` */
};

struct dfp_named_location {
    struct dfp_location location;
    struct dfp_frame_run frames; /* none until it is named */
    uint64_t function_start, call_target;
    bool has_called; /* the target is read only then, since most locations are leaves */
};

struct dfp_stack_step {
    uint32_t location, stack;
    uint32_t jit_frame; /* 0 for other code */
};

struct dfp_stack_names {
    struct dfp_profile *tables;
    struct dfp_namer *namer;
    DFP_ARRAY(struct dfp_named_location) locations; /* by id, less one */
    dfp_u32_array frames;
    DFP_ARRAY(struct dfp_frame_run) tail_calls;
    struct dfp_map tail_call_ids; /* by caller and the callee's function, from 1 */

    /* The last stack, root first. The next most often shares its outer part. */
    uint64_t last_time_ns;
    uint32_t last_base;
    DFP_ARRAY(struct dfp_stack_step) last;
};

/* The innermost frame; 0 for location 0. */
uint32_t dfp_location_frame(struct dfp_stack_names *names, uint32_t location);
/* Continues the stack `base` with locations that are given leaf first. */
uint32_t dfp_locations_stack(struct dfp_stack_names *names, uint32_t base, const uint32_t *locations,
                             uint32_t depth, uint64_t time_ns);
/* Empties the table of stacks. */
void dfp_stack_names_forget(struct dfp_stack_names *names);
void dfp_stack_names_deinit(struct dfp_stack_names *names);
