/* The comparisons that a page can show. Each is made by the code of `dfprof diff`, so the two always agree.
 */
#include "analysis/compare/data_set.h"

#include "base/memory.h"

/* All comparisons together get this many cells. A scope's row counts for two, and a function's for one. */
enum { COMPARISON_CELLS = 150000, FIXED_CELLS = 20, LEAST_FUNCTIONS = 200 };
#define MOST_STEPS 2e7 /* rows of the whole runs that all pairs may visit */

static bool all_pairs_fit(const struct dfp_data_set *data)
{
    const struct dfp_runs *set = data->set;
    double pairs = (double)set->runs.len * (set->runs.len - 1);
    double cells =
        2.0 * data->scopes.ids.len + DFP_MIN(data->functions.ids.len, LEAST_FUNCTIONS) + FIXED_CELLS;

    return set->runs.len == 2 || (pairs * cells <= COMPARISON_CELLS &&
                                  pairs * ((double)set->tree.calls.len + set->paths.len) <= MOST_STEPS);
}

void dfp_plan_comparisons(struct dfp_arena *arena, struct dfp_data_set *data, uint32_t base_count)
{
    uint32_t runs = data->set->runs.len, bases = all_pairs_fit(data) ? runs : 1;

    data->grouped = base_count > 0;
    if (data->grouped)
        dfp_add(arena, &data->pairings,
                (struct dfp_pairing){{0, base_count}, {base_count, runs - base_count}});
    for (uint32_t base = 0; base < bases && !data->grouped; base++)
        for (uint32_t next = 0; next < runs; next++)
            if (next != base)
                dfp_add(arena, &data->pairings, (struct dfp_pairing){{base, next}, {1, 1}});
    if (bases < runs && !data->grouped)
        dfp_add_sentence(arena, &data->thinned,
                         "There are too many pairs of runs for one page, so the base is always the first. "
                         "Name another run first to change it.");
}

static enum dfp_verdict *judge_frames(struct dfp_arena *arena, const struct dfp_data_set *data,
                                      const struct dfp_pairing *pairing)
{
    enum dfp_verdict *verdicts = dfp_arena_alloc(arena, data->frames.len, sizeof *verdicts);
    double *values = dfp_arena_alloc(arena, data->runs.len, sizeof *values);
    struct dfp_judge judge;

    dfp_judge_init(&judge, 1, 0);
    for (uint32_t frame = 0; frame < data->frames.len; frame++) {
        struct dfp_side sides[] = {{.values = values}, {.values = values + pairing->count[DFP_BASE]}};
        for (int side = 0; side < DFP_SIDES; side++) {
            for (uint32_t i = 0; i < pairing->count[side]; i++) {
                struct dfp_sampled figure = data->runs.items[pairing->first[side] + i].frames[frame];
                sides[side].values[sides[side].runs++] = figure.value;
                sides[side].variance += figure.variance;
            }
        }
        verdicts[frame] = dfp_judge_samples(&judge, &sides[DFP_BASE], &sides[DFP_NEXT]).verdict;
    }
    return verdicts;
}

/* The runs of one pairing, over the tables of the whole set. */
static const struct dfp_runs *subset(struct dfp_arena *arena, const struct dfp_runs *set,
                                     const struct dfp_pairing *pairing)
{
    struct dfp_runs *part = dfp_keep(arena, *set);

    part->runs = (__typeof__(part->runs)){0};
    for (int side = 0; side < DFP_SIDES; side++)
        for (uint32_t i = 0; i < pairing->count[side]; i++)
            dfp_add(arena, &part->runs, set->runs.items[pairing->first[side] + i]);
    return part;
}

const struct dfp_comparison *dfp_comparison_of(struct dfp_arena *arena, const struct dfp_data_set *data,
                                               const struct dfp_pairing *pairing)
{
    struct dfp_comparison *made = dfp_arena_alloc(arena, 1, sizeof *made);
    struct dfp_diff *diff = &made->diff;
    struct dfp_error err;

    if (dfp_diff_init(diff, arena, subset(arena, data->set, pairing), pairing->count[DFP_BASE], &err) < 0)
        dfp_add_sentence(arena, &diff->notes, "With these runs, %s.", err.cause);
    dfp_u32_array ranked = dfp_diff_ranked_functions(diff);
    uint32_t limit = DFP_MAX(COMPARISON_CELLS / 2 / data->pairings.len, LEAST_FUNCTIONS);
    dfp_each (row, &ranked)
        if (data->functions.places[diff->functions.items[*row].name] && made->functions.len < limit)
            dfp_add(arena, &made->functions, *row);
    made->functions_left_out = ranked.len - made->functions.len;
    made->frames = diff->unit ? judge_frames(arena, data, pairing) : NULL;
    return made;
}
