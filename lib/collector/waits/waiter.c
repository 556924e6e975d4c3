#include "collector/waits/waiter.h"

void dfp_place_set_stack(struct dfp_wait_place *place, const struct dfp_sample_job *row,
                         const uint32_t *locations)
{
    place->root = row->root;
    place->flags = row->flags;
    dfp_resize(&place->locations, row->depth);
    for (uint32_t i = 0; i < row->depth; i++)
        place->locations.items[i] = locations[i];
}

static void add_label(struct dfp_sample_job *row, uint32_t key, uint32_t value)
{
    size_t at = 0;

    while (row->labels[at].key)
        at++;
    row->labels[at].key = value ? key : 0;
    row->labels[at].value = value;
}

void dfp_emit_wait(struct dfp_waits *w, struct dfp_live_thread *thread, enum dfp_wait_state state,
                   uint64_t from_ns, uint64_t to_ns, const struct dfp_wait_place *place)
{
    struct dfp_attribution to = dfp_attribute(thread);
    struct dfp_sample_job row = {.series = state == DFP_BLOCKED ? w->blocked_series : w->runnable_series,
                                 .leaf = w->no_stack};
    const uint32_t *locations = NULL;

    if (place && place->locations.len) {
        row.leaf = 0;
        row.root = place->root;
        row.flags = place->flags;
        row.depth = place->locations.len;
        locations = place->locations.items;
    }
    if (place && state == DFP_BLOCKED) {
        add_label(&row, w->kind_key, place->kind);
        add_label(&row, w->syscall_key, place->syscall);
    }
    if (state == DFP_BLOCKED)
        add_label(&row, w->waker_key, thread->waiter->waker);
    else
        add_label(&row, w->preempted_key, thread->waiter->successor);
    /* A scope that only claims the thread has no part in what came before it. */
    if (to.flags & DFP_SAMPLE_INHERITED && to.scope->start_ns > from_ns) {
        row.time_ns = from_ns;
        from_ns = DFP_MIN(to.scope->start_ns, to_ns);
        row.weight = (int64_t)(from_ns - row.time_ns);
        dfp_emit_sample(w->samples, thread, (struct dfp_attribution){0}, &row, locations);
    }
    row.time_ns = from_ns;
    row.weight = (int64_t)(to_ns - from_ns);
    if (row.weight)
        dfp_emit_sample(w->samples, thread, to, &row, locations);
}
