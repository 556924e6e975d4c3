#include "analysis/report/graphs.h"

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

/* Half go by their own weight, or the callers of the hottest code would crowd it out. */
static bool *choose_functions(const struct dfp_profile *profile, const int64_t *weights)
{
    dfp_ranking ranking = dfp_rank_functions(profile, weights);
    bool *chosen = dfp_alloc(profile->functions.len, sizeof *chosen);
    uint32_t count = 0;
    int64_t whole = 0;

    dfp_each (rank, &ranking)
        whole += rank->self;
    for (uint32_t room = NODES / 2; room <= NODES; room += NODES / 2) {
        dfp_each (rank, &ranking) {
            if (count < room && rank->key && !chosen[rank->key] &&
                (room < NODES ? rank->self : rank->total) > whole / LEAST_SHARE_DIVISOR) {
                chosen[rank->key] = true;
                count++;
            }
        }
        dfp_sort(&ranking, dfp_by_total);
    }
    dfp_array_free(&ranking);
    return chosen;
}

/* From each chosen function to the next one down a stack, the heaviest first. Makes `weights` inclusive. */
static struct dfp_tally rank_edges(const struct dfp_profile *profile, const bool *chosen, int64_t *weights)
{
    uint32_t *nearest = dfp_alloc(profile->stacks.len, sizeof *nearest);
    struct dfp_tally edges = {0};

    for (uint32_t stack = profile->stacks.len - 1; stack; stack--)
        weights[profile->stacks.items[stack].parent] += weights[stack];
    for (uint32_t stack = 1; stack < profile->stacks.len; stack++) {
        uint32_t caller = nearest[profile->stacks.items[stack].parent];
        uint32_t function = weights[stack] ? dfp_leaf_function(profile, stack) : 0;
        nearest[stack] = chosen[function] ? function : caller;
        if (caller && nearest[stack] != caller) {
            struct dfp_sum *edge = dfp_tally_at(&edges, caller, function);
            edge->amount = dfp_add_saturating(edge->amount, weights[stack]);
        }
    }
    dfp_tally_rank(&edges);
    free(nearest);
    return edges;
}

/* Frees `weights`. */
static struct dfp_page_graph make_graph(const struct dfp_profile *profile, uint32_t row, int64_t *weights)
{
    struct dfp_page_graph graph = {.row = row};
    bool *chosen = choose_functions(profile, weights);
    struct dfp_tally edges = rank_edges(profile, chosen, weights);
    uint32_t spare = EDGES - NODES;

    for (uint32_t function = 1; function < profile->functions.len; function++)
        if (chosen[function])
            dfp_push(&graph.functions, function);
    /* Every function keeps its heaviest caller. */
    dfp_each (edge, &edges.sums) {
        if (!chosen[edge->b] && !spare)
            continue;
        spare -= !chosen[edge->b];
        dfp_push(&graph.edges, (struct dfp_page_edge){(uint32_t)edge->a, (uint32_t)edge->b, chosen[edge->b]});
        chosen[edge->b] = false;
    }
    dfp_tally_free(&edges);
    free(chosen);
    free(weights);
    return graph;
}

dfp_page_graphs dfp_page_graphs_make(const struct dfp_model *model)
{
    const struct dfp_profile *profile = model->rollup.profile;
    const struct dfp_row *rows = model->rollup.rows.items;
    dfp_page_graphs graphs = {0};
    struct dfp_tally heavy = {0};
    int64_t *weights[GRAPHS];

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
    for (uint32_t i = 0; i < count; i++)
        dfp_push(&graphs, make_graph(profile, (uint32_t)heavy.sums.items[i].a, weights[i]));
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
