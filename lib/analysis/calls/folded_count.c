#include "analysis/calls/folded_count.h"

#include "base/memory.h"
#include "profile/code.h"

#include <string.h>

struct dfp_counted_call {
    uint32_t parent;
    uint32_t passed, counted; /* the latest tree that holds it, and the latest in which it is a row */
    bool never_folds;         /* the root of a cut stack */
};

void dfp_folded_counter_init(struct dfp_folded_counter *counter, const struct dfp_calls *calls,
                             const struct dfp_profile *p)
{
    *counter = (struct dfp_folded_counter){.call_of_stack = calls->of_stack,
                                           .calls = dfp_alloc(calls->tree.calls.len, sizeof *counter->calls)};
    for (uint32_t i = 1; i < calls->tree.calls.len; i++) {
        const struct dfp_call *call = &calls->tree.calls.items[i];
        counter->calls[i].parent = call->parent;
        counter->calls[i].never_folds =
            !call->parent && !strcmp(dfp_function_name(p, call->key), DFP_TRUNCATED_NAME);
    }
}

void dfp_folded_counter_deinit(struct dfp_folded_counter *counter)
{
    free(counter->calls);
}

static void count_once(struct dfp_counted_call *call, uint32_t tree, struct dfp_folded_count *count)
{
    count->rows += call->counted != tree;
    call->counted = tree;
}

/* A row is a call in which a stack ends, or in which it joins one that was seen before. */
bool dfp_count_folded(struct dfp_folded_counter *counter, const struct dfp_sample *samples, uint32_t len,
                      struct dfp_folded_count *count)
{
    struct dfp_counted_call *calls = counter->calls;
    uint32_t tree = ++counter->trees;

    *count = (struct dfp_folded_count){0};
    calls[0].passed = tree;
    for (const struct dfp_sample *sample = samples; len; len--, sample++) {
        if (sample->weight < 0)
            return false;
        if (!sample->weight)
            continue;
        uint32_t call = counter->call_of_stack[sample->stack], below = 0;
        count_once(&calls[call], tree, count);
        for (; calls[call].passed != tree; call = calls[call].parent) {
            calls[call].passed = tree;
            below = call;
        }
        count->roots += !call;
        if (call || calls[below].never_folds)
            count_once(&calls[call ? call : below], tree, count);
    }
    return true;
}
