/* The events that can be counted, by their names in perf. */
#pragma once

#include "sampler/event.h"

enum dfp_counter_source { DFP_FROM_OWN_EVENT, DFP_FROM_SWITCHES, DFP_FROM_MIGRATIONS };

struct dfp_counter_kind {
    const char *name, *unit;
    enum dfp_counter_source source;
    uint32_t type;
    uint64_t config, period; /* one record stands for `period` events */
};

extern const struct dfp_counter_kind dfp_counter_kinds[DFP_COUNTER_LIMIT];

/* Turns names with commas between them into a bit for each kind; false when one is unknown. */
bool dfp_parse_counters(const char *list, uint32_t *kinds);
