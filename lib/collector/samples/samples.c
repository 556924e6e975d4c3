#include "collector/samples/samples.h"

enum { CPU_SERIES = 0, SAMPLES_BEFORE_KERNEL_NAMES = 8 };

/* The files of one operation also get the ambiguous samples that might be its own. */
dfp_outputs dfp_outputs_for(struct dfp_samples *s, const struct dfp_live_thread *thread,
                            struct dfp_attribution to)
{
    dfp_outputs outputs = thread->process->outputs;

    if (to.scope) {
        dfp_scope_include(s->scopes, to.scope, outputs);
        return outputs | (to.scope->outputs & s->capture->of_operations);
    }
    if (to.flags & DFP_SAMPLE_AMBIGUOUS && s->capture->of_operations) {
        dfp_each (claim, &thread->process->claims)
            outputs |= (*claim)->outputs & s->capture->of_operations;
        if (thread->origin && thread->origin->open)
            outputs |= thread->origin->outputs & s->capture->of_operations;
    }
    return outputs;
}

dfp_outputs dfp_emit_sample(struct dfp_samples *s, struct dfp_live_thread *thread, struct dfp_attribution to,
                            const struct dfp_sample_job *row, const uint32_t *locations)
{
    dfp_outputs outputs = dfp_outputs_for(s, thread, to);

    if (!outputs)
        return 0;
    struct dfp_job *job =
        dfp_emit(s->emitter, DFP_JOB_SAMPLE, outputs, sizeof *row + row->depth * sizeof *locations);
    struct dfp_sample_job *sample = (void *)job->payload;
    *sample = *row;
    sample->scope = to.scope ? to.scope->serial : 0;
    sample->flags |= to.flags;
    sample->thread = thread->id;
    if (row->depth)
        memcpy(sample->locations, locations, row->depth * sizeof *locations);
    if (to.scope)
        dfp_file_under(s->scopes, to.scope, job);
    thread->outputs |= outputs;
    return outputs;
}

void dfp_take_sample(struct dfp_samples *s, struct dfp_live_thread *thread, struct dfp_event *event)
{
    uint64_t weight = event->sample.weight;
    struct dfp_sample_job row = {.time_ns = dfp_capture_ns(s->capture, event->time_ns),
                                 .weight = (int64_t)weight,
                                 .series = CPU_SERIES};

    /* The kernel takes longer to list its names than a capture of a few samples lasts. */
    if (s->capture->figures.samples < SAMPLES_BEFORE_KERNEL_NAMES)
        event->sample.kernel_chain_len = 0;
    enum dfp_unwind_end end = dfp_unwind_sample(s->stacks, thread->process, event, &row);
    if (end != DFP_UNWIND_ROOT)
        s->capture->figures
            .stats[end == DFP_UNWIND_COPY_ENDED ? DFP_STAT_CUT_BY_COPY : DFP_STAT_CUT_BY_CODE] += weight;
    if (event->sample.frames)
        dfp_add_python_frames(s->stacks, event->sample.frames, event->sample.frames_bytes, &row);
    s->capture->figures.samples += weight;
    thread->ran = true;
    dfp_each_output (slot,
                     dfp_emit_sample(s, thread, dfp_attribute(thread), &row, s->stacks->locations.items))
        s->by_output[slot] += weight;
}

void dfp_emit_count(struct dfp_samples *s, struct dfp_live_thread *thread, uint32_t series, int64_t amount,
                    const struct dfp_event *event)
{
    uint64_t address = event->type == DFP_EVENT_SAMPLE ? event->sample.user_address : 0;
    struct dfp_sample_job row = {
        .time_ns = dfp_capture_ns(s->capture, event->time_ns), .weight = amount, .series = series};
    uint32_t location = dfp_locate(s->stacks, thread->process, address);

    row.depth = location != 0;
    row.root = dfp_emit_text(s->emitter, location ? DFP_TRUNCATED_NAME : DFP_NO_STACK_NAME);
    dfp_emit_sample(s, thread, dfp_attribute(thread), &row, &location);
}
