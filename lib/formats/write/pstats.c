/* Python's pstats: a marshalled dict from (file, line, name) to (calls, calls, self, total, callers). */
#include "base/clock.h"
#include "base/text.h"
#include "formats/write/stacks.h"

#include <errno.h>
#include <string.h>

struct pstats {
    FILE *out;
    struct dfp_export_stacks stacks;
    double unit_seconds;
    bool weights_are_counts;
    struct dfp_buffer text;
};

/* Marshal's values are a letter, then little-endian bytes. */
static void put_value(FILE *out, char type, const void *bytes, size_t size)
{
    fputc(type, out);
    fwrite(bytes, 1, size, out);
}

static void put_sized(FILE *out, char type, size_t size)
{
    put_value(out, type, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
}

/* A long integer has digits of 15 bits, and may not start with a zero one. */
static void put_integer(FILE *out, uint64_t value)
{
    uint16_t digits[5];
    size_t count = 0;

    for (; value; value >>= 15)
        digits[count++] = value & 0x7fff;
    put_sized(out, 'l', count);
    fwrite(digits, sizeof *digits, count, out);
}

/* pstats prints names as they are. */
static void put_text(struct pstats *s, const char *text)
{
    s->text.len = 0;
    dfp_text_printable(&s->text, text);
    put_sized(s->out, 'u', s->text.len);
    fputs(dfp_buffer_text(&s->text), s->out);
}

static void put_key(struct pstats *s, uint32_t callee)
{
    const struct dfp_function *function = dfp_callee_function(&s->stacks, callee);
    uint32_t source = dfp_function_source(s->stacks.profile, function);

    put_sized(s->out, '(', 3);
    put_text(s, source ? dfp_text(s->stacks.profile, source) : "~"); /* as Python's built-ins have */
    put_integer(s->out, function->line);
    put_text(s, s->stacks.callees.items[callee].name);
}

static void put_figures(struct pstats *s, int64_t self, int64_t total)
{
    uint64_t calls = s->weights_are_counts ? (uint64_t)total : 1;

    put_integer(s->out, calls);
    put_integer(s->out, calls);
    put_value(s->out, 'g', &(double){(double)self * s->unit_seconds}, sizeof(double));
    put_value(s->out, 'g', &(double){(double)total * s->unit_seconds}, sizeof(double));
}

static int by_callee(const void *a, const void *b)
{
    const struct dfp_edge *x = a, *y = b;
    return x->callee != y->callee ? DFP_ORDER(x->callee, y->callee) : DFP_ORDER(x->site, y->site);
}

static void put_functions(struct pstats *s, struct dfp_call_graph *graph)
{
    dfp_sort(&graph->edges, by_callee);
    fputc('{', s->out);
    dfp_each (edge, &graph->edges) {
        if (edge == graph->edges.items || edge[-1].callee != edge->callee) {
            put_key(s, edge->callee);
            put_sized(s->out, '(', 5);
            put_figures(s, graph->vertices.items[edge->callee].self,
                        graph->vertices.items[edge->callee].total);
            fputc('{', s->out);
        }
        if (edge->site) {
            put_key(s, s->stacks.sites.items[edge->site].callee);
            put_sized(s->out, '(', 4);
            put_figures(s, edge->self, edge->total);
        }
        if (edge == dfp_last(&graph->edges) || edge[1].callee != edge->callee)
            fputc('0', s->out);
    }
    fputc('0', s->out);
}

int dfp_pstats_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                     struct dfp_error *err)
{
    const struct dfp_series *series = dfp_export_series(profile, DFP_NO_NEGATIVE_WEIGHTS, err);
    int rc = 0;

    if (!series)
        return err->code;
    const char *unit = dfp_text(profile, series->unit);
    uint64_t unit_ns = dfp_series_unit_ns(profile, series);
    uint64_t weight_ns = unit_ns ? unit_ns : series->period_ns;
    struct pstats s = {.out = out,
                       .unit_seconds = weight_ns ? (double)weight_ns / (double)DFP_SECOND : 1,
                       .weights_are_counts = !unit_ns};
    dfp_export_stacks_init(&s.stacks, profile, options, DFP_STACKS_BY_SOURCE);
    dfp_export_sum(&s.stacks, series);
    dfp_export_respell(&s.stacks, NULL);
    struct dfp_call_graph graph = dfp_export_graph(&s.stacks, NULL);

    if (graph.edges.len) {
        put_functions(&s, &graph);
        dfp_export_note(options, "calls were not counted: pstats will show %s as ncalls",
                        s.weights_are_counts ? "each function's inclusive weight" : "1");
    } else {
        rc = dfp_fail(err, -ENODATA, "record for longer, or filter less",
                      "there are no samples, and Python refuses an empty pstats file");
    }
    if (rc == 0 && !weight_ns)
        dfp_export_note(options, "the weights are not time: what pstats calls seconds is in the unit '%s'",
                        unit);
    dfp_call_graph_deinit(&graph);
    dfp_buffer_free(&s.text);
    dfp_export_stacks_deinit(&s.stacks);
    return rc;
}
