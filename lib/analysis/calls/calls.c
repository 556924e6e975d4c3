#include "analysis/calls/calls.h"

#include "analysis/calls/syscall_helpers.h"
#include "analysis/heap/estimate.h"
#include "base/memory.h"
#include "profile/totals.h"

/* Its caller has been merged already. */
static uint32_t merge_call(struct dfp_calls *calls, uint32_t id)
{
    struct dfp_call *all = calls->tree.calls.items, *call = &all[id];
    uint32_t parent = calls->merged_into[call->parent];
    bool moves = parent != call->parent;

    call->parent = parent;
    call->depth = all[parent].depth + 1;
    if (parent && all[parent].key == call->key)
        return parent;
    if (!moves)
        return id;
    uint32_t *twin = dfp_map_slot(&calls->tree.children, parent, call->key);
    return *twin = *twin ? *twin : id;
}

void dfp_calls_init(struct dfp_calls *calls, const struct dfp_profile *p, bool merge_recursion)
{
    dfp_call_tree_init(&calls->tree);
    uint32_t no_stack = dfp_push(&calls->tree.calls, (struct dfp_call){.depth = 1});
    calls->of_stack = dfp_call_tree_add_stacks(&calls->tree, p, NULL);
    calls->of_stack[0] = no_stack;
    calls->node_of_call = dfp_alloc(calls->tree.calls.len, sizeof *calls->node_of_call);
    calls->merged_into = dfp_alloc(calls->tree.calls.len, sizeof *calls->merged_into);
    for (uint32_t i = 1; i < calls->tree.calls.len; i++)
        calls->merged_into[i] = merge_recursion ? merge_call(calls, i) : i;
    for (uint32_t i = 1; i < p->stacks.len; i++)
        calls->of_stack[i] = calls->merged_into[calls->of_stack[i]];
    dfp_map_free(&calls->tree.children);
}

void dfp_calls_deinit(struct dfp_calls *calls)
{
    dfp_call_tree_deinit(&calls->tree);
    free(calls->of_stack);
    free(calls->merged_into);
    free(calls->node_of_call);
}

void dfp_calls_weigh(struct dfp_calls *calls, const struct dfp_profile *p, const int64_t *stack_weights)
{
    dfp_each (call, &calls->tree.calls)
        call->self = 0;
    for (uint32_t i = 0; i < p->stacks.len; i++)
        calls->tree.calls.items[calls->of_stack[i]].self += stack_weights[i];
    dfp_calls_sum(&calls->tree.calls);
}

void dfp_tree_begin(dfp_tree *tree)
{
    tree->len = 0;
    dfp_resize(tree, 1);
}

void dfp_tree_add(dfp_tree *tree, struct dfp_calls *calls, const struct dfp_sample *sample)
{
    const struct dfp_call *all = calls->tree.calls.items;
    uint32_t leaf = calls->of_stack[sample->stack], known = leaf, first = tree->len, added = 0;

    for (; known && !calls->node_of_call[known]; known = all[known].parent)
        added++;
    if (added)
        dfp_resize(tree, (size_t)first + added);
    for (uint32_t call = leaf, node = first + added; node-- > first; call = all[call].parent) {
        tree->items[node].key = call;
        tree->items[node].parent = node > first ? node - 1 : calls->node_of_call[known];
        tree->items[node].depth = tree->items[calls->node_of_call[known]].depth + 1 + node - first;
        calls->node_of_call[call] = node;
    }
    tree->items[calls->node_of_call[leaf]].self += sample->weight;
}

void dfp_tree_end(dfp_tree *tree, struct dfp_calls *calls)
{
    dfp_calls_sum(tree);
    dfp_each (node, tree)
        calls->node_of_call[node->key] = 0;
}

dfp_tree dfp_series_tree(struct dfp_calls *calls, const struct dfp_series *series)
{
    dfp_tree tree = {0};

    dfp_tree_begin(&tree);
    for (uint32_t i = 0; series && i < series->samples.len; i++)
        dfp_tree_add(&tree, calls, &series->samples.items[i]);
    dfp_tree_end(&tree, calls);
    return tree;
}

int64_t dfp_whole_weight(const struct dfp_profile *p)
{
    return p->series.len ? dfp_series_totals(dfp_weight_series(p)).total : 0;
}

static bool serves_its_caller(const struct dfp_profile *p, uint32_t stack)
{
    return p->stacks.items[stack].parent &&
           (dfp_stack_function(p, stack)->flags & DFP_FUNCTION_KERNEL || dfp_is_syscall_helper(p, stack));
}

