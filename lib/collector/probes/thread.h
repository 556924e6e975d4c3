/* What the probes keep for a thread, from its first hit on. */
#pragma once

#include "collector/probes/sites.h"

/* A spec's function that has been entered, or its first point passed. */
struct dfp_open_call {
    uint64_t scope; /* a handle; 0 for a call that is inside another of its spec, or that cannot be timed */
    uint64_t stack_pointer;
    uint64_t return_address; /* 0 for a spec with two points */
    const struct dfp_probe_site *site;
    uint32_t spec;
    uint64_t watched_by_ns; /* its return site proves its end only if that has had a trigger since then */
};

struct dfp_probed_thread {
    /* pairing.c */
    DFP_ARRAY(struct dfp_open_call) calls;   /* in the order of their beginnings */
    dfp_spec_set overtaken;                  /* have begun again before they had ended */
    const struct dfp_probe_site *last_begin; /* whose text the courier brings */
    struct {
        const struct dfp_probe_site *site;
        uint64_t stack_pointer, event_id;
        int cpu;
    } last_hit;

    /* probes.c: its hits in the present window of time */
    uint64_t window_ns;
    uint32_t hits, hits_by_spec[DFP_PROBE_SPEC_LIMIT];
};
