/* What `dfprof record` does about probes before it starts anything. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "symbols/options.h"

#include <stdbool.h>

struct dfp_probe_request {
    const char *operations, *phases, *tags; /* an item on each line; NULL for none */
    int mechanism;                          /* an enum dfp_mechanism */
    const char *program;       /* the file to be launched; NULL when attaching, or if there is none */
    const dfp_u32_array *pids; /* to attach to; empty when launching */
    struct dfp_symbol_options symbols;
};

/* What the launched program needs for its probes. */
struct dfp_probe_needs {
    bool gate;         /* it waits at the gate, through libdfprof-audit.so */
    bool stop_at_exec; /* it is static, so we wait there for it */
    bool trap_library;
};

struct dfp_probe_preparation {
    struct dfp_probe_needs needs;
    dfp_text_array warnings;
    const char *pair; /* with no probes asked for: static probes that could be an operation, or NULL */
};

/* Refuses what cannot be measured. The results are in the arena. */
int dfp_prepare_probes(struct dfp_arena *arena, const struct dfp_probe_request *request,
                       struct dfp_probe_preparation *preparation, struct dfp_error *err);
