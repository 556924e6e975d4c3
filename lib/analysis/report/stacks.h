/* The page's stack tree, by source line, and the exact weight of each scope on each of its nodes. */
#pragma once

#include "analysis/report/model.h"

/* Frame 0 is none, so in this tree it can stand for the calls that were merged. */
enum { DFP_MERGED_FRAME = 0 };
#define DFP_MERGED_NAME "[rare calls, merged]"

/* The page cuts longer names. */
enum { DFP_LONGEST_PAGE_NAME = 4000 };

struct dfp_node_total {
    int64_t weight;
    uint32_t series, row, node;
};

struct dfp_page_stacks {
    /* In preorder, so a subtree is a run of ids. Node 0 is the root. A frame stands for all of its line. */
    DFP_ARRAY(struct dfp_stack) nodes;
    DFP_ARRAY(struct dfp_node_total) totals; /* ordered by series, row and node */
    uint32_t *node_of_stack;
    double merged_share; /* calls with at most this share of the total were merged; 0 when none were */
};

void dfp_page_stacks_init(struct dfp_page_stacks *stacks, const struct dfp_model *model);
void dfp_page_stacks_deinit(struct dfp_page_stacks *stacks);
