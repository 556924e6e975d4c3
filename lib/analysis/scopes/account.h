/* An account of some calls' wall-clock time: every nanosecond goes to exactly one cause. */
#pragma once

#include "analysis/scopes/waits.h"

enum dfp_time_state {
    DFP_RUNNING,
    DFP_RUNNABLE,
    DFP_BLOCKED,
    DFP_QUEUED,       /* no thread was working for the call */
    DFP_NOT_MEASURED, /* neither samples nor waits explain it */
    DFP_STATE_COUNT
};

/* As JSON spells them. */
extern const char *const dfp_state_names[DFP_STATE_COUNT];

#define DFP_QUEUED_LABEL "queued, with no thread working for it"
#define DFP_NOT_MEASURED_LABEL "not measured"

/* Running time that got no samples has no function. Text is by id. */
struct dfp_cause {
    enum dfp_time_state state;
    uint32_t
        function; /* these two are as in a site when it is running, and as in a wait place when blocked */
    uint32_t from;
    uint32_t kind, syscall;
};

/* A zeroed account is empty. After dfp_account_close, its times add up to duration_ns. */
struct dfp_account {
    int64_t calls, duration_ns;
    struct dfp_tally times;            /* by cause; dfp_cause_of_sum reads a key */
    struct dfp_tally phases;           /* own time by path */
    struct dfp_tally tags;             /* calls by key and value */
    int64_t state_ns[DFP_STATE_COUNT]; /* set on closing */
    dfp_sample_list samples; /* that stand for a whole period each; they are entered together, on closing */
    int64_t worked_ns;       /* the time in which some thread was working for a call */
    bool partial;            /* some waits are missing, so what is left need not be running time */
};

/* Adds a scope, which may be a summary, with its descendants. */
void dfp_account_add(struct dfp_account *account, const struct dfp_rollup *rollup, uint32_t scope);
/* Enters the time that no sample or wait stands for. Nothing may be added afterwards. */
void dfp_account_close(struct dfp_account *account, const struct dfp_rollup *rollup);
void dfp_account_free(struct dfp_account *account);

struct dfp_cause dfp_cause_of_sum(const struct dfp_sum *sum);
