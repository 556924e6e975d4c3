/* One of the kernel's rings, decoded into events. */
#pragma once

#include "base/map.h"
#include "sampler/order.h"

#include <linux/perf_event.h>

/* What every channel asks for. The decoder also knows CALLCHAIN, RAW, and REGS_USER with STACK_USER. */
#define DFP_PERF_BASIC_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
/* The general registers and RIP, by the bits of <asm/perf_regs.h>. */
#define DFP_PERF_REGISTERS UINT64_C(0xff01ff)

/* A thread that is made while events are being opened may both inherit them and get its own. Each thread that
 * events were opened on heads a family, and a thread counts only the first family that it is seen with. */
struct dfp_perf_families {
    struct dfp_map by_event_id,
        by_thread;          /* the tid of the head; both are empty when there can be no doubles */
    struct dfp_map doubled; /* heads that were seen with another family */
};

struct dfp_perf_ring {
    struct dfp_feed feed;
    struct dfp_sink sink;
    struct dfp_perf_families *families;
    enum dfp_channel channel;
    uint64_t fields;
    int fd, cpu; /* the CPU is -1 for a thread's ring */
    struct perf_event_mmap_page *page;
    size_t bytes;
    uint64_t tail, last_ns;
    uint64_t lost;    /* as its records have told */
    uint64_t full_ns; /* when it was found full, if no record has come since */
    bool gap_told;    /* ahead of the kernel's own record of it */
    bool filled;      /* it was found too full for a small record */
    bool retired;
};

/* Maps the ring of `fd`, for a ring whose other fields are set; 0 or -errno. */
int dfp_perf_ring_map(struct dfp_perf_ring *ring);
/* The kernel tells of a gap only with the ring's next record, which may never come. This tells of it now. */
void dfp_perf_ring_tell_gap(struct dfp_perf_ring *ring);
/* Also closes the descriptor. */
void dfp_perf_ring_close(struct dfp_perf_ring *ring);
