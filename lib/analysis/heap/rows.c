#include "analysis/heap/rows.h"

static void sum_variances(struct dfp_heap_rows *heap, const struct dfp_rollup *s,
                          const struct dfp_calls *calls)
{
    const struct dfp_profile *p = s->profile;
    enum dfp_weight_id weight = dfp_heap_weight_of(p, s->weight);

    dfp_each_block_of (block, p, weight)
        dfp_tally_at(&heap->self_units, dfp_sample_row(s, &block->sample),
                     calls->of_stack[block->sample.stack])
            ->amount += dfp_variance_units(p, block);
    dfp_each (leaf, &heap->self_units.sums)
        for (uint64_t call = leaf->b; call; call = calls->tree.calls.items[call].parent)
            dfp_tally_at(&heap->total_units, leaf->a, call)->amount += leaf->amount;
}

struct dfp_heap_rows dfp_heap_rows_of(struct dfp_arena *arena, const struct dfp_rollup *s,
                                      const struct dfp_calls *calls)
{
    const struct dfp_profile *p = s->profile;

    if (!dfp_has_heap(p))
        return (struct dfp_heap_rows){0};
    struct dfp_heap_rows heap = {.profile = p,
                                 .own = dfp_arena_alloc(arena, s->rows.len, sizeof *heap.own),
                                 .inclusive = dfp_arena_alloc(arena, s->rows.len, sizeof *heap.inclusive)};

    dfp_each (block, &p->blocks)
        dfp_heap_use_add(&heap.own[dfp_sample_row(s, &block->sample)], p, block);
    for (uint32_t i = s->rows.len; i--;) {
        dfp_heap_use_merge(&heap.inclusive[i], &heap.own[i]);
        if (i)
            dfp_heap_use_merge(&heap.inclusive[s->rows.items[i].parent], &heap.inclusive[i]);
    }
    if (calls && dfp_weighs_heap(p))
        sum_variances(&heap, s, calls);
    return heap;
}

void dfp_heap_rows_deinit(struct dfp_heap_rows *heap)
{
    dfp_tally_free(&heap->self_units);
    dfp_tally_free(&heap->total_units);
}

void dfp_set_row_heap(struct dfp_row_figures *figures, const struct dfp_heap_rows *heap, uint32_t row,
                      uint32_t call)
{
    const struct dfp_profile *p = heap->profile;

    if (!p)
        return;
    if (figures->kind == DFP_ROW_FUNCTION) {
        figures->self_margin = dfp_margin_of_units(p, dfp_tally_get(&heap->self_units, row, call));
        figures->inclusive_margin = dfp_margin_of_units(p, dfp_tally_get(&heap->total_units, row, call));
        return;
    }
    figures->heap = figures->kind == DFP_ROW_OWN ? &heap->own[row] : &heap->inclusive[row];
    figures->self_margin = dfp_heap_use_margin(p, &heap->own[row]);
    figures->inclusive_margin = dfp_heap_use_margin(p, figures->heap);
}
