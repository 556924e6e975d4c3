/* The instructions at which a hit means something, for each file of code. They are found once for a file, in
 * its own addresses, and hold for every process that maps it. */
#pragma once

#include "base/map.h"
#include "probes/arguments.h"
#include "probes/code_file.h"
#include "symbols/binary.h"

/* A bit for each spec. */
typedef uint32_t dfp_spec_set;

#define dfp_each_spec(spec, set)                                                                             \
    for (uint32_t left_##spec = (set), spec;                                                                 \
         left_##spec && (spec = (uint32_t)__builtin_ctz(left_##spec), 1); left_##spec &= left_##spec - 1)

struct dfp_site_tag {
    uint32_t spec;
    const struct dfp_probe_tag *tag;
    struct dfp_argument argument;
    uint32_t raw_offset; /* in a uprobe's hit; 0 when the value is read from the registers and the stack */
};

struct dfp_probe_site {
    struct dfp_probed_file *file;
    uint64_t address, semaphore;
    dfp_spec_set begins, ends; /* `ends` only has specs with two points */
    dfp_spec_set returns;      /* it is a return instruction of their functions */
    dfp_spec_set returned_to;  /* it follows a call of their functions */
    bool is_loop_head;         /* an entry that one call can pass many times */
    bool is_courier;           /* see probes/text_trap.h */
    DFP_ARRAY(struct dfp_site_tag) tags;
    uint64_t calls, last_call_ns; /* that have been seen on their way to return here */
};

struct dfp_probed_file {
    struct dfp_binary *binary;
    struct dfp_code_file code;
    DFP_ARRAY(struct dfp_probe_site *) sites;
    dfp_spec_set hidden_exits; /* their functions can leave by no return instruction that we know of */
};

struct dfp_sites {
    const struct dfp_probe_specs *specs;
    const struct dfp_symbol_options *options;
    DFP_ARRAY(struct dfp_probed_file *) files; /* by the binary's id; NULL until it is met */
    DFP_ARRAY(struct dfp_probe_site *) all;
    struct dfp_map by_location; /* places in `all`, plus one */
    dfp_spec_set functions;     /* the specs that last until a function returns */
    dfp_spec_set found_begins, found_ends, ambiguous;
};

void dfp_sites_deinit(struct dfp_sites *sites);

/* Finds the file's sites when it is first met. NULL for code that is in no file that we can read. */
struct dfp_probed_file *dfp_sites_in(struct dfp_sites *sites, struct dfp_binary *binary);
/* NULL when there is none. */
struct dfp_probe_site *dfp_site_at(const struct dfp_sites *sites, struct dfp_location location);
/* Adds the site that a call of a spec's function is about to return to. NULL where none can be. */
struct dfp_probe_site *dfp_add_return_site(struct dfp_sites *sites, struct dfp_location location,
                                           uint32_t spec);
