/* Room for the samples of one of the kernel's rings while the main thread is late. A record is known by its
 * position, the count of bytes that the kernel had written before it. Neither side ever waits for the other:
 *
 * - Each side copies the record at `data_tail`, and then moves `data_tail` past it by compare-and-swap.
 * - The relay publishes its copy here first. So when the main thread finds that `data_tail` has passed a
 * record which it has not taken itself, that record is here.
 * - The kernel writes over a record only once `data_tail` has passed it. So the main thread's own copy is
 * good if `data_tail` has not moved after it. A copy of the relay's can be torn only if the main thread has
 * taken that record, and it then skips the copy by its position. */
#pragma once

#include "sampler/perf_abi.h"

#include <stdbool.h>

enum { DFP_LARGEST_RECORD_BYTES = UINT16_MAX + 1 };

struct dfp_spill {
    struct perf_event_mmap_page *page; /* of a ring of samples with call chains, registers and stacks */
    size_t ring_bytes;
    uint8_t *data;
    size_t bytes;
    _Atomic uint64_t head, tail; /* the relay writes the head, and the main thread the tail */
    bool is_shared;              /* the relay may be at work */
};

/* NULL when there is no memory for it. */
struct dfp_spill *dfp_spill_open(struct perf_event_mmap_page *page, size_t ring_bytes, size_t bytes);
void dfp_spill_close(struct dfp_spill *spill);

/* For the relay: moves all that fits, if the kernel's ring holds at least so much. */
void dfp_spill_fill(struct dfp_spill *spill, size_t least_bytes);

/* The rest is for the main thread. It says beforehand when the relay may be at work. */
void dfp_spill_share(struct dfp_spill *spill, bool shared);
/* False when the record at a position can be read in the kernel's ring, as if there were no relay. */
bool dfp_spill_is_needed(struct dfp_spill *spill, uint64_t position);
/* The record at a position, without the unused part of its stack. It is either in the
 * spill, where it lasts until a later position is asked for, or in `room`. *ring_bytes is its size in the
 * kernel's ring. */
const struct perf_event_header *dfp_spill_record(struct dfp_spill *spill, uint64_t position,
                                                 uint64_t room[DFP_LARGEST_RECORD_BYTES / sizeof(uint64_t)],
                                                 size_t *ring_bytes);
/* Gives a record's room back to the kernel, unless the relay has. */
void dfp_spill_release(struct dfp_spill *spill, uint64_t position, size_t ring_bytes);
