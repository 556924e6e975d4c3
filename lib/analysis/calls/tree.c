/* Only branches that will be shown are opened, so an inverted tree costs no more than its rows. */
#include "analysis/calls/tree.h"

#include "analysis/calls/restored.h"
#include "analysis/heap/estimate.h"
#include "analysis/tally.h"
#include "base/memory.h"

#include <math.h>

/* Some weight on its way through the tree: at a call, and going to its children or to its caller. */
struct walker {
    int64_t weight;
    uint32_t node, function;
    int64_t variance;
};

/* A row that is yet to be written, with the walkers that are at it. */
struct branch {
    int64_t total;
    uint32_t function, depth;
    uint32_t first, end;
};

struct walk {
    const struct dfp_tree_options *options;
    const struct dfp_profile *profile;
    struct dfp_calls calls; /* weighed by variance */
    bool *restored;         /* by call */
    dfp_tree tree;
    struct dfp_groups children;
    DFP_ARRAY(struct walker) walkers;
    DFP_ARRAY(struct branch) pending; /* the next row is last */
    int64_t whole, hidden;
};

static const struct dfp_call *call_at(const struct walk *w, uint32_t node)
{
    return &w->calls.tree.calls.items[w->tree.items[node].key];
}

static struct walker walker_at(const struct walk *w, uint32_t node, int64_t weight, int64_t variance)
{
    return (struct walker){weight, node, call_at(w, node)->key, variance};
}

static int by_function(const void *a, const void *b)
{
    return DFP_ORDER(((const struct walker *)a)->function, ((const struct walker *)b)->function);
}

static int lightest_first(const void *a, const void *b)
{
    const struct branch *x = a, *y = b;
    return x->total != y->total ? DFP_ORDER(x->total, y->total) : DFP_ORDER(y->function, x->function);
}

/* Makes a branch of each function among a run of walkers. */
static void split(struct walk *w, uint32_t first, uint32_t end, uint32_t depth)
{
    uint32_t before = w->pending.len;
    bool too_deep = depth > w->options->depth;

    if (first == end)
        return;
    qsort(w->walkers.items + first, end - first, sizeof *w->walkers.items, by_function);
    while (first < end) {
        struct branch branch = {.function = w->walkers.items[first].function, .depth = depth, .first = first};
        for (; first < end && w->walkers.items[first].function == branch.function; first++)
            branch.total += w->walkers.items[first].weight;
        branch.end = first;
        if (too_deep || fabs((double)branch.total) * 100 < fabs((double)w->whole) * w->options->least_percent)
            w->hidden++;
        else
            dfp_push(&w->pending, branch);
    }
    if (w->pending.len > before)
        qsort(w->pending.items + before, w->pending.len - before, sizeof *w->pending.items, lightest_first);
}

static void open_callees(struct walk *w, uint32_t node, uint32_t depth)
{
    uint32_t first = w->walkers.len;

    dfp_each_member (child, &w->children, node)
        if (*child)
            dfp_push(&w->walkers,
                     walker_at(w, *child, w->tree.items[*child].total, call_at(w, *child)->total));
    split(w, first, w->walkers.len, depth);
}

/* Walkers that have reached the root are dropped. */
static void open_callers(struct walk *w, const struct branch *branch)
{
    uint32_t end = branch->first;

    for (uint32_t i = branch->first; i < branch->end; i++) {
        struct walker walker = w->walkers.items[i];
        if (w->tree.items[walker.node].parent)
            w->walkers.items[end++] =
                walker_at(w, w->tree.items[walker.node].parent, walker.weight, walker.variance);
    }
    split(w, branch->first, end, branch->depth + 1);
}

static void open_root(struct walk *w)
{
    if (!w->options->inverted) {
        open_callees(w, 0, 0);
        return;
    }
    for (uint32_t i = 1; i < w->tree.len; i++)
        if (w->tree.items[i].self)
            dfp_push(&w->walkers, walker_at(w, i, w->tree.items[i].self, call_at(w, i)->self));
    split(w, 0, w->walkers.len, 0);
}

static struct dfp_tree_row next_row(struct walk *w)
{
    struct branch branch = w->pending.items[--w->pending.len];
    uint32_t node = w->walkers.items[branch.first].node;
    int64_t self = !w->options->inverted ? w->tree.items[node].self : branch.depth == 0 ? branch.total : 0;
    bool restored = true;
    struct dfp_self_and_total weight = dfp_self_and_total(self, branch.total, w->whole);
    int64_t variance = 0;

    for (uint32_t i = branch.first; i < branch.end; i++) {
        restored &= w->restored[w->tree.items[w->walkers.items[i].node].key];
        variance += w->walkers.items[i].variance;
    }
    weight.total_margin = dfp_margin_of_units(w->profile, variance);
    weight.self_margin = dfp_margin_of_units(w->profile, !w->options->inverted ? call_at(w, node)->self
                                                         : self                ? variance
                                                                               : 0);
    if (w->options->inverted)
        open_callers(w, &branch);
    else
        open_callees(w, node, branch.depth + 1);
    return (struct dfp_tree_row){branch.function, branch.depth, weight, restored};
}

const struct dfp_branches *dfp_branches_of(struct dfp_arena *arena, const struct dfp_profile *p,
                                           const struct dfp_tree_options *options)
{
    struct walk w = {.options = options, .profile = p, .whole = dfp_whole_weight(p)};
    int64_t *variances = dfp_stack_variances(p);
    struct dfp_branches *branches = dfp_keep(arena, (struct dfp_branches){.options = *options});

    dfp_calls_init(&w.calls, p, options->merge_recursion);
    if (variances)
        dfp_calls_weigh(&w.calls, p, variances);
    w.restored = dfp_restored_calls(&w.calls, p);
    w.tree = dfp_series_tree(&w.calls, dfp_weight_series(p));
    w.children = dfp_group_by(&w.tree, parent, w.tree.len);
    for (open_root(&w); w.pending.len;)
        dfp_add(arena, &branches->rows, next_row(&w));
    branches->hidden = w.hidden;
    dfp_groups_free(&w.children);
    dfp_array_free(&w.pending);
    dfp_array_free(&w.walkers);
    dfp_array_free(&w.tree);
    free(w.restored);
    free(variances);
    dfp_calls_deinit(&w.calls);
    return branches;
}
