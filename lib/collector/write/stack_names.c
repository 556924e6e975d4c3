#include "collector/write/stack_names.h"

#include <string.h>

static const struct dfp_named_location *named(struct dfp_stack_names *names, uint32_t id)
{
    struct dfp_named_location *entry = &names->locations.items[id - 1];

    if (!entry->frame_count) {
        entry->first_frame = names->frames.len;
        dfp_namer_frames(names->namer, entry->location, &names->frames);
        entry->frame_count = names->frames.len - entry->first_frame;
    }
    return entry;
}

uint32_t dfp_location_frame(struct dfp_stack_names *names, uint32_t location)
{
    const struct dfp_named_location *entry = location ? named(names, location) : NULL;
    return entry ? names->frames.items[entry->first_frame + entry->frame_count - 1] : 0;
}

uint32_t dfp_locations_stack(struct dfp_stack_names *names, uint32_t base, const uint32_t *locations,
                             uint32_t depth)
{
    uint32_t shared = 0;

    while (base == names->last_base && shared < depth && shared < names->last.len &&
           names->last.items[shared].location == locations[depth - 1 - shared])
        shared++;
    names->last_base = base;
    names->last.len = shared;

    uint32_t stack = shared ? names->last.items[shared - 1].stack : base;
    for (uint32_t left = depth - shared; left--;) {
        const struct dfp_named_location *entry = named(names, locations[left]);
        for (uint32_t i = 0; i < entry->frame_count; i++)
            stack = dfp_profile_stack(names->tables, stack, names->frames.items[entry->first_frame + i]);
        dfp_push(&names->last, (struct dfp_stack_step){locations[left], stack});
    }
    return stack;
}

void dfp_stack_names_forget(struct dfp_stack_names *names)
{
    struct dfp_row_index *index = &names->tables->stack_index;

    names->tables->stacks.len = 1;
    names->last.len = 0;
    /* The map keeps its size, so that memory does not rise and fall. */
    memset(index->map.entries, 0, index->map.cap * sizeof *index->map.entries);
    index->map.len = index->rows = 0;
}

void dfp_stack_names_deinit(struct dfp_stack_names *names)
{
    dfp_namer_close(names->namer);
    dfp_array_free(&names->locations);
    dfp_array_free(&names->frames);
    dfp_array_free(&names->last);
}
