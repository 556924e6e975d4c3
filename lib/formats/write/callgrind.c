/* Callgrind's text: each line's self cost, and the cost of the calls that it makes. Readers take a function's
 * inclusive cost from the calls into it, so a call into a function already on the stack is left out. */
#include "base/memory.h"
#include "base/text.h"
#include "formats/write/stacks.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum name_kind { OBJECTS, FILES, FUNCTIONS, NAME_KINDS };

/* A self cost when `callee` is 0. */
struct cost {
    uint32_t caller, line, callee;
    int64_t amount;
};

struct callgrind {
    FILE *out;
    struct dfp_export_stacks stacks;
    struct dfp_interner names[NAME_KINDS];
    DFP_ARRAY(struct cost) costs;
};

static void put_name(struct callgrind *c, const char *key, enum name_kind kind, const char *name)
{
    name = *name ? name : "???";
    uint32_t known = c->names[kind].entries.len, id = dfp_intern(&c->names[kind], name, strlen(name));

    fprintf(c->out, "%s=(%u)", key, id);
    if (id > known) {
        struct dfp_buffer plain = {0};
        dfp_export_plain_name(&plain, name);
        fprintf(c->out, " %s", dfp_buffer_text(&plain));
        dfp_buffer_free(&plain);
    }
    fputc('\n', c->out);
}

/* Callee 0 stands for the root of all stacks. */
static void put_function(struct callgrind *c, uint32_t callee, bool is_called)
{
    const struct dfp_profile *p = c->stacks.profile;
    const struct dfp_module *module = &p->modules.items[dfp_callee_function(&c->stacks, callee)->module];

    put_name(c, is_called ? "cob" : "ob", OBJECTS, dfp_text(p, module->path));
    put_name(c, is_called ? "cfi" : "fl", FILES, dfp_text(p, c->stacks.callees.items[callee].file));
    put_name(c, is_called ? "cfn" : "fn", FUNCTIONS,
             callee ? c->stacks.callees.items[callee].name : "[root]");
}

static int by_caller(const void *a, const void *b)
{
    const struct cost *x = a, *y = b;
    return x->caller != y->caller ? DFP_ORDER(x->caller, y->caller)
           : x->line != y->line   ? DFP_ORDER(x->line, y->line)
                                  : DFP_ORDER(x->callee, y->callee);
}

/* A function that starts some stacks and is called in others needs a caller for the first kind too. */
static void gather_costs(struct callgrind *c)
{
    const struct dfp_call_site *sites = c->stacks.sites.items;
    struct dfp_call_graph graph = dfp_export_graph(&c->stacks, NULL);
    bool *called = dfp_alloc(c->stacks.callees.len, sizeof *called);

    dfp_each_row (node, &c->stacks.tree.calls)
        if (node->self)
            dfp_push(&c->costs, (struct cost){sites[node->key].callee, sites[node->key].line, 0, node->self});
    dfp_each (edge, &graph.edges)
        called[edge->callee] |= edge->site != 0;
    dfp_each (edge, &graph.edges)
        if (edge->outermost && called[edge->callee])
            dfp_push(&c->costs, (struct cost){sites[edge->site].callee, sites[edge->site].line, edge->callee,
                                              edge->outermost});
    dfp_sort(&c->costs, by_caller);
    free(called);
    dfp_call_graph_deinit(&graph);
}

static void put_costs(struct callgrind *c)
{
    uint32_t current = UINT32_MAX;

    dfp_each (cost, &c->costs) {
        if (cost < dfp_last(&c->costs) && !by_caller(cost, cost + 1)) {
            cost[1].amount += cost->amount;
            continue;
        }
        if (cost->caller != current) {
            fputc('\n', c->out);
            put_function(c, current = cost->caller, false);
        }
        if (cost->callee) { /* calls are not counted, and 0 would turn this into a self cost */
            put_function(c, cost->callee, true);
            fprintf(c->out, "calls=1 %u\n", dfp_callee_function(&c->stacks, cost->callee)->line);
        }
        fprintf(c->out, "%u %" PRId64 "\n", cost->line, cost->amount);
    }
}

/* An event's name is one word of letters and digits. */
static void put_word(FILE *out, const char *text)
{
    for (; *text; text++)
        fputc(isalnum((unsigned char)*text) ? *text : '_', out);
}

static void put_header(FILE *out, const struct dfp_profile *profile, const struct dfp_series *series,
                       const char *title)
{
    const char *name = dfp_text(profile, series->name), *unit = dfp_text(profile, series->unit);

    fputs("# callgrind format\nversion: 1\ncreator: dfprof\ncmd: ", out);
    dfp_text_print(out, title);
    fputs("\ndesc: Calls: not counted; each is given as 1\npositions: line\nevents: ", out);
    put_word(out, *name ? name : "weight");
    if (strcmp(name, unit) != 0) {
        fputc('_', out);
        put_word(out, unit);
    }
    fputc('\n', out);
}

int dfp_callgrind_write(FILE *out, const struct dfp_profile *profile,
                        const struct dfp_export_options *options, struct dfp_error *err)
{
    const struct dfp_series *series = dfp_export_series(profile, DFP_NO_NEGATIVE_WEIGHTS, err);
    struct callgrind c = {.out = out};

    if (!series)
        return err->code;
    dfp_export_stacks_init(&c.stacks, profile, options, DFP_STACKS_BY_FRAME);
    dfp_export_sum(&c.stacks, series);
    dfp_export_respell(&c.stacks, NULL);
    gather_costs(&c);
    put_header(out, profile, series, dfp_export_title(profile, options));
    put_costs(&c);
    fprintf(out, "\ntotals: %" PRId64 "\n", c.stacks.tree.calls.items[0].total);

    for (int kind = 0; kind < NAME_KINDS; kind++)
        dfp_interner_free(&c.names[kind]);
    dfp_array_free(&c.costs);
    dfp_export_stacks_deinit(&c.stacks);
    return 0;
}
