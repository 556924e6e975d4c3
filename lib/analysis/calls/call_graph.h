/* The call graph: a summed call tree flattened into callers and callees. Recursion counts once a stack. */
#pragma once

#include "analysis/calls/call_tree.h"

struct dfp_vertex {
    int64_t self, total;
};

struct dfp_edge {
    uint32_t site;   /* the caller's key; 0 at the root of a stack */
    uint32_t callee; /* a vertex */
    bool indirect;   /* hidden vertices lie between the two */
    int64_t self, total;
    int64_t outermost; /* the part of the total in which the callee was not yet on the stack */
};

struct dfp_call_graph {
    DFP_ARRAY(struct dfp_vertex) vertices;
    DFP_ARRAY(struct dfp_edge) edges; /* in the tree's depth-first order */
};

/* A vertex is a function. Where the keys tell a function's lines apart, `vertex_of_key` joins them; with NULL
 * each key is a vertex. `hidden` is by vertex, or NULL: a hidden vertex has its sums, but no edges. */
struct dfp_call_graph dfp_call_graph_of(const dfp_call_array *calls, const uint32_t *vertex_of_key,
                                        uint32_t vertex_count, const bool *hidden);
void dfp_call_graph_deinit(struct dfp_call_graph *graph);

/* For a drawing: a new `hidden` array that leaves at most `limit` vertices, each heavier than `least_weight`.
 * Vertex 0 is always hidden. */
bool *dfp_call_graph_choose(const struct dfp_call_graph *graph, uint32_t limit, int64_t least_weight);
/* Orders the edges by total, the heaviest first. */
void dfp_call_graph_rank_edges(struct dfp_call_graph *graph);
