#include "formats/write/call_pairs.h"

#include "base/memory.h"

/* A node on the way from the root to the current one. */
struct step {
    uint32_t callee;
    uint32_t pair;  /* one more than its place; 0 for a hidden callee */
    uint32_t shown; /* the nearest node, from this one up, that is not hidden */
};

static uint32_t find_pair(struct dfp_call_pairs *result, struct dfp_map *places, struct dfp_call_pair pair)
{
    uint32_t *place = dfp_map_slot(places, pair.site, (uint64_t)pair.callee << 1 | pair.indirect);
    return *place = *place ? *place : dfp_push(&result->pairs, pair) + 1;
}

struct dfp_call_pairs dfp_call_pairs_of(const struct dfp_call_tree *tree, const bool *hidden)
{
    struct dfp_call_pairs result = {0};
    struct dfp_map places = {0};
    DFP_ARRAY(struct step) way = {0};
    /* How often each is on the way. */
    uint32_t *open_callees = dfp_alloc(tree->callees.len, sizeof *open_callees);
    uint32_t *open_pairs = dfp_alloc(tree->nodes.len, sizeof *open_pairs);

    dfp_resize(&result.sums, tree->callees.len);
    dfp_resize(&way, 1);
    for (uint32_t i = 1; i < tree->nodes.len; i++) {
        const struct dfp_call_node *node = &tree->nodes.items[i];
        for (; way.len > node->depth; way.len--) {
            open_callees[dfp_last(&way)->callee]--;
            open_pairs[dfp_last(&way)->pair]--;
        }
        int64_t outermost = open_callees[node->callee]++ ? 0 : node->total;
        result.sums.items[node->callee].self += node->self;
        result.sums.items[node->callee].total += outermost;

        struct step step = {.callee = node->callee, .shown = dfp_last(&way)->shown};
        if (!hidden || !hidden[node->callee]) {
            step.pair = find_pair(&result, &places,
                                  (struct dfp_call_pair){.site = tree->nodes.items[step.shown].site,
                                                         .callee = node->callee,
                                                         .indirect = step.shown != node->parent});
            step.shown = i;
            struct dfp_call_pair *pair = &result.pairs.items[step.pair - 1];
            pair->self += node->self;
            pair->total += open_pairs[step.pair] ? 0 : node->total;
            pair->outermost += outermost;
        }
        open_pairs[step.pair]++;
        dfp_push(&way, step);
    }
    free(open_pairs);
    free(open_callees);
    dfp_array_free(&way);
    dfp_map_free(&places);
    return result;
}

void dfp_call_pairs_free(struct dfp_call_pairs *pairs)
{
    dfp_array_free(&pairs->sums);
    dfp_array_free(&pairs->pairs);
}
