/* Keeps the triggers of each process in step with what it has mapped.
 *
 * A trigger is opened on one process, and its threads and forks inherit it until they exec. The kernel ends
 * them all when the descriptors are closed, so a trigger is shared, and closed when no process is left that
 * has it. */
#pragma once

#include "collector/capture/tasks.h"
#include "collector/probes/choice.h"
#include "probes/semaphore.h"
#include "probes/triggers.h"

struct dfp_armed_site {
    struct dfp_probe_site *site;
    uint64_t runtime_addr;
    uint64_t since_ns; /* every hit from then on is recorded, and every later fork has it */
    bool traps;
    uint32_t references;
    dfp_u32_array descriptors;
    uint64_t lost_told;
};

struct dfp_raised_semaphore {
    struct dfp_semaphore semaphore;
    uint64_t since_ns;
};

/* It lasts until the process execs or ends. */
struct dfp_probed_process {
    DFP_ARRAY(struct dfp_armed_site *) armed;
    DFP_ARRAY(struct dfp_raised_semaphore) raised;
    dfp_spec_set specs, by_returns; /* as in struct dfp_site_choice */
    bool is_stale;                  /* its sites are to be chosen again */
    bool takes_traps;               /* it has our handler for SIGTRAP */
    bool may_be_swapped;            /* it forked, or was forked, before the anchors were set */
    dfp_u32_array anchors;          /* see dfp_perf_keep_forks_apart */
    uint64_t anchored_ns;           /* 0 until then */
    uint32_t retries;
    struct dfp_site_choice next; /* while it is being brought up to date */
};

struct dfp_arming {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;

    struct dfp_sites sites;
    struct dfp_triggers triggers;
    DFP_ARRAY(struct dfp_armed_site *) all;
    struct dfp_map uprobe_ids; /* by site and inode */
    dfp_spec_set wanted;       /* all that have not been switched off */
    bool has_stale;            /* some process is */
    bool learns;               /* some process finds return sites as calls are made */
    bool may_have_lost;        /* a ring of hits has been full at some time */
    uint64_t lost_hits, lost_begins;
};

void dfp_arming_deinit(struct dfp_arming *arming);

/* NULL for every process. */
void dfp_arming_mark_stale(struct dfp_arming *arming, struct dfp_live_process *process);
/* Opens and closes triggers for those that are stale. */
void dfp_arming_update(struct dfp_arming *arming);
void dfp_arming_fork(struct dfp_arming *arming, const struct dfp_live_process *parent,
                     struct dfp_live_process *child);
/* For a process that execs or ends. */
void dfp_arming_forget(struct dfp_arming *arming, struct dfp_live_process *process);
/* Leaves every process as it was before. */
void dfp_arming_withdraw(struct dfp_arming *arming);
/* Brings `lost_hits` and `lost_begins` up to date. */
void dfp_arming_count_losses(struct dfp_arming *arming);

/* The process's trigger at that address, or NULL. */
const struct dfp_armed_site *dfp_armed_at(const struct dfp_probed_process *process, uint64_t runtime_addr);
