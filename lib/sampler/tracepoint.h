/* The kernel's tracepoints, as tracefs describes them. */
#pragma once

#include "sampler/event.h"

enum { DFP_TRACEPOINT_FIELDS = 3, DFP_TRACEPOINT_TEXT_BYTES = 17 };

struct dfp_tracepoint {
    uint64_t id; /* 0 when it cannot be had */
    struct {
        uint32_t offset, bytes;
    } fields[DFP_TRACEPOINT_FIELDS];
};

/* `name` is such as "sched/sched_switch". The fields keep their order, and end early with a NULL. */
struct dfp_tracepoint dfp_tracepoint_find(const char *name, const char *const fields[DFP_TRACEPOINT_FIELDS]);

/* A field of a sample. One that the sample lacks is 0, or "". */
uint64_t dfp_tracepoint_number(const struct dfp_tracepoint *point, int field, const struct dfp_event *sample);
void dfp_tracepoint_text(const struct dfp_tracepoint *point, int field, const struct dfp_event *sample,
                         char text[DFP_TRACEPOINT_TEXT_BYTES]);
