#include "collector/samples/stacks.h"

#include "collector/samples/interpreted.h"

/* A program can make up new code without end, and the names of all of it are kept. */
enum { LOCATIONS_BEFORE_NO_MORE_PYTHON = 2 << 20 };

void dfp_stacks_init(struct dfp_stacks *s)
{
    s->binaries = dfp_binaries_open(&s->capture->settings.symbols);
    dfp_binaries_set_origin(s->binaries, &s->capture->origin_ns);
    s->unwinder = dfp_unwinder_open(s->binaries);
}

void dfp_stacks_deinit(struct dfp_stacks *s)
{
    dfp_array_free(&s->locations);
    dfp_unwinder_close(s->unwinder);
    dfp_binaries_close(s->binaries);
}

static void emit_new_locations(struct dfp_stacks *s)
{
    for (; s->locations_sent < dfp_unwinder_locations(s->unwinder); s->locations_sent++)
        dfp_emit_value(s->emitter, DFP_JOB_LOCATION, 0,
                       dfp_unwinder_location(s->unwinder, s->locations_sent + 1));
}

uint32_t dfp_locate(struct dfp_stacks *s, const struct dfp_live_process *process, uint64_t runtime_addr)
{
    struct dfp_location site = dfp_space_locate(process->space, runtime_addr);
    uint32_t location = site.binary ? dfp_unwinder_intern(s->unwinder, site) : 0;

    emit_new_locations(s);
    return location;
}

static void add_kernel_frames(struct dfp_stacks *s, const struct dfp_event *event)
{
    uint32_t user = s->locations.len, count = (uint32_t)event->sample.kernel_chain_len;
    struct dfp_binary *kernel = dfp_binaries_kernel(s->binaries);

    dfp_resize(&s->locations, user + count);
    memmove(s->locations.items + count, s->locations.items, user * sizeof *s->locations.items);
    for (uint32_t i = 0; i < count; i++)
        s->locations.items[i] = dfp_unwinder_intern(
            s->unwinder,
            (struct dfp_location){kernel, event->sample.kernel_chain[i] - (i > 0), DFP_KIND_NATIVE});
}

enum dfp_unwind_end dfp_unwind_sample(struct dfp_stacks *s, struct dfp_live_process *process,
                                      const struct dfp_event *event, struct dfp_sample_job *row)
{
    const struct dfp_snapshot *user = event->sample.user;
    enum dfp_unwind_end end = DFP_UNWIND_ROOT;

    s->locations.len = 0;
    /* During an exec the registers are still those of a program that is gone: all there is, is the kernel. */
    if (user && event->sample.in_kernel && !dfp_space_locate(process->space, user->registers[DFP_RIP]).binary)
        user = NULL;
    if (user)
        end = dfp_unwind(s->unwinder, process->space, user, &s->locations);
    if (end != DFP_UNWIND_ROOT && end != DFP_UNWIND_COPY_ENDED && !s->capture->perf &&
        process->maps_read_ns < s->capture->now_ns) {
        dfp_read_maps(s->tasks, process); /* the code may be newly loaded */
        end = dfp_unwind(s->unwinder, process->space, user, &s->locations);
    }
    dfp_space_note_sample(process->space, event->time_ns);
    if (event->sample.kernel_chain_len)
        add_kernel_frames(s, event);
    emit_new_locations(s);

    row->depth = s->locations.len;
    row->root = end == DFP_UNWIND_ROOT ? 0 : dfp_emit_text(s->emitter, DFP_TRUNCATED_NAME);
    row->leaf = (event->sample.in_kernel || !user) && !event->sample.kernel_chain_len
                    ? dfp_emit_text(s->emitter, DFP_KERNEL_NAME)
                    : 0;
    row->flags = event->sample.in_kernel ? DFP_SAMPLE_KERNEL : 0;
    return end;
}

bool dfp_add_python_frames(struct dfp_stacks *s, const uint8_t *frames, size_t bytes,
                           struct dfp_sample_job *row)
{
    struct dfp_interleaving stack = {s->binaries, s->unwinder, &s->locations,
                                     dfp_unwinder_stack_pointers(s->unwinder), !row->root};

    if (s->locations_sent > LOCATIONS_BEFORE_NO_MORE_PYTHON) {
        dfp_warn(s->emitter, "the capture has met 2 million distinct lines and addresses, so later samples "
                             "have no Python frames");
        return false;
    }
    bool added = dfp_interleave_python(&stack, frames, bytes);
    emit_new_locations(s);
    row->depth = s->locations.len;
    row->root = stack.is_whole ? 0 : dfp_emit_text(s->emitter, DFP_TRUNCATED_NAME);
    return added;
}

void dfp_insert_frame(struct dfp_stacks *s, uint32_t depth, struct dfp_location location,
                      struct dfp_sample_job *row)
{
    uint32_t outer = s->locations.len - depth;

    dfp_push(&s->locations, 0);
    memmove(s->locations.items + depth + 1, s->locations.items + depth, outer * sizeof *s->locations.items);
    s->locations.items[depth] = dfp_unwinder_intern(s->unwinder, location);
    emit_new_locations(s);
    row->depth = s->locations.len;
}