int64_t *dfp_stack_weights(const struct dfp_profile *p, const struct dfp_series *series)
{
    int64_t *weights = dfp_alloc(p->stacks.len, sizeof *weights);

    for (uint32_t i = 0; series && i < series->samples.len; i++)
        weights[series->samples.items[i].stack] += series->samples.items[i].weight;
    for (uint32_t i = dfp_counts_waits(p, series) ? p->stacks.len - 1 : 0; i > 0; i--) {
        if (weights[i] && serves_its_caller(p, i)) {
            weights[p->stacks.items[i].parent] += weights[i];
            weights[i] = 0;
        }
    }
    return weights;
}

uint32_t dfp_user_function(const struct dfp_profile *p, uint32_t stack)
{
    while (serves_its_caller(p, stack))
        stack = p->stacks.items[stack].parent;
    return dfp_leaf_function(p, stack);
}

int dfp_by_self(const void *a, const void *b)
{
    const struct dfp_rank *x = a, *y = b;
    return x->self != y->self ? DFP_ORDER(y->self, x->self) : dfp_by_total(a, b);
}

int dfp_by_total(const void *a, const void *b)
{
    const struct dfp_rank *x = a, *y = b;
    return x->total != y->total ? DFP_ORDER(y->total, x->total)
           : x->self != y->self ? DFP_ORDER(y->self, x->self)
                                : DFP_ORDER(x->key, y->key);
}

struct stack_links {
    int64_t inclusive;
    uint32_t child, sibling;
};

/* Links only the stacks that have weight under them. */
static struct stack_links *link_stacks(const struct dfp_profile *p, const int64_t *weights)
{
    struct stack_links *links = dfp_alloc(p->stacks.len, sizeof *links);

    for (uint32_t i = p->stacks.len - 1; i > 0; i--) {
        struct stack_links *parent = &links[p->stacks.items[i].parent];
        if (!weights[i] && !links[i].child)
            continue;
        links[i].inclusive += weights[i];
        parent->inclusive += links[i].inclusive;
        links[i].sibling = parent->child;
        parent->child = i;
    }
    return links;
}

/* A node adds to its key's total only when no node above it has that key. */
dfp_ranking dfp_rank_keys(const struct dfp_profile *p, const int64_t *weights, const uint32_t *key_of_stack,
                          uint32_t key_count)
{
    struct stack_links *links = link_stacks(p, weights);
    uint32_t *open = dfp_alloc(key_count, sizeof *open), kept = 0;
    dfp_ranking ranking = {0};

    dfp_resize(&ranking, key_count);
    ranking.items[0].self = ranking.items[0].total = weights[0];
    for (uint32_t node = links[0].child; node;) {
        struct dfp_rank *rank = &ranking.items[key_of_stack[node]];
        rank->self += weights[node];
        if (!open[key_of_stack[node]]++)
            rank->total += links[node].inclusive;
        uint32_t next = links[node].child;
        for (; !next && node; node = p->stacks.items[node].parent) {
            open[key_of_stack[node]]--;
            next = links[node].sibling;
        }
        node = next;
    }
    for (uint32_t key = 0; key < key_count; key++)
        if (ranking.items[key].self || ranking.items[key].total)
            ranking.items[kept++] = (struct dfp_rank){ranking.items[key].self, ranking.items[key].total, key,
                                                      DFP_UNMEASURED, DFP_UNMEASURED};
    ranking.len = kept;
    dfp_sort(&ranking, dfp_by_self);
    free(open);
    free(links);
    return ranking;
}

dfp_ranking dfp_rank_functions(const struct dfp_profile *p, const int64_t *weights)
{
    uint32_t *keys = dfp_alloc(p->stacks.len, sizeof *keys);

    for (uint32_t i = 1; i < p->stacks.len; i++)
        keys[i] = dfp_leaf_function(p, i);
    dfp_ranking ranking = dfp_rank_keys(p, weights, keys, p->functions.len);
    free(keys);
    return ranking;
}

static dfp_ranking rank_by(const struct dfp_profile *p, const int64_t *weights, const uint32_t *keys,
                           uint32_t count)
{
    return keys ? dfp_rank_keys(p, weights, keys, count) : dfp_rank_functions(p, weights);
}

dfp_ranking dfp_rank_weight(const struct dfp_profile *p, const uint32_t *keys, uint32_t key_count)
{
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p)), *variances = dfp_stack_variances(p);
    dfp_ranking ranking = rank_by(p, weights, keys, key_count);

    if (variances) {
        dfp_ranking units = rank_by(p, variances, keys, key_count);
        struct dfp_rank *by_key = dfp_alloc(keys ? key_count : p->functions.len, sizeof *by_key);
        dfp_each (rank, &units)
            by_key[rank->key] = *rank;
        dfp_each (rank, &ranking) {
            rank->self_margin = dfp_margin_of_units(p, by_key[rank->key].self);
            rank->total_margin = dfp_margin_of_units(p, by_key[rank->key].total);
        }
        dfp_array_free(&units);
        free(by_key);
    }
    free(variances);
    free(weights);
    return ranking;
}
