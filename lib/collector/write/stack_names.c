#include "collector/write/stack_names.h"

#include <string.h>

static const struct dfp_named_location *named(struct dfp_stack_names *names, uint32_t id)
{
    struct dfp_named_location *entry = &names->locations.items[id - 1];

    if (!entry->frames.count && entry->location.kind != DFP_KIND_JIT) {
        entry->frames.first = names->frames.len;
        dfp_namer_frames(names->namer, entry->location, &names->frames);
        entry->frames.count = names->frames.len - entry->frames.first;
        entry->function_start = dfp_namer_function_start(names->namer, entry->location);
    }
    return entry;
}

static uint32_t jit_frame(struct dfp_stack_names *names, uint32_t id, uint64_t time_ns)
{
    struct dfp_location location = names->locations.items[id - 1].location;
    return location.kind == DFP_KIND_JIT ? dfp_namer_jit_frame(names->namer, location, time_ns) : 0;
}

uint32_t dfp_location_frame(struct dfp_stack_names *names, uint32_t location)
{
    if (!location)
        return 0;
    struct dfp_frame_run run = named(names, location)->frames;
    return run.count ? names->frames.items[run.first + run.count - 1]
                     : jit_frame(names, location, names->last_time_ns);
}

static struct dfp_frame_run tail_calls(struct dfp_stack_names *names, uint32_t caller_id,
                                       const struct dfp_named_location *callee)
{
    struct dfp_named_location *caller = &names->locations.items[caller_id - 1];

    if (!caller->has_called)
        caller->call_target = dfp_namer_call_target(names->namer, caller->location);
    caller->has_called = true;
    if (!caller->call_target || !callee->function_start ||
        (caller->call_target == callee->function_start && caller->location.binary == callee->location.binary))
        return (struct dfp_frame_run){0};
    uint32_t *id =
        dfp_map_slot(&names->tail_call_ids, (uint64_t)callee->location.binary->id << 32 | caller_id,
                     callee->function_start);
    if (!*id) {
        uint32_t first = names->frames.len;
        dfp_namer_tail_calls(names->namer, caller->location, callee->location, &names->frames);
        *id = 1 + dfp_push(&names->tail_calls, (struct dfp_frame_run){first, names->frames.len - first});
    }
    return names->tail_calls.items[*id - 1];
}

static uint32_t extend(struct dfp_stack_names *names, uint32_t stack, struct dfp_frame_run run)
{
    for (uint32_t i = 0; i < run.count; i++)
        stack = dfp_profile_stack(names->tables, stack, names->frames.items[run.first + i]);
    return stack;
}

uint32_t dfp_locations_stack(struct dfp_stack_names *names, uint32_t base, const uint32_t *locations,
                             uint32_t depth, uint64_t time_ns)
{
    uint32_t shared = 0;

    for (; base == names->last_base && shared < depth && shared < names->last.len; shared++) {
        const struct dfp_stack_step *step = &names->last.items[shared];
        if (step->location != locations[depth - 1 - shared] ||
            (step->jit_frame && step->jit_frame != jit_frame(names, step->location, time_ns)))
            break;
    }
    names->last_base = base;
    names->last_time_ns = time_ns;
    names->last.len = shared;

    uint32_t stack = shared ? names->last.items[shared - 1].stack : base;
    for (uint32_t left = depth - shared; left--;) {
        const struct dfp_named_location *entry = named(names, locations[left]);
        uint32_t generated = jit_frame(names, locations[left], time_ns);
        if (names->last.len)
            stack = extend(names, stack, tail_calls(names, dfp_last(&names->last)->location, entry));
        stack = generated ? dfp_profile_stack(names->tables, stack, generated)
                          : extend(names, stack, entry->frames);
        dfp_push(&names->last, (struct dfp_stack_step){locations[left], stack, generated});
    }
    return stack;
}

void dfp_stack_names_forget(struct dfp_stack_names *names)
{
    names->tables->stacks.len = 1;
    names->last.len = 0;
    dfp_row_index_free(&names->tables->stack_index);
}

void dfp_stack_names_deinit(struct dfp_stack_names *names)
{
    dfp_namer_close(names->namer);
    dfp_array_free(&names->locations);
    dfp_array_free(&names->frames);
    dfp_array_free(&names->tail_calls);
    dfp_map_free(&names->tail_call_ids);
    dfp_array_free(&names->last);
}
