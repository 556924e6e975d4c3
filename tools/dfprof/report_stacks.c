/* The page's stack tree, by source line, and the exact weight of each scope on each of its nodes. */
#include "report_columns.h"
#include "report_detail.h"

#include "analysis/calls/names.h"
#include "base/memory.h"

#include <math.h>
#include <string.h>

enum {
    MAX_NODES = 400000,
    MAX_TOTALS = 600000,
    MAX_NAME_BYTES = 2 << 20,
    NAME_OVERHEAD_BYTES = 24,
    LONGEST_NAME = 4000,
};

/* Sites are named by their first frame. Frame 0 is none, so it can stand for the calls that were merged. */
enum { MERGED_SITE = 0 };
#define MERGED_NAME "[rare calls, merged]"

struct tree {
    DFP_ARRAY(struct dfp_stack) nodes; /* from 1; `frame` is a site */
    struct dfp_map index;
};

struct total {
    int64_t weight;
    uint32_t series, row, node;
};

struct totals {
    DFP_ARRAY(struct total) rows;
    struct dfp_map index;
};

/* Everything that was sampled. */
struct whole {
    struct tree tree;
    struct totals totals;
    uint32_t *node_of_stack;
    double *node_share, *leaf_share; /* of a series, summed over them: under a node; in a function itself */
};

/* As much of it as fits the page. */
struct shown {
    struct tree tree;
    struct totals totals;
    uint32_t *node_of_whole;
    bool *named; /* by function */
    size_t name_bytes;
};

static uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t site)
{
    uint32_t *child = dfp_map_slot(&tree->index, parent, site);

    if (!*child)
        *child = dfp_push(&tree->nodes, (struct dfp_stack){parent, site});
    return *child;
}

static void add_total(struct totals *totals, struct total total)
{
    uint32_t *place = dfp_map_slot(&totals->index, (uint64_t)total.series << 32 | total.row, total.node);

    if (*place)
        totals->rows.items[*place - 1].weight =
            dfp_add_saturating(totals->rows.items[*place - 1].weight, total.weight);
    else
        *place = dfp_push(&totals->rows, total) + 1;
}

/* ---- The whole tree ---- */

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
    dfp_resize(&whole->tree.nodes, 1);
    whole->node_of_stack = dfp_alloc(profile->stacks.len, sizeof *whole->node_of_stack);
    for (uint32_t id = 1; id < profile->stacks.len; id++) {
        struct dfp_stack stack = profile->stacks.items[id];
        whole->node_of_stack[id] =
            tree_child(&whole->tree, whole->node_of_stack[stack.parent], site_of_frame[stack.frame]);
    }
    dfp_map_free(&whole->tree.index);
    dfp_map_free(&sites);
    free(site_of_frame);
}

static void add_series(const struct report_detail *detail, uint32_t series, struct whole *whole)
{
    const struct dfp_profile *profile = detail->profile;
    uint32_t first = whole->totals.rows.len;
    double sum = 0;

    dfp_each (sample, &profile->series.items[series].samples) {
        sum += fabs((double)sample->weight);
        if (sample->weight)
            add_total(&whole->totals, (struct total){sample->weight, series, report_row_of(detail, sample),
                                                     whole->node_of_stack[sample->stack]});
    }
    dfp_map_free(&whole->totals.index);
    for (uint32_t i = first; i < whole->totals.rows.len; i++) {
        const struct total *total = &whole->totals.rows.items[i];
        double share = fabs((double)total->weight) / sum;
        whole->node_share[total->node] += share;
        whole->leaf_share[profile->frames.items[whole->tree.nodes.items[total->node].frame].function] +=
            share;
    }
}

static void whole_init(struct whole *whole, const struct report_detail *detail)
{
    *whole = (struct whole){0};
    merge_addresses(detail->profile, whole);
    whole->node_share = dfp_alloc(whole->tree.nodes.len, sizeof *whole->node_share);
    whole->leaf_share = dfp_alloc(detail->profile->functions.len, sizeof *whole->leaf_share);
    for (uint32_t series = 0; series < detail->profile->series.len; series++)
        add_series(detail, series, whole);
    for (uint32_t node = whole->tree.nodes.len - 1; node; node--)
        whole->node_share[whole->tree.nodes.items[node].parent] += whole->node_share[node];
}

static void whole_deinit(struct whole *whole)
{
    dfp_array_free(&whole->tree.nodes);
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
        shown->name_bytes += NAME_OVERHEAD_BYTES + strnlen(name, LONGEST_NAME);
        shown->named[function] = true;
    }
    return tree_child(&shown->tree, parent, site);
}

