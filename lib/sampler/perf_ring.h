/* One of the kernel's rings, decoded into events. The protocol is that of perf_event_open(2):
 *
 * - `data_head` and `data_tail` count bytes and only grow. The kernel writes the head, and we write the tail.
 * - The bytes from the tail to the head are whole records, and the kernel leaves them alone. Our acquire load
 * of the head pairs with the kernel's write barrier before it moves the head, so the records are there to
 * read.
 * - Our release store of the tail pairs with the kernel's load of it, and gives the space back. It comes only
 *   after the sink has returned, because an event points into the ring.
 * - Records are multiples of 8 bytes, so a record may wrap around the end but none of its words does.
 * - A full ring drops new records. The next that fits is preceded by PERF_RECORD_LOST, with their number.
 * - One CPU writes a ring at a time, so the records are in time order. */
#pragma once

#include "base/map.h"
#include "sampler/order.h"
#include "sampler/spill.h"

/* What every channel asks for. The decoder also knows CALLCHAIN, RAW, and REGS_USER with STACK_USER. */
#define DFP_PERF_BASIC_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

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
    uint64_t fields, registers; /* its events' sample_type and sample_regs_user */
    int fd, cpu;                /* the CPU is -1 for a thread's ring */
    pid_t tid;                  /* of a thread's ring */
    struct perf_event_mmap_page *page;
    size_t bytes;
    struct dfp_spill *spill; /* NULL until a relay shares the reading */
    uint32_t stack_bytes;    /* the most that its events may copy */
    int64_t clock_offset_ns; /* the kernel stamps records outside any time namespace, and we may be in one */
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
