#include "collector/collector.h"

enum { CPU_SERIES = 0, SAMPLES_BEFORE_KERNEL_NAMES = 8 };

/* ---- Whose is it? ---- */

static bool is_on_chain(const struct dfp_live_scope *scope, const struct dfp_live_scope *deepest)
{
    while (deepest->depth > scope->depth)
        deepest = deepest->parent;
    return deepest == scope;
}

struct dfp_attribution dfp_attribute(const struct dfp_live_thread *thread)
{
    const struct dfp_live_process *process = thread->process;
    const struct dfp_attribution ambiguous = {NULL, DFP_SAMPLE_AMBIGUOUS};

    if (thread->current)
        return (struct dfp_attribution){thread->current, 0};

    bool inherits = thread->origin && thread->origin->open && (!thread->had_scope || thread->forked);
    struct dfp_live_scope *origin = inherits ? thread->origin : NULL, *deepest = origin;
    if (process->open_operations > 1 && (origin || process->claims.len))
        return ambiguous;
    dfp_each (claim, &process->claims)
        deepest = !deepest || (*claim)->depth > deepest->depth ? *claim : deepest;
    if (!deepest)
        return (struct dfp_attribution){0};

    if (process->open_operations > (deepest->operation->process == process) ||
        (origin && !is_on_chain(origin, deepest)))
        return ambiguous;
    dfp_each (claim, &process->claims)
        if (!is_on_chain(*claim, deepest))
            return ambiguous;
    return (struct dfp_attribution){deepest, DFP_SAMPLE_INHERITED};
}

/* The files of one operation also get the ambiguous samples that might be its own. */
static dfp_outputs outputs_for(struct dfp_collector *c, const struct dfp_live_thread *thread,
                               struct dfp_attribution to)
{
    dfp_outputs outputs = thread->process->outputs;

    if (to.scope) {
        dfp_scope_include(c, to.scope, outputs);
        return outputs | (to.scope->outputs & c->of_operations);
    }
    if (to.flags & DFP_SAMPLE_AMBIGUOUS && c->of_operations) {
        dfp_each (claim, &thread->process->claims)
            outputs |= (*claim)->outputs & c->of_operations;
        if (thread->origin && thread->origin->open)
            outputs |= thread->origin->outputs & c->of_operations;
    }
    return outputs;
}

dfp_outputs dfp_emit_sample(struct dfp_collector *c, struct dfp_live_thread *thread,
                            struct dfp_attribution to, const struct dfp_sample_job *row,
                            const uint32_t *locations)
{
    dfp_outputs outputs = outputs_for(c, thread, to);

    if (!outputs)
        return 0;
    struct dfp_job *job = dfp_emit(c, DFP_JOB_SAMPLE, outputs, sizeof *row + row->depth * sizeof *locations);
    struct dfp_sample_job *sample = (void *)job->payload;
    *sample = *row;
    sample->scope = to.scope ? to.scope->serial : 0;
    sample->flags |= to.flags;
    sample->thread = thread->id;
    if (row->depth)
        memcpy(sample->locations, locations, row->depth * sizeof *locations);
    if (to.scope)
        dfp_file_under(c, to.scope, job);
    thread->outputs |= outputs;
    return outputs;
}

/* ---- Its stack ---- */

static void add_kernel_frames(struct dfp_collector *c, const struct dfp_event *event)
{
    uint32_t user = c->locations.len, count = (uint32_t)event->sample.kernel_chain_len;
    struct dfp_binary *kernel = dfp_binaries_kernel(c->binaries);

    dfp_resize(&c->locations, user + count);
    memmove(c->locations.items + count, c->locations.items, user * sizeof *c->locations.items);
    for (uint32_t i = 0; i < count; i++)
        c->locations.items[i] = dfp_unwinder_intern(
            c->unwinder, (struct dfp_location){kernel, event->sample.kernel_chain[i] - (i > 0)});
}

enum dfp_unwind_end dfp_unwind_sample(struct dfp_collector *c, struct dfp_live_process *process,
                                      const struct dfp_event *event, struct dfp_sample_job *row)
{
    const struct dfp_snapshot *user = event->sample.user;
    enum dfp_unwind_end end = DFP_UNWIND_ROOT;

    c->locations.len = 0;
    /* During an exec the registers are still those of a program that is gone: all there is, is the kernel. */
    if (user && event->sample.in_kernel && !dfp_space_locate(process->space, user->registers[DFP_RIP]).binary)
        user = NULL;
    if (user)
        end = dfp_unwind(c->unwinder, process->space, user, &c->locations);
    if (end != DFP_UNWIND_ROOT && end != DFP_UNWIND_COPY_ENDED && !c->perf &&
        process->maps_read_ns < c->now_ns) {
        dfp_read_maps(c, process); /* the code may be newly loaded */
        end = dfp_unwind(c->unwinder, process->space, user, &c->locations);
    }
    if (event->sample.kernel_chain_len)
        add_kernel_frames(c, event);
    dfp_emit_locations(c);

    row->depth = c->locations.len;
    row->root = end == DFP_UNWIND_ROOT ? 0 : dfp_emit_text(c, DFP_TRUNCATED_NAME);
    row->leaf = (event->sample.in_kernel || !user) && !event->sample.kernel_chain_len
                    ? dfp_emit_text(c, DFP_KERNEL_NAME)
                    : 0;
    row->flags = event->sample.in_kernel ? DFP_SAMPLE_KERNEL : 0;
    return end;
}

void dfp_take_sample(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    uint64_t weight = event->sample.weight;
    struct dfp_sample_job row = {
        .time_ns = dfp_capture_ns(c, event->time_ns), .weight = (int64_t)weight, .series = CPU_SERIES};

    if (c->sampler == DFP_SAMPLER_NONE)
        return;
    /* The kernel takes longer to list its names than a capture of a few samples lasts. */
    struct dfp_event sample = *event;
    if (c->figures.samples < SAMPLES_BEFORE_KERNEL_NAMES)
        sample.sample.kernel_chain_len = 0;
    enum dfp_unwind_end end = dfp_unwind_sample(c, thread->process, &sample, &row);
    if (end != DFP_UNWIND_ROOT)
        c->figures.stats[end == DFP_UNWIND_COPY_ENDED ? DFP_STAT_CUT_BY_COPY : DFP_STAT_CUT_BY_CODE] +=
            weight;
    c->figures.samples += weight;
    thread->ran = true;
    dfp_each_output (slot, dfp_emit_sample(c, thread, dfp_attribute(thread), &row, c->locations.items))
        c->outputs[slot].samples += weight;
}
