/* Load balance: each scope's spread over a job's ranks or a process's threads, and its figures for each. */
#pragma once

#include "analysis/ranks/ranks.h"
#include "analysis/ranks/spreads.h"

/* A counter, an event or a source line, with a value for each member. */
struct dfp_member_figure {
    const char *name; /* of a line: its function's */
    const int64_t *values;
    uint32_t function, line; /* of a line; else 0 */
    const char *file;
};

typedef DFP_ARRAY(struct dfp_member_figure) dfp_member_figures;

struct dfp_balance_row {
    const char *name;
    struct dfp_spread_row spreads;
    double waiting_share; /* of its samples; NAN with none */
    /* By member, with DFP_NO_AMOUNT for one that the row does not count. */
    int64_t *time_ns, *calls, *work_ns, *waiting_ns;
    dfp_member_figures counters, events, lines; /* only when broken down */
};

struct dfp_balance {
    struct dfp_members members;
    uint32_t scope_count; /* with those that did not fit in `rows` */
    const char *caveat;   /* that ranks are missing; or NULL */
    bool broken_down;
    DFP_ARRAY(struct dfp_balance_row) rows; /* never empty; by the time that balancing would save */
};

enum dfp_balance_detail {
    DFP_BALANCE_BRIEF, /* no counters or lines, and for threads only when one is imbalanced */
    DFP_BALANCE_WHOLE,
};

/* NULL with fewer than two members. It appends the imbalances to `findings`, and uses that list's arena. */
const struct dfp_balance *dfp_balance_of(struct dfp_findings *findings, const struct dfp_rollup *rollup,
                                         enum dfp_balance_detail detail);
/* The same for one scope path, broken down. */
const struct dfp_balance *dfp_scope_balance_of(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                               uint32_t path);
