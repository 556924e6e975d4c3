/* Where a thread waits, and the writing of a wait. */
#pragma once

#include "collector/waits/state.h"

/* Writes a wait of the thread's present scope. `place` may be NULL. */
void dfp_emit_wait(struct dfp_waits *w, struct dfp_live_thread *thread, enum dfp_wait_state state,
                   uint64_t from_ns, uint64_t to_ns, const struct dfp_wait_place *place);

void dfp_place_set_stack(struct dfp_wait_place *place, const struct dfp_sample_job *row,
                         const uint32_t *locations);
/* For a thread in futex(2) with these registers. Its native stack must be the one that was unwound last. */
void dfp_place_set_futex(struct dfp_waits *w, const struct dfp_live_thread *thread,
                         struct dfp_wait_place *place, const uint64_t *registers);
