#include "analysis/report/stacks.h"

#include "analysis/calls/call_tree.h"
#include "base/memory.h"

#include <math.h>
#include <string.h>

enum { MAX_NODES = 400000, MAX_TOTALS = 600000, MAX_NAME_BYTES = 2 << 20, NAME_OVERHEAD_BYTES = 24 };

struct totals {
    DFP_ARRAY(struct dfp_node_total) rows;
    struct dfp_map index;
};

/* Everything that was sampled. */
struct whole {
    struct dfp_call_tree tree;
    struct totals totals;
    uint32_t *node_of_stack;
    double *node_share, *leaf_share; /* of a series, summed over them: under a node; in a function itself */
};

/* As much of it as fits the page. */
struct shown {
    struct dfp_call_tree tree;
    struct totals totals;
    uint32_t *node_of_whole;
    bool *named; /* by function */
    size_t name_bytes;
};

static void add_total(struct totals *totals, struct dfp_node_total total)
{
    uint32_t *place = dfp_map_slot(&totals->index, (uint64_t)total.series << 32 | total.row, total.node);

    if (*place)
        totals->rows.items[*place - 1].weight =
            dfp_add_saturating(totals->rows.items[*place - 1].weight, total.weight);
    else
        *place = dfp_push(&totals->rows, total) + 1;
}

/* ---- The whole tree ---- */

/* A key of the tree is the first frame of its function and line. */
static void merge_addresses(const struct dfp_profile *profile, struct whole *whole)
{
    uint32_t *site_of_frame = dfp_alloc(profile->frames.len, sizeof *site_of_frame);
    struct dfp_map sites = {0};

    for (uint32_t id = 1; id < profile->frames.len; id++) {
        const struct dfp_frame *frame = &profile->frames.items[id];
        uint32_t *site = dfp_map_slot(&sites, (uint64_t)frame->function << 32 | frame->flags,
                                      (uint64_t)frame->file << 32 | frame->line);
        site_of_frame[id] = *site = *site ? *site : id;
    }
    dfp_call_tree_init(&whole->tree);
    whole->node_of_stack = dfp_call_tree_add_stacks(&whole->tree, profile, site_of_frame);
    dfp_map_free(&whole->tree.children); /* nothing more is added */
    dfp_map_free(&sites);
    free(site_of_frame);
}

static void add_series(const struct dfp_model *model, uint32_t series, struct whole *whole)
{
    const struct dfp_profile *profile = model->rollup.profile;
    uint32_t first = whole->totals.rows.len;
    double sum = 0;

    dfp_each (sample, &profile->series.items[series].samples) {
        sum += fabs((double)sample->weight);
        if (sample->weight)
            add_total(&whole->totals,
                      (struct dfp_node_total){sample->weight, series, dfp_model_row(model, sample),
                                              whole->node_of_stack[sample->stack]});
    }
    dfp_map_free(&whole->totals.index);
    for (uint32_t i = first; i < whole->totals.rows.len; i++) {
        const struct dfp_node_total *total = &whole->totals.rows.items[i];
        double share = fabs((double)total->weight) / sum;
        whole->node_share[total->node] += share;
        whole->leaf_share[profile->frames.items[whole->tree.calls.items[total->node].key].function] += share;
    }
}

static void whole_init(struct whole *whole, const struct dfp_model *model)
{
    *whole = (struct whole){0};
    merge_addresses(model->rollup.profile, whole);
    whole->node_share = dfp_alloc(whole->tree.calls.len, sizeof *whole->node_share);
    whole->leaf_share = dfp_alloc(model->rollup.profile->functions.len, sizeof *whole->leaf_share);
    for (uint32_t series = 0; series < model->rollup.profile->series.len; series++)
        add_series(model, series, whole);
    for (uint32_t node = whole->tree.calls.len - 1; node; node--)
        whole->node_share[whole->tree.calls.items[node].parent] += whole->node_share[node];
}

static void whole_deinit(struct whole *whole)
{
    dfp_call_tree_deinit(&whole->tree);
    dfp_array_free(&whole->totals.rows);
    free(whole->node_of_stack);
    free(whole->node_share);
    free(whole->leaf_share);
}

/* ---- Fitting it to the page ---- */

static uint32_t show_child(struct shown *shown, const struct dfp_profile *profile, uint32_t parent,
                           uint32_t site)
{
    uint32_t function = profile->frames.items[site].function;

    if (!shown->named[function]) {
        const char *name = dfp_text(profile, profile->functions.items[function].name);
        shown->name_bytes += NAME_OVERHEAD_BYTES + strnlen(name, DFP_LONGEST_PAGE_NAME);
        shown->named[function] = true;
    }
    return dfp_call_child(&shown->tree, parent, site);
}

