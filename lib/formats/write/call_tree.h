/* Samples placed in a tree of calls, with the functions and lines that they use numbered from 1. */
#pragma once

#include "formats/write/writer.h"

/* A function, or a label such as a scope's name. */
struct dfp_callee {
    const char *name;
    uint32_t function; /* 0 for a label */
    uint32_t file;     /* text: formats give a function one file, though its lines may come from several */
};

/* A place in a callee. Unless the tree is DFP_CALLS_BY_FRAME, each callee has one, with no frame. */
struct dfp_call_site {
    uint32_t callee, frame;
    uint32_t line; /* in the callee's file; 0 when unknown */
};

struct dfp_call_node {
    int64_t self, total;
    uint32_t parent, site, callee, depth;
};

/* What a format can tell apart. A function's source is its file, or else its binary. */
enum dfp_call_merge { DFP_CALLS_BY_FRAME, DFP_CALLS_BY_FUNCTION, DFP_CALLS_BY_SOURCE, DFP_CALLS_BY_NAME };

struct dfp_call_tree {
    const struct dfp_profile *profile;
    DFP_ARRAY(struct dfp_callee) callees;  /* from 1 */
    DFP_ARRAY(struct dfp_call_site) sites; /* from 1 */
    DFP_ARRAY(struct dfp_call_node) nodes; /* node 0 is the root; parents come first */

    enum dfp_call_merge merge;
    bool scopes;
    struct dfp_interner callee_keys;
    struct dfp_buffer key;
    dfp_u32_array pending;
    struct dfp_map site_ids, site_of_frame, children, placed_paths, placed_stacks;
};

void dfp_call_tree_init(struct dfp_call_tree *tree, const struct dfp_profile *profile,
                        const struct dfp_export_options *options, enum dfp_call_merge merge);
void dfp_call_tree_deinit(struct dfp_call_tree *tree);
/* Finds or adds the node of a sample's stack. */
uint32_t dfp_call_tree_place(struct dfp_call_tree *tree, const struct dfp_sample *sample);
/* Sums a series, and then orders the nodes depth first, with siblings by name. Nothing is placed after it. */
void dfp_call_tree_sum(struct dfp_call_tree *tree, const struct dfp_series *series);
/* Replaces *sites with those of a node and its ancestors, root first. */
void dfp_call_tree_sites(const struct dfp_call_tree *tree, uint32_t node, dfp_u32_array *sites);

static inline const char *dfp_call_name(const struct dfp_call_tree *tree, const struct dfp_call_node *node)
{
    return tree->callees.items[node->callee].name;
}

/* A label's is the zeroed row. */
static inline const struct dfp_function *dfp_callee_function(const struct dfp_call_tree *tree,
                                                             uint32_t callee)
{
    return &tree->profile->functions.items[tree->callees.items[callee].function];
}

/* Text: a function's file, or else its binary. */
static inline uint32_t dfp_function_source(const struct dfp_profile *profile,
                                           const struct dfp_function *function)
{
    return function->file ? function->file : profile->modules.items[function->module].path;
}
