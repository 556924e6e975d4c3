/* The heap by row of the ranked tree. */
#pragma once

#include "analysis/calls/calls.h"
#include "analysis/scopes/scopes.h"

/* It is zeroed when the heap was not sampled. */
struct dfp_heap_rows {
    const struct dfp_profile *profile;
    struct dfp_heap_use *own, *inclusive;     /* by row, in the arena */
    struct dfp_tally self_units, total_units; /* the variance of the profile's weight, by row and call */
};

/* `calls` may be NULL if no function's row will be asked for. */
struct dfp_heap_rows dfp_heap_rows_of(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                      const struct dfp_calls *calls);
void dfp_heap_rows_deinit(struct dfp_heap_rows *heap);
/* Sets the heap and the margins of a scope's row, of its "(own)" row, or of one of its calls. */
void dfp_set_row_heap(struct dfp_row_figures *figures, const struct dfp_heap_rows *heap, uint32_t row,
                      uint32_t call);
