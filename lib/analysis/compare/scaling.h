/* How time changes with the number of ranks, of threads, or a figure given with --meta. */
#pragma once

#include "analysis/compare/runs.h"
#include "base/arena.h"

/* Both are relative to the curve's first point, which need not be the axis's. */
struct dfp_gain {
    double speedup, efficiency;
};

struct dfp_scaling_point {
    double x, time_ns; /* the median of the runs at this x */
    uint32_t runs;
    double ideal_speedup;
    struct dfp_gain strong; /* one problem is shared out, so the time should fall as x grows */
    struct dfp_gain weak;   /* the problem grows with x, so the time should stay */
};

struct dfp_scaling_curve {
    const char *scope; /* NULL for the wall time */
    DFP_ARRAY(struct dfp_scaling_point) points;
};

struct dfp_scaling_axis {
    const char *name;
    bool custom; /* a --meta key */
    DFP_ARRAY(struct dfp_scaling_curve) curves;
    dfp_text_array notes; /* sentences about scopes that some of the runs lack */
};

struct dfp_scaling_charts {
    DFP_ARRAY(struct dfp_scaling_axis) axes; /* those on which the runs have at least two values */
    dfp_text_array left_out;                 /* a sentence for each run that is not whole */
};

struct dfp_scaling_charts dfp_scaling_of(struct dfp_arena *arena, const struct dfp_runs *set);