static bool fits(const struct shown *shown)
{
    bool nothing_to_merge = shown->tree.nodes.len <= 2; /* the root and a MERGED_SITE */

    return nothing_to_merge || (shown->tree.nodes.len <= MAX_NODES && shown->totals.rows.len <= MAX_TOTALS &&
                                shown->name_bytes <= MAX_NAME_BYTES);
}

static void shown_deinit(struct shown *shown)
{
    dfp_array_free(&shown->tree.nodes);
    dfp_map_free(&shown->tree.index);
    dfp_array_free(&shown->totals.rows);
    dfp_map_free(&shown->totals.index);
    free(shown->node_of_whole);
    free(shown->named);
}

/* Keeps the nodes above a share. What was sampled in a lighter one hangs under its nearest kept caller,
 * behind a MERGED_SITE, and keeps its own function if that is heavy elsewhere. Stops early when it does not
 * fit. */
static void shown_init(struct shown *shown, const struct dfp_profile *profile, const struct whole *whole,
                       double least_share)
{
    const struct dfp_stack *nodes = whole->tree.nodes.items;
    uint32_t *kept_above = dfp_alloc(whole->tree.nodes.len, sizeof *kept_above);

    *shown = (struct shown){.node_of_whole = dfp_alloc(whole->tree.nodes.len, sizeof(uint32_t)),
                            .named = dfp_alloc(profile->functions.len, sizeof(bool))};
    dfp_resize(&shown->tree.nodes, 1);
    for (uint32_t node = 1; node < whole->tree.nodes.len && fits(shown); node++) {
        kept_above[node] = kept_above[nodes[node].parent];
        if (whole->node_share[node] > least_share)
            kept_above[node] = shown->node_of_whole[node] =
                show_child(shown, profile, kept_above[node], nodes[node].frame);
    }
    for (uint32_t i = 0; i < whole->totals.rows.len && fits(shown); i++) {
        struct total total = whole->totals.rows.items[i];
        struct dfp_stack leaf = nodes[total.node];
        uint32_t *place = &shown->node_of_whole[total.node];
        if (total.node && !*place) {
            bool heavy = whole->leaf_share[profile->frames.items[leaf.frame].function] > least_share;
            *place = kept_above[total.node];
            if (!heavy || (leaf.parent && whole->node_share[leaf.parent] <= least_share))
                *place = show_child(shown, profile, *place, MERGED_SITE);
            if (heavy)
                *place = show_child(shown, profile, *place, leaf.frame);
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

/* ---- Writing ---- */

/* Each node's place in preorder, in which a subtree is a run of ids. */
static uint32_t *preorder(const struct tree *tree)
{
    uint32_t *size = dfp_alloc(tree->nodes.len, sizeof *size);
    uint32_t *place = dfp_alloc(tree->nodes.len, sizeof *place),
             *used = dfp_alloc(tree->nodes.len, sizeof *used);

    for (uint32_t node = tree->nodes.len - 1; node; node--)
        size[tree->nodes.items[node].parent] += ++size[node];
    for (uint32_t node = 1; node < tree->nodes.len; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        place[node] = place[parent] + 1 + used[parent];
        used[parent] += size[node];
    }
    free(size);
    free(used);
    return place;
}

/* Functions, files and sites get their ids on the page as they are first used. */
struct dictionary {
    const struct dfp_profile *profile;
    json_t *functions, *files;
    struct report_columns sites;
    struct dfp_map function_ids, file_ids, site_ids; /* the id plus one */
};

static json_t *bounded_name(const char *name)
{
    size_t len = strnlen(name, LONGEST_NAME);

    while ((name[len] & 0xc0) == 0x80)
        len--;
    return json_sprintf("%.*s%s", (int)len, name, name[len] ? "…" : "");
}

static uint32_t file_id(struct dictionary *d, uint32_t file)
{
    uint32_t *id = dfp_map_slot(&d->file_ids, file, 0);

    if (!*id) {
        json_array_append_new(d->files, json_string(dfp_text(d->profile, file)));
        *id = (uint32_t)json_array_size(d->files);
    }
    return *id - 1;
}

static json_t *function_json(struct dictionary *d, uint32_t id)
{
    const struct dfp_function *function = &d->profile->functions.items[id];
    const char *name = id ? dfp_text(d->profile, function->name) : MERGED_NAME;
    json_t *short_name = dfp_short_name(d->profile, id);
    const char *compact =
        id && strcmp(name, json_string_value(short_name)) != 0 ? json_string_value(short_name) : "";
    json_t *row =
        json_pack("[i o o i i i i o]", id, bounded_name(name), bounded_name(compact),
                  file_id(d, d->profile->modules.items[function->module].path), file_id(d, function->file),
                  function->line, id ? function->flags : DFP_FUNCTION_SYNTHETIC,
                  bounded_name(dfp_text(d->profile, function->aliases)));

    json_decref(short_name);
    return row;
}

static uint32_t function_id(struct dictionary *d, uint32_t function)
{
    uint32_t *id = dfp_map_slot(&d->function_ids, function, 0);

    if (!*id) {
        json_array_append_new(d->functions, function_json(d, function));
        *id = (uint32_t)json_array_size(d->functions);
    }
    return *id - 1;
}

static uint32_t site_id(struct dictionary *d, uint32_t site)
{
    const struct dfp_frame *frame = &d->profile->frames.items[site];
    uint32_t *id = dfp_map_slot(&d->site_ids, site, 0);

    if (!*id) {
        uint32_t function = function_id(d, frame->function);
        report_add_row(&d->sites, function, file_id(d, frame->file), frame->line,
                       frame->flags & DFP_FRAME_INLINED);
        *id = d->sites.rows;
    }
    return *id - 1;
}

static void write_tree(struct report_detail *detail, const struct tree *tree, const uint32_t *place)
{
    struct dictionary d = {.profile = detail->profile,
                           .functions = json_array(),
                           .files = json_array(),
                           .sites.names = {"function", "file", "line", "inlined"}};
    struct report_columns nodes = {.names = {"up", "site"}};
    uint32_t *at_place = dfp_alloc(tree->nodes.len, sizeof *at_place);

    for (uint32_t node = 0; node < tree->nodes.len; node++)
        at_place[place[node]] = node;
    for (uint32_t i = 0; i < tree->nodes.len; i++) {
        struct dfp_stack node = tree->nodes.items[at_place[i]];
        report_add_row(&nodes, i - place[node.parent], site_id(&d, node.frame));
    }
    json_object_set_new(detail->json, "functions", d.functions);
    json_object_set_new(detail->json, "files", d.files);
    json_object_set_new(detail->json, "sites", report_columns_finish(&d.sites));
    json_object_set_new(detail->json, "nodes", report_columns_finish(&nodes));
    dfp_map_free(&d.function_ids);
    dfp_map_free(&d.file_ids);
    dfp_map_free(&d.site_ids);
    free(at_place);
}

static int compare_totals(const void *left, const void *right)
{
    const struct total *a = left, *b = right;

    if (a->series != b->series)
        return DFP_ORDER(a->series, b->series);
    return a->row != b->row ? DFP_ORDER(a->row, b->row) : DFP_ORDER(a->node, b->node);
}

static void write_totals(struct report_detail *detail, struct totals *totals, const uint32_t *place)
{
    struct report_columns table = {.names = {"+series", "+scope", "+node", "weight"}};

    dfp_each (total, &totals->rows)
        total->node = place[total->node];
    dfp_sort(&totals->rows, compare_totals);
    dfp_each (total, &totals->rows)
        report_add_row(&table, total->series, total->row, total->node, total->weight);
    json_object_set_new(detail->json, "totals", report_columns_finish(&table));
}

void report_add_stacks(struct report_detail *detail)
{
    const struct dfp_profile *profile = detail->profile;
    struct whole whole;
    struct shown shown;

    whole_init(&whole, detail);
    double least_share = fit(&shown, profile, &whole);
    if (least_share > 0)
        json_object_set_new(
            detail->thinned, "stacks",
            json_sprintf(
                "To keep the page small, call paths with at most %.2g%% of the total are merged "
                "into " MERGED_NAME
                ". Totals are exact, and so is the self figure of each function above that share; an "
                "inclusive figure leaves out the merged calls.",
                least_share * 100));

    uint32_t *place = preorder(&shown.tree);
    write_tree(detail, &shown.tree, place);
    write_totals(detail, &shown.totals, place);
    detail->node_of_stack = dfp_alloc(profile->stacks.len, sizeof *detail->node_of_stack);
    for (uint32_t stack = 0; stack < profile->stacks.len; stack++)
        detail->node_of_stack[stack] = place[shown.node_of_whole[whole.node_of_stack[stack]]];
    free(place);
    shown_deinit(&shown);
    whole_deinit(&whole);
}
