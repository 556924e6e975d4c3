/* The sampled blocks that this process still holds. Nothing here takes a lock, and all of it is safe in a
 * signal handler. */
#pragma once

#include "client/member.h"
#include "wire/heap.h"

/* A sampled block's key and slot; 0 for none. It means nothing in a child, or in a later capture. */
typedef uint64_t dfp_block;

/* A filter counts the sampled blocks at each of its places, so that most frees look no further. Neighbours in
 * memory are neighbours here, to spare the cache. */
enum { DFP_FILTER_BYTES = 1 << 18 };

static inline uint32_t dfp_filter_place(uintptr_t address)
{
    return (uint32_t)address >> 4 & (DFP_FILTER_BYTES - 1);
}

/* For a process that joins, leaves or has forked. The second is false when a thread is stuck in the midst. */
void dfp_blocks_start(void);
bool dfp_blocks_stop(void);
void dfp_blocks_forked(void);
/* Tells this capture and all later ones. */
void dfp_blocks_tell(enum dfp_heap_sight sight);

/* The mean distance between samples; 0 while none are wanted. */
extern _Atomic uint64_t dfp_heap_distance DFP_HIDDEN;

/* Keeps the capture's memory mapped, and gives a number that is new for each capture and each fork. It gives
 * 0 when the heap is not sampled, and is to be paired with dfp_blocks_leave either way. */
uint64_t dfp_blocks_enter(void);
void dfp_blocks_leave(void);
/* How many times this thread has entered and not left. */
uint32_t dfp_blocks_depth(void);

/* These two need dfp_blocks_enter. The first gives 0 when there is no room, and the second says how many
 * tenths of it are taken. */
dfp_block dfp_block_add(const void *address, enum dfp_heap_source source);
unsigned dfp_blocks_tenths(void);
uint32_t dfp_block_slot(dfp_block block);

dfp_block dfp_block_find(const void *address, enum dfp_heap_source source);
bool dfp_block_is_held(dfp_block block);
/* Does nothing if it has ended already. */
void dfp_block_end(dfp_block block);
/* Ends any other block at its address, whose free was not seen. */
void dfp_block_end_rivals(dfp_block block);
/* That of DFP_HEAP_MALLOC. Once there has been a block it is not NULL, and stays for good. */
const _Atomic uint8_t *dfp_blocks_filter(void);
