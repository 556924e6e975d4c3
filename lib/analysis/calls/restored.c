#include "analysis/calls/restored.h"

#include "base/memory.h"

bool *dfp_restored_calls(const struct dfp_calls *calls, const struct dfp_profile *p)
{
    bool *restored = dfp_alloc(calls->tree.calls.len, sizeof *restored);
    bool *seen = dfp_alloc(calls->tree.calls.len, sizeof *seen);

    for (uint32_t i = 1; i < p->stacks.len; i++) {
        uint32_t call = calls->of_stack[i];
        restored[call] = (restored[call] || !seen[call]) &&
                         p->frames.items[p->stacks.items[i].frame].flags & DFP_FRAME_RESTORED;
        seen[call] = true;
    }
    free(seen);
    return restored;
}

void dfp_rename_restored_frames(struct dfp_profile *p)
{
    dfp_each_row (frame, &p->frames) {
        if (!(frame->flags & DFP_FRAME_RESTORED))
            continue;
        struct dfp_function function = p->functions.items[frame->function];
        char *name = dfp_format("%s [" DFP_RESTORED_REMARK "]", dfp_text(p, function.name));
        function.name = dfp_profile_text(p, name);
        frame->function = dfp_profile_function(p, function);
        free(name);
    }
    dfp_profile_finish(p);
}
