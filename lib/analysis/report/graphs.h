/* The call graphs that the page can draw whole. */
#pragma once

#include "analysis/report/model.h"

struct dfp_page_edge {
    uint32_t caller, callee; /* functions, with none of the graph's between them */
    bool heaviest;           /* of those that lead to the callee */
};

struct dfp_page_graph {
    uint32_t row; /* the scope that it is of; 0 for the whole profile */
    dfp_u32_array functions;
    DFP_ARRAY(struct dfp_page_edge) edges;
};

typedef DFP_ARRAY(struct dfp_page_graph) dfp_page_graphs;

/* One for the whole profile, and one for each of the heaviest scopes that differ from what holds them. */
dfp_page_graphs dfp_page_graphs_make(const struct dfp_model *model);
void dfp_page_graphs_free(dfp_page_graphs *graphs);
