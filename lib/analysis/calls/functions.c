#include "analysis/calls/functions.h"

#include "base/memory.h"
#include "profile/code.h"
#include "profile/select.h"

#include <errno.h>
#include <string.h>

enum { HOTTEST_LEAVES = 3 };

static dfp_function_rows rank(struct dfp_arena *arena, const struct dfp_profile *p, uint64_t limit,
                              bool by_total)
{
    int64_t whole = dfp_whole_weight(p);
    dfp_ranking ranking = dfp_rank_weight(p, NULL, 0);
    dfp_function_rows rows = {0};

    if (by_total)
        dfp_sort(&ranking, dfp_by_total);
    dfp_each (rank, &ranking)
        if (!limit || rows.len < limit)
            dfp_add(arena, &rows, (struct dfp_function_row){rank->key, dfp_weight_of_rank(rank, whole)});
    dfp_array_free(&ranking);
    return rows;
}

dfp_function_rows dfp_hot_functions(struct dfp_arena *arena, const struct dfp_profile *p, uint64_t limit)
{
    return rank(arena, p, limit, false);
}

static bool is_called(const struct dfp_profile *p, uint32_t function, const char *name)
{
    return !strcmp(dfp_function_label(p, function), name) || !strcmp(dfp_function_name(p, function), name) ||
           !strcmp(dfp_text(p, p->functions.items[function].symbol), name);
}

int dfp_find_functions(struct dfp_arena *arena, const struct dfp_profile *p, const char *name,
                       dfp_function_rows *found, struct dfp_error *err)
{
    dfp_function_rows all = rank(arena, p, 0, true);

    *found = (dfp_function_rows){0};
    for (int exact = *name != 0; exact >= 0 && !found->len; exact--)
        dfp_each (row, &all)
            if (row->function && (exact ? is_called(p, row->function, name)
                                        : dfp_name_matches(dfp_function_name(p, row->function), name)))
                dfp_add(arena, found, *row);
    if (!found->len)
        return dfp_fail(err, -ENOENT, "'dfprof top' lists the functions", "no sampled function matches '%s'",
                        name);
    return 0;
}

dfp_leaves dfp_hottest_leaves(struct dfp_arena *arena, const struct dfp_profile *p, dfp_sample_array stacks)
{
    struct dfp_tally weights = {0};
    dfp_leaves leaves = {0};
    bool waits = dfp_counts_waits(p, dfp_weight_series(p));
    int64_t whole = 0;

    dfp_each (sample, &stacks) {
        dfp_tally_at(&weights, (waits ? dfp_user_function : dfp_leaf_function)(p, sample->stack), 0)
            ->amount += sample->weight;
        whole += sample->weight;
    }
    dfp_array_free(&stacks);
    dfp_tally_keep_largest(&weights, HOTTEST_LEAVES);
    dfp_each (sum, &weights.sums)
        dfp_add(arena, &leaves,
                (struct dfp_leaf){(uint32_t)sum->a, dfp_ratio((double)sum->amount, (double)whole)});
    dfp_tally_free(&weights);
    return leaves;
}
