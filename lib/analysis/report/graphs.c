#include "analysis/report/graphs.h"

#include "analysis/calls/call_graph.h"
#include "analysis/calls/calls.h"
#include "base/memory.h"

enum { GRAPHS = 8, NODES = 32, EDGES = 56, LEAST_SHARE_DIVISOR = 200 };

/* For each row, the weight on each stack of its samples, with its descendants'. Row 0 is everything. */
static void weigh_rows(const struct dfp_profile *profile, const struct dfp_sum *rows, uint32_t count,
                       int64_t **weights)
{
    uint32_t *under = dfp_alloc(profile->paths.len, sizeof *under); /* a bit for each row */

    for (uint32_t i = 0; i < count; i++) {
        weights[i] = dfp_alloc(profile->stacks.len, sizeof **weights);
        under[rows[i].a] |= 1u << i;
    }
    for (uint32_t path = 1; path < profile->paths.len; path++)
        under[path] |= under[profile->paths.items[path].parent];
    dfp_each (sample, &dfp_weight_series(profile)->samples)
        for (uint32_t bits = under[profile->scopes.items[sample->scope].path]; bits; bits &= bits - 1)
            weights[__builtin_ctz(bits)][sample->stack] += sample->weight;
    free(under);
}

/* Every function keeps its heaviest caller, and the heaviest other edges fill the room that is left. */
static void choose_edges(struct dfp_page_graph *graph, struct dfp_call_graph *calls)
{
    struct dfp_map drawn = {0}; /* by caller and callee; caller 0 stands for any */
    uint32_t spare = EDGES - NODES;

    dfp_call_graph_rank_edges(calls);
    dfp_each (edge, &calls->edges) {
        if (!edge->site || edge->site == edge->callee || (*dfp_map_slot(&drawn, edge->site, edge->callee))++)
            continue;
        bool heaviest = !(*dfp_map_slot(&drawn, 0, edge->callee))++;
        if (heaviest || spare) {
            spare -= !heaviest;
            dfp_push(&graph->edges, (struct dfp_page_edge){edge->site, edge->callee, heaviest});
        }
    }
    dfp_map_free(&drawn);
}

/* Of calls that have been given the row's weights. */
static struct dfp_page_graph make_graph(const dfp_call_array *calls, uint32_t function_count, uint32_t row)
{
    struct dfp_page_graph graph = {.row = row};
    struct dfp_call_graph whole = dfp_call_graph_of(calls, NULL, function_count, NULL);
    bool *hidden = dfp_call_graph_choose(&whole, NODES, calls->items[0].total / LEAST_SHARE_DIVISOR);
    struct dfp_call_graph shown = dfp_call_graph_of(calls, NULL, function_count, hidden);

    for (uint32_t function = 1; function < function_count; function++)
        if (!hidden[function])
            dfp_push(&graph.functions, function);
    choose_edges(&graph, &shown);
    dfp_call_graph_deinit(&shown);
    dfp_call_graph_deinit(&whole);
    free(hidden);
    return graph;
}

dfp_page_graphs dfp_page_graphs_make(const struct dfp_model *model)
{
    const struct dfp_profile *profile = model->rollup.profile;
    const struct dfp_row *rows = model->rollup.rows.items;
    dfp_page_graphs graphs = {0};
    struct dfp_tally heavy = {0};
    int64_t *weights[GRAPHS];
    struct dfp_calls calls;

    if (!dfp_weight_series(profile))
        return graphs;
    int64_t whole = dfp_tally_at(&heavy, 0, 0)->amount = dfp_whole_weight(profile);
    dfp_each (listed, &model->scopes) {
        int64_t weight = rows[listed->row].inclusive;
        int64_t around = listed->parent ? rows[listed->parent].inclusive : whole;
        if (listed->row < profile->paths.len && weight > 0 && weight < around / 10 * 9)
            dfp_tally_at(&heavy, listed->row, 0)->amount = weight;
    }
    dfp_tally_rank(&heavy);
    uint32_t count = DFP_MIN(heavy.sums.len, GRAPHS);
    weigh_rows(profile, heavy.sums.items, count, weights);
    dfp_calls_init(&calls, profile, false);
    for (uint32_t i = 0; i < count; i++) {
        dfp_calls_weigh(&calls, profile, weights[i]);
        dfp_push(&graphs,
                 make_graph(&calls.tree.calls, profile->functions.len, (uint32_t)heavy.sums.items[i].a));
        free(weights[i]);
    }
    dfp_calls_deinit(&calls);
    dfp_tally_free(&heavy);
    return graphs;
}

void dfp_page_graphs_free(dfp_page_graphs *graphs)
{
    dfp_each (graph, graphs) {
        dfp_array_free(&graph->functions);
        dfp_array_free(&graph->edges);
    }
    dfp_array_free(graphs);
}
