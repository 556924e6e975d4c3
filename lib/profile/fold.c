#include "profile/fold.h"

#include "base/memory.h"
#include "profile/code.h"

/* What an old stack becomes. */
struct folded {
    uint32_t stack;
    bool has_code;    /* a frame of code stays, and not just a label */
    bool lost_code;   /* a frame was taken out */
    bool lost_caller; /* the function into which the next frame would have been inlined was taken out */
};

static struct folded fold_stack(struct dfp_profile *p, struct dfp_folding folding, struct dfp_stack old,
                                struct folded folded)
{
    struct dfp_frame frame = p->frames.items[old.frame];
    uint32_t flags = p->functions.items[frame.function].flags;
    bool inlined = old.parent && frame.flags & DFP_FRAME_INLINED;
    bool label =
        !old.parent && (flags & (DFP_FUNCTION_SYNTHETIC | DFP_FUNCTION_KERNEL)) == DFP_FUNCTION_SYNTHETIC;

    if ((folding.inlined && inlined) ||
        (folding.system_code && !label && !dfp_is_own_code(p, frame.function))) {
        folded.lost_code = true;
        folded.lost_caller |= !inlined;
        return folded;
    }
    if (inlined && folded.lost_caller) {
        frame.flags &= ~(uint32_t)DFP_FRAME_INLINED;
        old.frame = dfp_profile_frame(p, frame);
    }
    return (struct folded){dfp_profile_stack(p, folded.stack, old.frame),
                           .has_code = folded.has_code || !label};
}

static uint32_t moved(struct dfp_profile *p, const struct folded *all, uint32_t stack)
{
    struct folded folded = all[stack];

    return folded.has_code || !folded.lost_code
               ? folded.stack
               : dfp_profile_stack(p, folded.stack, dfp_profile_synthetic_frame(p, DFP_SYSTEM_CODE_NAME));
}

static void move_transition(struct dfp_profile *p, const struct folded *all,
                            struct dfp_go_transition *transition)
{
    transition->stack = moved(p, all, transition->stack);
    transition->origin.stack = moved(p, all, transition->origin.stack);
}

void dfp_profile_fold(struct dfp_profile *p, struct dfp_folding folding)
{
    if (!folding.inlined && !folding.system_code)
        return;
    struct dfp_stack *old = p->stacks.items;
    uint32_t count = p->stacks.len;
    struct folded *all = dfp_alloc(count, sizeof *all);

    p->stacks = (__typeof__(p->stacks)){0};
    dfp_resize(&p->stacks, 1);
    dfp_row_index_free(&p->stack_index);
    for (uint32_t i = 1; i < count; i++)
        all[i] = fold_stack(p, folding, old[i], all[old[i].parent]);
    dfp_each (series, &p->series)
        dfp_each (sample, &series->samples)
            sample->stack = moved(p, all, sample->stack);
    dfp_each (wait, &p->lock_waits)
        wait->stack = moved(p, all, wait->stack);
    dfp_each (holder, &p->holders)
        holder->stack = moved(p, all, holder->stack);
    dfp_each (block, &p->blocks)
        block->sample.stack = moved(p, all, block->sample.stack);
    dfp_each (transition, &p->goroutine_transitions)
        move_transition(p, all, transition);
    dfp_each (transition, &p->processor_transitions)
        move_transition(p, all, transition);
    dfp_each (metric, &p->go_metrics)
        metric->origin.stack = moved(p, all, metric->origin.stack);
    free(all);
    free(old);
}
