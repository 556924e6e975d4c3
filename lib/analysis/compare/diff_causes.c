/* For each changed scope, the functions whose own samples account for the change. */
#include "analysis/compare/diff.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

/* Means over each side's runs, since those add up from calls to functions. */
struct sums {
    double value[DFP_SIDES], variance;
};

struct candidate {
    struct dfp_cause cause;
    double variance;
    uint32_t moved_most[2]; /* the calls that grew and shrank most */
};

/* The largest causes in one direction, in a scope or below it. */
struct shortlist {
    const struct candidate *best[DFP_MAX_CAUSES];
};

typedef DFP_ARRAY(struct candidate) candidate_array;

static struct sums *sum_calls(const struct dfp_diff *diff)
{
    struct sums *sums = dfp_alloc(diff->set->tree.calls.len, sizeof *sums);

    for (int side = 0; side < DFP_SIDES; side++) {
        double runs = diff->sides[side].count;
        for (uint32_t i = 0; i < diff->sides[side].count; i++) {
            dfp_each (call, &diff->sides[side].runs[i].calls) {
                sums[call->node].value[side] += call->slowest_own / runs;
                sums[call->node].variance += call->slowest_variance / (runs * runs);
            }
        }
    }
    return sums;
}

static double growth(const struct sums *sums)
{
    return sums->value[DFP_NEXT] - sums->value[DFP_BASE];
}

static double size_of(const struct candidate *candidate)
{
    return fabs(candidate->cause.after - candidate->cause.before);
}

static candidate_array find_candidates(const struct dfp_diff *diff)
{
    struct sums *sums = sum_calls(diff);
    candidate_array candidates = {0};
    struct dfp_map index = {0};

    dfp_reserve(&candidates, 1);
    for (uint32_t i = 1; i < diff->set->tree.calls.len; i++) {
        uint32_t path = diff->set->path_of_call.items[i], function = dfp_runs_function(diff->set, i);
        if (!function)
            continue;
        uint32_t *at = dfp_map_slot(&index, path, function);
        *at =
            *at
                ?: dfp_push(&candidates, (struct candidate){.cause = {.path = path, .function = function}}) +
                       1;
        struct candidate *candidate = &candidates.items[*at - 1];
        uint32_t *moved_most = &candidate->moved_most[growth(&sums[i]) < 0];
        candidate->cause.before += sums[i].value[DFP_BASE];
        candidate->cause.after += sums[i].value[DFP_NEXT];
        candidate->variance += sums[i].variance;
        if (fabs(growth(&sums[i])) > fabs(growth(&sums[*moved_most])))
            *moved_most = i;
    }
    dfp_each (candidate, &candidates)
        candidate->cause.node = candidate->moved_most[candidate->cause.after < candidate->cause.before];
    dfp_map_free(&index);
    free(sums);
    return candidates;
}

static void offer(struct shortlist *list, const struct candidate *candidate)
{
    for (int i = 0; i < DFP_MAX_CAUSES && candidate; i++) {
        if (!list->best[i] || size_of(candidate) > size_of(list->best[i])) {
            const struct candidate *displaced = list->best[i];
            list->best[i] = candidate;
            candidate = displaced;
        }
    }
}

/* The exact times have shown that the scope changed, so a function need not prove it again: it must hold half
 * of the change, or a fair part that is more than its standard error. */
static void choose(struct dfp_scope_change *row, const struct shortlist *list, double change_ns)
{
    for (int i = 0; i < DFP_MAX_CAUSES && list->best[i]; i++) {
        double size = size_of(list->best[i]);
        if (size >= DFP_CAUSE_SHARE * change_ns &&
            (size >= change_ns / 2 || size > sqrt(list->best[i]->variance)))
            row->causes[row->cause_count++] = list->best[i]->cause;
    }
}

void dfp_diff_find_causes(struct dfp_diff *diff)
{
    const struct dfp_run_path *paths = diff->set->paths.items;
    struct shortlist(*lists)[2] = dfp_alloc(diff->set->paths.len, sizeof *lists);
    candidate_array candidates = find_candidates(diff);

    dfp_each (candidate, &candidates)
        if (size_of(candidate) > 0)
            offer(&lists[candidate->cause.path][candidate->cause.after < candidate->cause.before], candidate);
    for (uint32_t path = diff->set->paths.len - 1; path > 0; path--)
        for (int shrank = 0; shrank < 2; shrank++)
            for (int i = 0; i < DFP_MAX_CAUSES; i++)
                offer(&lists[paths[path].parent][shrank], lists[path][shrank].best[i]);
    dfp_each (row, &diff->scopes) {
        const struct dfp_change *change = row->total.verdict != DFP_SAME ? &row->total : &row->own;
        if (change->verdict != DFP_SAME)
            choose(row, &lists[row->path][dfp_change_size(change) < 0], fabs(dfp_change_size(change)));
    }
    dfp_array_free(&candidates);
    free(lists);
}