static bool fits(const struct shown *shown)
{
    bool nothing_to_merge = shown->tree.calls.len <= 2; /* the root and a DFP_MERGED_FRAME */

    return nothing_to_merge || (shown->tree.calls.len <= MAX_NODES && shown->totals.rows.len <= MAX_TOTALS &&
                                shown->name_bytes <= MAX_NAME_BYTES);
}

static void shown_deinit(struct shown *shown)
{
    dfp_call_tree_deinit(&shown->tree);
    dfp_array_free(&shown->totals.rows);
    dfp_map_free(&shown->totals.index);
    free(shown->node_of_whole);
    free(shown->named);
}

/* Keeps the nodes above a share. What was sampled in a lighter one hangs under its nearest kept caller,
 * behind a DFP_MERGED_FRAME, and keeps its own function if that is heavy elsewhere. Stops early when it does
 * not fit. */
static void shown_init(struct shown *shown, const struct dfp_profile *profile, const struct whole *whole,
                       double least_share)
{
    const struct dfp_call *nodes = whole->tree.calls.items;
    uint32_t *kept_above = dfp_alloc(whole->tree.calls.len, sizeof *kept_above);

    *shown = (struct shown){.node_of_whole = dfp_alloc(whole->tree.calls.len, sizeof(uint32_t)),
                            .named = dfp_alloc(profile->functions.len, sizeof(bool))};
    dfp_call_tree_init(&shown->tree);
    for (uint32_t node = 1; node < whole->tree.calls.len && fits(shown); node++) {
        kept_above[node] = kept_above[nodes[node].parent];
        if (whole->node_share[node] > least_share)
            kept_above[node] = shown->node_of_whole[node] =
                show_child(shown, profile, kept_above[node], nodes[node].key);
    }
    for (uint32_t i = 0; i < whole->totals.rows.len && fits(shown); i++) {
        struct dfp_node_total total = whole->totals.rows.items[i];
        struct dfp_call leaf = nodes[total.node];
        uint32_t *place = &shown->node_of_whole[total.node];
        if (total.node && !*place) {
            bool heavy = whole->leaf_share[profile->frames.items[leaf.key].function] > least_share;
            *place = kept_above[total.node];
            if (!heavy || (leaf.parent && whole->node_share[leaf.parent] <= least_share))
                *place = show_child(shown, profile, *place, DFP_MERGED_FRAME);
            if (heavy)
                *place = show_child(shown, profile, *place, leaf.key);
        }
        total.node = *place;
        add_total(&shown->totals, total);
    }
    free(kept_above);
}

/* Gives the share at or below which calls were merged; 0 when none were. */
static double fit(struct shown *shown, const struct dfp_profile *profile, const struct whole *whole)
{
    for (double least_share = 0;; least_share = least_share > 0 ? least_share * 2 : 1.0 / MAX_TOTALS) {
        shown_init(shown, profile, whole, least_share);
        if (fits(shown))
            return least_share;
        shown_deinit(shown);
    }
}

static int compare_totals(const void *left, const void *right)
{
    const struct dfp_node_total *a = left, *b = right;

    if (a->series != b->series)
        return DFP_ORDER(a->series, b->series);
    return a->row != b->row ? DFP_ORDER(a->row, b->row) : DFP_ORDER(a->node, b->node);
}

void dfp_page_stacks_init(struct dfp_page_stacks *stacks, const struct dfp_model *model)
{
    const struct dfp_profile *profile = model->rollup.profile;
    struct whole whole;
    struct shown shown;

    whole_init(&whole, model);
    *stacks = (struct dfp_page_stacks){.merged_share = fit(&shown, profile, &whole),
                                       .node_of_stack = dfp_alloc(profile->stacks.len, sizeof(uint32_t))};
    uint32_t *place = dfp_calls_preorder(&shown.tree.calls, NULL, NULL);
    dfp_resize(&stacks->nodes, shown.tree.calls.len);
    for (uint32_t id = 0; id < shown.tree.calls.len; id++) {
        struct dfp_call node = shown.tree.calls.items[id];
        stacks->nodes.items[place[id]] = (struct dfp_stack){place[node.parent], node.key};
    }
    dfp_each (total, &shown.totals.rows) {
        total->node = place[total->node];
        dfp_push(&stacks->totals, *total);
    }
    dfp_sort(&stacks->totals, compare_totals);
    for (uint32_t stack = 0; stack < profile->stacks.len; stack++)
        stacks->node_of_stack[stack] = place[shown.node_of_whole[whole.node_of_stack[stack]]];
    free(place);
    shown_deinit(&shown);
    whole_deinit(&whole);
}

void dfp_page_stacks_deinit(struct dfp_page_stacks *stacks)
{
    dfp_array_free(&stacks->nodes);
    dfp_array_free(&stacks->totals);
    free(stacks->node_of_stack);
}
