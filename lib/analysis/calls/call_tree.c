#include "analysis/calls/call_tree.h"

#include "base/memory.h"

void dfp_call_tree_init(struct dfp_call_tree *tree)
{
    *tree = (struct dfp_call_tree){0};
    dfp_resize(&tree->calls, 1);
}

void dfp_call_tree_deinit(struct dfp_call_tree *tree)
{
    dfp_array_free(&tree->calls);
    dfp_map_free(&tree->children);
}

uint32_t dfp_call_child(struct dfp_call_tree *tree, uint32_t parent, uint32_t key)
{
    uint32_t *child = dfp_map_slot(&tree->children, parent, key);

    if (!*child)
        *child = dfp_push(
            &tree->calls,
            (struct dfp_call){.parent = parent, .depth = tree->calls.items[parent].depth + 1, .key = key});
    return *child;
}

uint32_t *dfp_call_tree_add_stacks(struct dfp_call_tree *tree, const struct dfp_profile *profile,
                                   const uint32_t *key_of_frame)
{
    uint32_t *call_of_stack = dfp_alloc(profile->stacks.len, sizeof *call_of_stack);

    for (uint32_t i = 1; i < profile->stacks.len; i++) {
        struct dfp_stack stack = profile->stacks.items[i];
        uint32_t key = key_of_frame ? key_of_frame[stack.frame] : profile->frames.items[stack.frame].function;
        call_of_stack[i] = dfp_call_child(tree, call_of_stack[stack.parent], key);
    }
    return call_of_stack;
}

uint32_t dfp_place_stack(struct dfp_stack_placer *placer, uint32_t base, uint32_t stack)
{
    const struct dfp_stack *stacks = placer->profile->stacks.items;
    uint32_t call = 0;

    for (; stack && !(call = dfp_map_get(&placer->placed, base, stack)); stack = stacks[stack].parent)
        dfp_push(&placer->pending, stack);
    for (call = call ? call : base; placer->pending.len;) {
        stack = placer->pending.items[--placer->pending.len];
        call = dfp_call_child(placer->tree, call, placer->key_of_frame(placer->context, stacks[stack].frame));
        *dfp_map_slot(&placer->placed, base, stack) = call;
    }
    return call;
}

void dfp_stack_placer_deinit(struct dfp_stack_placer *placer)
{
    dfp_map_free(&placer->placed);
    dfp_array_free(&placer->pending);
}

void dfp_calls_sum(dfp_call_array *calls)
{
    dfp_each (call, calls)
        call->total = call->self;
    for (uint32_t i = calls->len - 1; i > 0; i--)
        calls->items[calls->items[i].parent].total += calls->items[i].total;
}

struct sibling_order {
    const struct dfp_call *calls;
    dfp_key_order *order;
    void *context;
};

static int by_parent_and_key(const void *a, const void *b, void *sibling_order)
{
    const struct sibling_order *by = sibling_order;
    const struct dfp_call *x = &by->calls[*(const uint32_t *)a], *y = &by->calls[*(const uint32_t *)b];

    return x->parent != y->parent ? DFP_ORDER(x->parent, y->parent) : by->order(by->context, x->key, y->key);
}

uint32_t *dfp_calls_preorder(const dfp_call_array *calls, dfp_key_order *order, void *context)
{
    uint32_t count = calls->len, *visit = dfp_alloc(count, sizeof *visit);
    uint32_t *size = dfp_alloc(count, sizeof *size), *place = dfp_alloc(count, sizeof *place);
    uint32_t *used = dfp_alloc(count, sizeof *used); /* places that a call's children have taken so far */

    for (uint32_t i = count - 1; i > 0; i--) {
        size[calls->items[i].parent] += ++size[i];
        visit[i] = i;
    }
    /* Sorted by parent or not, a call is visited after its parent has its place. */
    if (order)
        qsort_r(visit + 1, count - 1, sizeof *visit, by_parent_and_key,
                &(struct sibling_order){calls->items, order, context});
    for (uint32_t i = 1; i < count; i++) {
        uint32_t call = visit[i], parent = calls->items[call].parent;
        place[call] = place[parent] + 1 + used[parent];
        used[parent] += size[call];
    }
    free(used);
    free(size);
    free(visit);
    return place;
}

void dfp_calls_sort(dfp_call_array *calls, dfp_key_order *order, void *context)
{
    uint32_t *place = dfp_calls_preorder(calls, order, context);
    dfp_call_array sorted = {0};

    dfp_resize(&sorted, calls->len);
    for (uint32_t i = 0; i < calls->len; i++) {
        sorted.items[place[i]] = calls->items[i];
        sorted.items[place[i]].parent = place[calls->items[i].parent];
    }
    dfp_array_free(calls);
    *calls = sorted;
    free(place);
}

void dfp_call_keys(const dfp_call_array *calls, uint32_t call, dfp_u32_array *keys)
{
    dfp_resize(keys, calls->items[call].depth);
    for (; call; call = calls->items[call].parent)
        keys->items[calls->items[call].depth - 1] = calls->items[call].key;
}
