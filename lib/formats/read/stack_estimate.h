/* Stacks from a graph of callers and callees. Each function's self cost is kept exactly, and shared among its
 * callers, then theirs, in proportion to what their calls cost. */
#pragma once

#include "formats/read/reader.h"

struct dfp_graph_cost {
    int64_t cost;
    uint32_t frame;    /* the line that spent it, or that made the call */
    uint32_t function; /* whose cost it is: the frame's, or the callee */
    bool is_call;
};

/* A zeroed graph is empty. */
struct dfp_cost_graph {
    DFP_ARRAY(struct dfp_graph_cost) costs;
    struct dfp_map index;
};

/* A self cost when `callee` (a function) is 0, else the inclusive cost of calls. */
void dfp_cost_graph_add(struct dfp_cost_graph *graph, uint32_t frame, uint32_t callee, int64_t cost);
/* Adds the samples to a series, and frees the graph. */
void dfp_cost_graph_finish(struct dfp_reader *in, struct dfp_cost_graph *graph, uint32_t series);
