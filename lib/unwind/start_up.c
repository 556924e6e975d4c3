#include "unwind/start_up.h"

#include "base/map.h"

#include <string.h>

static struct dfp_start_up *entry_for(struct dfp_start_ups *known, uint64_t program, uint32_t location)
{
    return &known->entries[dfp_hash_pair(program, location) % DFP_START_UP_ENTRIES];
}

void dfp_start_up_learn(struct dfp_start_ups *known, uint64_t program, const uint32_t *locations,
                        uint32_t count)
{
    struct dfp_start_up *entry = entry_for(known, program, *locations);

    *entry = (struct dfp_start_up){.program = program};
    memcpy(entry->locations, locations, count * sizeof *locations);
}

bool dfp_start_up_complete(struct dfp_start_ups *known, uint64_t program, dfp_u32_array *locations)
{
    const struct dfp_start_up *entry = entry_for(known, program, *dfp_last(locations));

    if (entry->program != program || entry->locations[0] != *dfp_last(locations))
        return false;
    for (int i = 1; i < DFP_START_UP_FRAMES && entry->locations[i]; i++)
        dfp_push(locations, entry->locations[i]);
    return true;
}
