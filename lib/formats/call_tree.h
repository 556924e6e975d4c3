/* Samples summed into a tree of calls, for the exports that have no time axis. */
#pragma once

#include "formats/export.h"

#define DFP_EMPTY_STACK_NAME "[no stack]"

/* What can be called. The first ones are the profile's functions, under their own ids, with 0 standing for an
 * empty stack. Scopes follow. */
struct dfp_callee {
    const char *name;
    uint32_t function; /* 0 for a scope */
};

struct dfp_call_node {
    int64_t self, total;
    uint32_t parent, callee, depth;
};

struct dfp_call_tree {
    const struct dfp_profile *profile;
    DFP_ARRAY(struct dfp_callee) callees;
    DFP_ARRAY(struct dfp_call_node) nodes; /* node 0 is the root; parents come first */

    bool scopes, by_name;
    struct dfp_interner labels;
    dfp_u32_array callee_of_name, node_of_path, pending;
    struct dfp_map children, placed_stacks;
};

enum dfp_call_merge { DFP_CALLS_BY_FUNCTION, DFP_CALLS_BY_NAME };

/* The default series; NULL, with *err set, when the profile has no samples at all. */
const struct dfp_series *dfp_export_series(const struct dfp_profile *profile, struct dfp_error *err);

void dfp_call_tree_init(struct dfp_call_tree *tree, const struct dfp_profile *profile,
                        const struct dfp_export_options *options, enum dfp_call_merge merge);
void dfp_call_tree_deinit(struct dfp_call_tree *tree);
/* Finds or adds the node of a sample's stack. */
uint32_t dfp_call_tree_place(struct dfp_call_tree *tree, const struct dfp_sample *sample);
/* Sums a series, and then orders the nodes depth first, with siblings by name. Nothing is placed after it. */
void dfp_call_tree_sum(struct dfp_call_tree *tree, const struct dfp_series *series);

static inline const char *dfp_call_name(const struct dfp_call_tree *tree, const struct dfp_call_node *node)
{
    return tree->callees.items[node->callee].name;
}
