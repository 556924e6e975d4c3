/* The call tree as an export needs it: with the functions and lines that its samples use numbered from 1, and
 * with scopes as frames when that is asked for. */
#pragma once

#include "analysis/calls/call_graph.h"
#include "formats/write/writer.h"

/* A function, or a label such as a scope's name. */
struct dfp_callee {
    const char *name;
    uint32_t function; /* 0 for a label */
    uint32_t file;     /* text: formats give a function one file, though its lines may come from several */
};

/* A place in a callee. Unless the stacks are DFP_STACKS_BY_FRAME, each callee has one, with no frame. */
struct dfp_call_site {
    uint32_t callee, frame;
    uint32_t line; /* in the callee's file; 0 when unknown */
};

/* What a format can tell apart. A function's source is its file, or else its binary. */
enum dfp_stack_detail {
    DFP_STACKS_BY_FRAME,
    DFP_STACKS_BY_FUNCTION,
    DFP_STACKS_BY_SOURCE,
    DFP_STACKS_BY_NAME
};

/* It points into itself, and so may not be copied. */
struct dfp_export_stacks {
    const struct dfp_profile *profile;
    struct dfp_call_tree tree;             /* its keys are sites */
    DFP_ARRAY(struct dfp_callee) callees;  /* from 1 */
    DFP_ARRAY(struct dfp_call_site) sites; /* from 1 */

    enum dfp_stack_detail detail;
    bool scopes;
    struct dfp_stack_placer placer;
    struct dfp_interner callee_keys, spellings;
    struct dfp_interner locations; /* lists of sites, from 1 */
    dfp_u32_array location_sites;
    struct dfp_buffer key;
    dfp_u32_array pending_paths;
    struct dfp_map site_ids, site_of_frame, placed_paths;
};

void dfp_export_stacks_init(struct dfp_export_stacks *stacks, const struct dfp_profile *profile,
                            const struct dfp_export_options *options, enum dfp_stack_detail detail);
void dfp_export_stacks_deinit(struct dfp_export_stacks *stacks);
/* Finds or adds the call of a sample's stack. */
uint32_t dfp_export_place(struct dfp_export_stacks *stacks, const struct dfp_sample *sample);
/* Sums a series, and then orders the calls depth first, with siblings by name. Nothing is placed after it. */
void dfp_export_sum(struct dfp_export_stacks *stacks, const struct dfp_series *series);
/* An address, in pprof and OTLP: the site of a frame with those that are inlined into it, the innermost
 * first. */
struct dfp_location {
    const char *sites; /* not aligned; dfp_location_site reads one */
    uint32_t count, module;
    uint64_t address; /* 0 when unknown */
};

/* Replaces *ids with the locations of a call's stack, leaf first. It needs DFP_STACKS_BY_FRAME. */
void dfp_export_locations(struct dfp_export_stacks *stacks, uint32_t call, dfp_u64_array *ids);
struct dfp_location dfp_export_location(const struct dfp_export_stacks *stacks, uint32_t id);
uint32_t dfp_location_site(const struct dfp_location *location, uint32_t index);

/* Where a callee stands in the summed tree's stacks. */
enum { DFP_STARTS_A_STACK = 1, DFP_ENDS_A_STACK = 2 };
/* Changes a name, which dfp_export_plain_name has spelled, where a format would take it for syntax. */
typedef void dfp_respeller(struct dfp_buffer *name, unsigned places);
/* For a format with no escapes: gives each callee its plain name, which `respell` may change further unless
 * it is NULL. Names that differed still differ, by a suffix such as " (2)" if need be. Call it after
 * dfp_export_sum. */
void dfp_export_respell(struct dfp_export_stacks *stacks, dfp_respeller *respell);
/* The graph of the summed tree. Its vertices are the callees. */
struct dfp_call_graph dfp_export_graph(const struct dfp_export_stacks *stacks, const bool *hidden);

static inline uint32_t dfp_callee_of(const struct dfp_export_stacks *stacks, const struct dfp_call *call)
{
    return stacks->sites.items[call->key].callee;
}

static inline const char *dfp_call_name(const struct dfp_export_stacks *stacks, const struct dfp_call *call)
{
    return stacks->callees.items[dfp_callee_of(stacks, call)].name;
}

/* A label's is the zeroed row. */
static inline const struct dfp_function *dfp_callee_function(const struct dfp_export_stacks *stacks,
                                                             uint32_t callee)
{
    return &stacks->profile->functions.items[stacks->callees.items[callee].function];
}

/* Text: a function's file, or else its binary. */
static inline uint32_t dfp_function_source(const struct dfp_profile *profile,
                                           const struct dfp_function *function)
{
    return function->file ? function->file : profile->modules.items[function->module].path;
}
