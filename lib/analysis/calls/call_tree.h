/* The call tree: stacks merged from their roots down. Every view of stacks, the comparison of runs and every
 * export builds this one structure. They differ only in the key that they give to a frame: frames with equal
 * keys under one caller are one call. */
#pragma once

#include "profile/profile.h"

struct dfp_call {
    int64_t self;  /* the weight of the stacks that end here */
    int64_t total; /* self with the callees'; set by dfp_calls_sum */
    uint32_t parent, depth;
    uint32_t key;
};

typedef DFP_ARRAY(struct dfp_call) dfp_call_array;

/* Call 0 is the root, which stands for no frame. A parent always comes before its children. */
struct dfp_call_tree {
    dfp_call_array calls;
    struct dfp_map children; /* by parent and key */
};

void dfp_call_tree_init(struct dfp_call_tree *tree);
void dfp_call_tree_deinit(struct dfp_call_tree *tree);

/* Finds or adds the call with this key under a parent. */
uint32_t dfp_call_child(struct dfp_call_tree *tree, uint32_t parent, uint32_t key);

/* Adds all of a profile's stacks, sampled or not, so that ids do not depend on filters. With a NULL
 * `key_of_frame`, the key is the function. Gives a new array with each stack's call; stack 0 gets the root.
 */
uint32_t *dfp_call_tree_add_stacks(struct dfp_call_tree *tree, const struct dfp_profile *profile,
                                   const uint32_t *key_of_frame);

/* Adds a profile's stacks one at a time, as they are needed. Several profiles may share a tree, each with a
 * placer of its own. Fill in the first four fields, and zero the rest. */
struct dfp_stack_placer {
    struct dfp_call_tree *tree;
    const struct dfp_profile *profile;
    uint32_t (*key_of_frame)(void *context, uint32_t frame); /* called for callers before callees */
    void *context;

    struct dfp_map placed; /* by base and stack */
    dfp_u32_array pending;
};

/* The call of a stack that hangs under the call `base`, such as a scope's. Stack 0 gives `base` itself. */
uint32_t dfp_place_stack(struct dfp_stack_placer *placer, uint32_t base, uint32_t stack);
void dfp_stack_placer_deinit(struct dfp_stack_placer *placer);

/* Sets every total from the self weights. */
void dfp_calls_sum(dfp_call_array *calls);

/* Orders two keys, as for qsort. */
typedef int dfp_key_order(void *context, uint32_t a, uint32_t b);

/* A new array with each call's place in depth-first order, in which a subtree is a run of places. Siblings go
 * by `order`, or with NULL as they were added. */
uint32_t *dfp_calls_preorder(const dfp_call_array *calls, dfp_key_order *order, void *context);
/* Renumbers the calls in that order. Nothing may be added afterwards. */
void dfp_calls_sort(dfp_call_array *calls, dfp_key_order *order, void *context);

/* Replaces *keys with those of a call and its callers, root first. */
void dfp_call_keys(const dfp_call_array *calls, uint32_t call, dfp_u32_array *keys);
