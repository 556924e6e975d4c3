/* The public functions for a host's own allocators. */
#include "client/copies.h"

static DFP_THREAD_LOCAL struct dfp_countdown countdown;

void df_heap_alloc(const void *block, size_t bytes)
{
    if (dfp_gate() == DFP_GATE_CLOSED || !block || dfp_passes(&countdown, bytes))
        return;

    const struct dfp_heap_entries *heap = dfp_leader_heap();
    uint64_t drawn = heap ? heap->draw(&countdown, bytes) : 0;
    if (drawn)
        heap->record(&countdown, drawn,
                     &(struct dfp_allocation){block, bytes, DFP_HEAP_POOL, __builtin_return_address(0), {0}});
}

void df_heap_free(const void *block)
{
    const struct dfp_heap_entries *heap = dfp_gate() == DFP_GATE_CLOSED ? NULL : dfp_leader_heap();
    dfp_block sampled = heap && block ? heap->find(block, DFP_HEAP_POOL) : 0;

    if (sampled)
        heap->end(sampled);
}
