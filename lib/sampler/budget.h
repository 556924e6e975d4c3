/* How large the kernel's rings can be within so much locked memory. It is arithmetic, and asks the kernel
 * nothing. */
#pragma once

#include "sampler/cpus.h"
#include "sampler/event.h"

/* A ring of samples should hold this many, so that the collector may be late by some milliseconds. */
enum { DFP_RING_DEPTH = 16 };

struct dfp_ring_demand {
    uint32_t cpus[DFP_CPU_CLASSES];
    uint32_t stack_bytes;
    bool stack_is_fixed; /* the user chose it */
    struct {
        size_t bytes; /* a power of two; 0 for a channel with no rings on CPUs */
        bool copies_stacks;
    } channels[DFP_CHANNEL_COUNT];
};

struct dfp_ring_layout {
    size_t ring_bytes[DFP_CPU_CLASSES][DFP_CHANNEL_COUNT];
    uint32_t stack_bytes[DFP_CPU_CLASSES]; /* less than was asked for where the rings would be too shallow */
    size_t locked_bytes;
};

/* The best layout that locks at most `budget_bytes`. False when even the least does not fit. */
bool dfp_rings_fit(const struct dfp_ring_demand *demand, size_t budget_bytes, struct dfp_ring_layout *layout);
/* The least budget that costs the expected CPUs neither stack nor depth. */
size_t dfp_rings_ample_bytes(const struct dfp_ring_demand *demand);
/* The size of a ring for so many bytes. */
size_t dfp_ring_size_for(size_t bytes);
