/* Flat rankings of a profile's weight, whatever scope it is in. */
#pragma once

#include "analysis/calls/functions.h"
#include "analysis/scopes/locks.h"
#include "analysis/scopes/waits.h"

enum dfp_top_by { DFP_BY_FUNCTION, DFP_BY_FILE, DFP_BY_LINE, DFP_BY_LIBRARY };

struct dfp_top_options {
    enum dfp_top_by by;
    bool by_total; /* rank by total weight, not self */
    bool full_names;
    uint64_t limit;                /* 0: all */
    const char *callers, *callees; /* a function whose neighbours to list instead */
};

struct dfp_top_row {
    struct dfp_self_and_total weight;
    uint32_t function;  /* of a function or a line */
    uint32_t line;      /* of a line; 0 when unknown */
    const char *name;   /* of a file or a library; NULL for the other two */
    const char *file;   /* of a line or a file; or NULL */
    const char *binary; /* of a library, or of code with no source in a list of files; or NULL */
};

struct dfp_top {
    struct dfp_top_options options;
    DFP_ARRAY(struct dfp_top_row) rows;
    int64_t count;                      /* of the rows without the limit */
    dfp_function_rows matches;          /* for callers or callees; the rows are the neighbours of the first */
    dfp_wait_places waits;              /* otherwise, when the weight is one of waits */
    const struct dfp_contention *locks; /* likewise; or NULL */
};

/* NULL, with *err set, when no function matches. */
const struct dfp_top *dfp_top_of(struct dfp_arena *arena, const struct dfp_profile *profile,
                                 const struct dfp_top_options *options, struct dfp_error *err);
