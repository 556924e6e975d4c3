/* A call graph for Graphviz, of the heaviest functions and calls only, since layout is slow. */
#include "analysis/figures.h"
#include "base/memory.h"
#include "formats/write/stacks.h"
#include "profile/code.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_NODES = 80, EDGES_PER_NODE = 3, LABEL_BYTES = 120, TOOLTIP_BYTES = 2000 };

struct dot {
    FILE *out;
    struct dfp_export_stacks stacks;
    const char *unit;
};

static bool *choose_hidden(const struct dfp_export_stacks *stacks, uint32_t limit)
{
    struct dfp_call_graph whole = dfp_export_graph(stacks, NULL);
    bool *hidden = dfp_call_graph_choose(&whole, limit, 0);

    dfp_call_graph_deinit(&whole);
    return hidden;
}

/* Graphviz reads both backslash escapes and HTML entities in a string, and refuses a very long one. */
static void put_text(FILE *out, const char *text, size_t most_bytes)
{
    char *label = dfp_export_label(text, most_bytes);

    for (const char *c = label; *c; c++) {
        if (*c == '&')
            fputs("&amp;", out);
        else
            fprintf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    }
    free(label);
}

static double share_of(const struct dot *d, int64_t weight)
{
    return (double)weight / (double)d->stacks.tree.calls.items[0].total;
}

static void put_id(const struct dot *d, const char *before, uint32_t callee)
{
    uint32_t function = d->stacks.callees.items[callee].function;
    fprintf(d->out, "%s%c%u", before, function ? 'f' : 's', function ? function : callee);
}

static void put_weight(const struct dot *d, const char *what, int64_t weight)
{
    fprintf(d->out, "\\n%s %s (%.1f %%)", what, dfp_amount_text((double)weight, d->unit).text,
            100 * share_of(d, weight));
}

static void put_node(const struct dot *d, uint32_t id, const struct dfp_vertex *sums)
{
    const struct dfp_callee *callee = &d->stacks.callees.items[id];

    put_id(d, "  ", id);
    fputs(" [label=\"", d->out);
    put_text(d->out,
             callee->function ? dfp_function_label(d->stacks.profile, callee->function) : callee->name,
             LABEL_BYTES);
    put_weight(d, "self", sums->self);
    put_weight(d, "total", sums->total);
    fputs("\", tooltip=\"", d->out);
    put_text(d->out, callee->name, TOOLTIP_BYTES);
    fprintf(d->out, "\", fontsize=%.0f, fillcolor=\"%s %.2f 1\"];\n", 10 + 20 * sqrt(share_of(d, sums->self)),
            callee->function ? "0.06" : "0.58", 0.04 + 0.5 * share_of(d, sums->total));
}

/* Gives the number left out. Each function keeps at least its heaviest caller. */
static uint32_t put_edges(const struct dot *d, struct dfp_call_graph *graph, uint64_t limit)
{
    bool *has_caller = dfp_alloc(d->stacks.callees.len, sizeof *has_caller);
    uint32_t drawn = 0, left_out = 0;

    dfp_call_graph_rank_edges(graph);
    dfp_each (edge, &graph->edges) {
        if (!edge->site || (drawn++ >= limit && has_caller[edge->callee])) {
            left_out += edge->site != 0;
            continue;
        }
        has_caller[edge->callee] = true;
        put_id(d, "  ", d->stacks.sites.items[edge->site].callee);
        put_id(d, " -> ", edge->callee);
        fprintf(d->out, " [label=\" %s\", penwidth=%.1f%s];\n",
                dfp_amount_text((double)edge->total, d->unit).text, 1 + 5 * share_of(d, edge->total),
                edge->indirect ? ", style=dashed" : "");
    }
    free(has_caller);
    return left_out;
}

static void put_caption(const struct dot *d, const char *title, const struct dfp_series *series,
                        uint32_t shown, uint32_t calls_left_out)
{
    char *subtitle = dfp_export_subtitle(d->stacks.profile, series);
    uint32_t functions = d->stacks.callees.len - 1;

    fputs("  label=\"", d->out);
    put_text(d->out, title, LABEL_BYTES);
    fputs("\\n", d->out);
    put_text(d->out, subtitle, LABEL_BYTES);
    if (shown < functions)
        fprintf(d->out, "\\n%u of %u functions; a dashed call goes through others", shown, functions);
    if (calls_left_out)
        fprintf(d->out, "\\n%u light calls are not drawn", calls_left_out);
    fputs("\";\n", d->out);
    free(subtitle);
}

int dfp_dot_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                  struct dfp_error *err)
{
    const struct dfp_series *series = dfp_export_series(profile, DFP_NO_NEGATIVE_WEIGHTS, err);
    uint32_t limit = options->node_limit ? options->node_limit : DEFAULT_NODES, shown = 0;

    if (!series)
        return err->code;
    struct dot d = {.out = out, .unit = dfp_text(profile, series->unit)};
    dfp_export_stacks_init(&d.stacks, profile, options, DFP_STACKS_BY_FUNCTION);
    dfp_export_sum(&d.stacks, series);
    bool *hidden = choose_hidden(&d.stacks, limit);
    struct dfp_call_graph graph = dfp_export_graph(&d.stacks, hidden);

    fputs("digraph profile {\n  graph [fontname=\"sans-serif\", labelloc=t];\n"
          "  node [fontname=\"sans-serif\", shape=box, style=filled];\n"
          "  edge [fontname=\"sans-serif\", fontsize=10, color=gray40];\n",
          out);
    for (uint32_t callee = 1; callee < d.stacks.callees.len; callee++) {
        shown += !hidden[callee];
        if (!hidden[callee])
            put_node(&d, callee, &graph.vertices.items[callee]);
    }
    uint32_t left_out = put_edges(&d, &graph, (uint64_t)limit * EDGES_PER_NODE);
    put_caption(&d, dfp_export_title(profile, options), series, shown, left_out);
    fputs("}\n", out);

    free(hidden);
    dfp_call_graph_deinit(&graph);
    dfp_export_stacks_deinit(&d.stacks);
    return 0;
}
