#include "analysis/calls/call_graph.h"

#include "base/memory.h"

#include <string.h>

/* A call on the way from the root to the current one. */
struct step {
    uint32_t vertex;
    uint32_t edge;  /* one more than its index; 0 for a hidden vertex */
    uint32_t shown; /* the nearest call, from this one up, that is not hidden */
};

struct walk {
    const struct dfp_call *calls;
    struct dfp_call_graph graph;
    struct dfp_map edge_index;
    DFP_ARRAY(struct step) way;
    uint32_t *open_vertices, *open_edges; /* how often each is on the way */
};

static uint32_t find_edge(struct walk *w, struct dfp_edge edge)
{
    uint32_t *place = dfp_map_slot(&w->edge_index, edge.site, (uint64_t)edge.callee << 1 | edge.indirect);
    return *place = *place ? *place : dfp_push(&w->graph.edges, edge) + 1;
}

static void visit(struct walk *w, uint32_t id, uint32_t vertex, bool hidden)
{
    const struct dfp_call *call = &w->calls[id];

    for (; w->way.len > call->depth; w->way.len--) {
        w->open_vertices[dfp_last(&w->way)->vertex]--;
        w->open_edges[dfp_last(&w->way)->edge]--;
    }
    int64_t outermost = w->open_vertices[vertex]++ ? 0 : call->total;
    w->graph.vertices.items[vertex].self += call->self;
    w->graph.vertices.items[vertex].total += outermost;

    struct step step = {.vertex = vertex, .shown = dfp_last(&w->way)->shown};
    if (!hidden && call->total) {
        step.edge = find_edge(w, (struct dfp_edge){.site = w->calls[step.shown].key,
                                                   .callee = vertex,
                                                   .indirect = step.shown != call->parent});
        step.shown = id;
        struct dfp_edge *edge = &w->graph.edges.items[step.edge - 1];
        edge->self += call->self;
        edge->total += w->open_edges[step.edge] ? 0 : call->total;
        edge->outermost += outermost;
    }
    w->open_edges[step.edge]++;
    dfp_push(&w->way, step);
}

struct dfp_call_graph dfp_call_graph_of(const dfp_call_array *calls, const uint32_t *vertex_of_key,
                                        uint32_t vertex_count, const bool *hidden)
{
    struct walk w = {.calls = calls->items,
                     .open_vertices = dfp_alloc(vertex_count, sizeof *w.open_vertices),
                     .open_edges = dfp_alloc(calls->len, sizeof *w.open_edges)};
    uint32_t *place = dfp_calls_preorder(calls, NULL, NULL),
             *at_place = dfp_alloc(calls->len, sizeof *at_place);

    for (uint32_t i = 0; i < calls->len; i++)
        at_place[place[i]] = i;
    dfp_resize(&w.graph.vertices, vertex_count);
    dfp_resize(&w.way, 1);
    for (uint32_t i = 1; i < calls->len; i++) {
        uint32_t key = calls->items[at_place[i]].key, vertex = vertex_of_key ? vertex_of_key[key] : key;
        visit(&w, at_place[i], vertex, hidden && hidden[vertex]);
    }
    free(at_place);
    free(place);
    free(w.open_edges);
    free(w.open_vertices);
    dfp_array_free(&w.way);
    dfp_map_free(&w.edge_index);
    return w.graph;
}

void dfp_call_graph_deinit(struct dfp_call_graph *graph)
{
    dfp_array_free(&graph->vertices);
    dfp_array_free(&graph->edges);
}

struct candidate {
    int64_t weight;
    uint32_t vertex;
};

static int heaviest_first(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    return x->weight != y->weight ? DFP_ORDER(y->weight, x->weight) : DFP_ORDER(x->vertex, y->vertex);
}

/* Half go by self weight, or a deep stack's frames would crowd out the functions that do the work. */
bool *dfp_call_graph_choose(const struct dfp_call_graph *graph, uint32_t limit, int64_t least_weight)
{
    uint32_t count = graph->vertices.len, shown = 0;
    bool *hidden = memset(dfp_alloc(count, sizeof *hidden), true, count);
    DFP_ARRAY(struct candidate) candidates = {0};

    for (int by_self = 1; by_self >= 0; by_self--) {
        candidates.len = 0;
        for (uint32_t i = 1; i < count; i++) {
            int64_t weight = by_self ? graph->vertices.items[i].self : graph->vertices.items[i].total;
            if (hidden[i] && weight > least_weight)
                dfp_push(&candidates, (struct candidate){weight, i});
        }
        dfp_sort(&candidates, heaviest_first);
        for (uint32_t i = 0; i < candidates.len && shown < limit - (by_self ? limit / 2 : 0); i++, shown++)
            hidden[candidates.items[i].vertex] = false;
    }
    dfp_array_free(&candidates);
    return hidden;
}

static int heaviest_edge_first(const void *a, const void *b)
{
    const struct dfp_edge *x = a, *y = b;
    return x->total != y->total     ? DFP_ORDER(y->total, x->total)
           : x->site != y->site     ? DFP_ORDER(x->site, y->site)
           : x->callee != y->callee ? DFP_ORDER(x->callee, y->callee)
                                    : DFP_ORDER(x->indirect, y->indirect);
}

void dfp_call_graph_rank_edges(struct dfp_call_graph *graph)
{
    dfp_sort(&graph->edges, heaviest_edge_first);
}
