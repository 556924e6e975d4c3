/* Sampled blocks, from their births to their ends, and the resident size of each process. */
#pragma once

#include "collector/heap/blocks.h"

/* Decides whether the capture samples the heap, before the hosts are told. `targets` are those attached to.
 */
int dfp_heap_choose(struct dfp_heap *heap, const dfp_u32_array *targets, struct dfp_error *err);

/* The rest do nothing in a capture that does not. */
void dfp_heap_adopt_frees(struct dfp_heap *heap, struct dfp_live_process *process,
                          struct dfp_consumer *frees);
void dfp_heap_take_birth(struct dfp_heap *heap, struct dfp_live_thread *thread,
                         const struct dfp_event *event);
/* Before its scopes are closed. */
void dfp_heap_end_program(struct dfp_heap *heap, struct dfp_live_process *process);

/* After each round, and when that is next due by the clock. */
void dfp_heap_poll(struct dfp_heap *heap);
uint64_t dfp_heap_due_ns(const struct dfp_heap *heap);
/* Between rounds, before files are flushed. */
void dfp_heap_flush(struct dfp_heap *heap, enum dfp_flush kind);
/* For files that begin now: writes what their processes hold. */
void dfp_heap_carry(struct dfp_heap *heap, dfp_outputs outputs);
