#include "collector/waits/waiter.h"

#include "collector/waits/holders.h"
#include "collector/waits/locks.h"

void dfp_place_set_stack(struct dfp_wait_place *place, const struct dfp_sample_job *row,
                         const uint32_t *locations)
{
    place->root = row->root;
    place->flags = row->flags;
    dfp_resize(&place->locations, row->depth);
    for (uint32_t i = 0; i < row->depth; i++)
        place->locations.items[i] = locations[i];
}

void dfp_place_set_futex(struct dfp_waits *w, const struct dfp_live_thread *thread,
                         struct dfp_wait_place *place, const uint64_t *registers)
{
    const dfp_u32_array *stack = &w->stacks->locations;

    place->futex = dfp_futex_of(&w->locks.code, w->stacks->unwinder, stack->items + place->kernel_depth,
                                stack->len - place->kernel_depth, registers);
    place->target_key = w->lock_key;
    if (dfp_python_is_gil(thread->process, registers[DFP_RDI])) {
        place->futex.object = DFP_FUTEX_LOCK;
        place->target = dfp_emit_text(w->emitter, "GIL");
    } else if (place->futex.object <= DFP_FUTEX_SEMAPHORE || place->futex.object == DFP_FUTEX_UNKNOWN) {
        place->target = dfp_lock_at(w, thread, place->futex)->name;
    }
}

static uint32_t labels_of(struct dfp_waits *w, const struct dfp_waiter *waiter, enum dfp_wait_state state,
                          const struct dfp_wait_place *place, uint32_t labels)
{
    if (state != DFP_BLOCKED)
        return dfp_emit_label(w->emitter, 0, w->preempted_key, waiter->successor);
    if (place) {
        labels = dfp_emit_label(w->emitter, labels, w->kind_key, place->kind);
        labels = dfp_emit_label(w->emitter, labels, w->syscall_key, place->syscall);
        labels = dfp_emit_label(w->emitter, labels, w->object_key, w->objects[place->futex.object]);
        labels = dfp_emit_label(w->emitter, labels, place->target_key, place->target);
    }
    return dfp_emit_label(w->emitter, labels, w->waker_key, waiter->waker);
}

static void emit_row(struct dfp_waits *w, struct dfp_live_thread *thread, enum dfp_wait_state state,
                     uint64_t from_ns, uint64_t to_ns, const struct dfp_wait_place *place, uint32_t holder)
{
    struct dfp_attribution to = dfp_attribute(thread);
    struct dfp_sample_job row = {.series = state == DFP_BLOCKED ? w->blocked_series : w->runnable_series,
                                 .labels = labels_of(w, thread->waiter, state, place, holder),
                                 .leaf = w->no_stack};
    const uint32_t *locations = NULL;

    if (place && place->locations.len) {
        row.leaf = 0;
        row.root = place->root;
        row.flags = place->flags;
        row.depth = place->locations.len;
        locations = place->locations.items;
    }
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

/* A wait for a lock gets a row for each holder. */
void dfp_emit_wait(struct dfp_waits *w, struct dfp_live_thread *thread, enum dfp_wait_state state,
                   uint64_t from_ns, uint64_t to_ns, const struct dfp_wait_place *place)
{
    struct dfp_lock *lock = thread->waiter->lock;

    if (lock && state == DFP_BLOCKED && place && place->futex.address == thread->waiter->futex.address) {
        dfp_lock_catch_up(w, lock, to_ns);
        dfp_each (held, &lock->stretches) {
            if (held->to_ns <= from_ns || held->from_ns >= to_ns)
                continue;
            if (held->from_ns > from_ns)
                emit_row(w, thread, state, from_ns, held->from_ns, place, 0);
            uint64_t start_ns = DFP_MAX(from_ns, held->from_ns);
            from_ns = DFP_MIN(held->to_ns, to_ns);
            emit_row(w, thread, state, start_ns, from_ns, place, held->labels);
        }
    }
    if (from_ns < to_ns)
        emit_row(w, thread, state, from_ns, to_ns, place, place ? place->holder : 0);
}
