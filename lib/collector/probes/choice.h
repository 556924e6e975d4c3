/* Which of a process's sites get a trigger, when there may be only so many.
 *
 * Each spec, in the user's order, gets its points, and a function one trigger more for its end. What is left
 * goes to functions whose return instructions are all known and fit, since those see every call end. The
 * other functions share the rest for their return sites, the busiest first, and among those with few calls
 * the latest, whose call may still be going on. */
#pragma once

#include "collector/probes/sites.h"

enum { DFP_FEW_CALLS = 8 };

/* A site as one process has it mapped. */
struct dfp_placed_site {
    struct dfp_probe_site *site;
    uint64_t runtime_addr;
    uint64_t mapping_start, mapping_end;
    ino_t inode;
};

typedef DFP_ARRAY(struct dfp_placed_site) dfp_placed_sites;

struct dfp_site_choice {
    dfp_placed_sites chosen; /* a site that ends a scope comes before those that begin it */
    dfp_spec_set specs;      /* that have all their points */
    dfp_spec_set by_returns; /* those of them that have all their return instructions */
    dfp_spec_set left_out;   /* for want of triggers */
};

/* It reorders `mapped`. The caller frees `chosen`. */
struct dfp_site_choice dfp_choose_sites(dfp_placed_sites *mapped, dfp_spec_set wanted, dfp_spec_set functions,
                                        uint32_t triggers);
