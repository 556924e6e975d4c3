/* Comparison and balance, on random profiles that use every table. */
#include "../support/random_profile.h"
#include "analysis/compare/run_summary.h"
#include "analysis/ranks/balance.h"
#include "render/json/data_set.h"
#include "render/json/diff.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { SEEDS = 80 };

static struct dfp_error err;
static struct dfp_arena arena;

/* Odd seeds are jobs, with a rank for each process. */
static void random_run(struct dfp_profile *profile, uint64_t seed)
{
    random_profile(profile, seed);
    dfp_each_row (process, &profile->processes)
        process->rank = seed % 2 ? (int32_t)(process - profile->processes.items) : -1;
}

static void add_run(struct dfp_runs *set, uint64_t seed)
{
    struct dfp_profile profile;

    random_run(&profile, seed);
    dfp_runs_add(set, &profile, "run", NULL);
    dfp_profile_deinit(&profile);
}

/* json_pack gives NULL for a figure that is not a number. */
static void assert_whole(json_t *json)
{
    assert_non_null(json);
    json_decref(json);
}

static void a_run_is_the_same_as_itself(void **state __attribute__((unused)))
{
    uint32_t rows = 0;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct dfp_runs set;
        struct dfp_diff diff;
        dfp_runs_init(&set, NULL, 0);
        add_run(&set, seed);
        add_run(&set, seed);
        assert_int_equal(dfp_diff_init(&diff, &arena, &set, 1, &err), 0);
        dfp_diff_gate(&diff, 0, false);
        assert_int_not_equal(diff.gate.result, DFP_GATE_FAILED);
        dfp_each (row, &diff.scopes)
            assert_true(row->total.verdict == DFP_SAME && row->own.verdict == DFP_SAME && !row->cause_count);
        dfp_each (row, &diff.functions)
            assert_true(row->total.verdict == DFP_SAME && row->own.verdict == DFP_SAME);
        rows += diff.scopes.len && diff.functions.len;
        dfp_arena_free(&arena);
        dfp_runs_deinit(&set);
    }
    assert_true(rows > SEEDS / 2);
}

static void any_runs_give_finite_figures(void **state __attribute__((unused)))
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct dfp_runs set;
        struct dfp_diff diff;
        dfp_runs_init(&set, NULL, 0);
        for (uint64_t run = 0; run < 2 + seed % 5; run++)
            add_run(&set, seed + run);
        if (dfp_diff_init(&diff, &arena, &set, set.runs.len / 2, &err) == 0) {
            dfp_each (row, &diff.scopes)
                assert_true(isfinite(row->total.noise) && row->total.noise >= 0 && isfinite(row->own.noise));
            dfp_diff_gate(&diff, 0.05, seed % 2);
            assert_whole(dfp_json_diff(&diff));
        }
        assert_whole(dfp_json_data_set(dfp_data_set_of(&arena, &set, seed % 2 ? set.runs.len / 2 : 0)));
        dfp_arena_free(&arena);
        dfp_runs_deinit(&set);
    }
}

static void assert_spread_of(const struct dfp_spread *spread, const int64_t *cells, uint32_t count)
{
    double sum_ns = 0, max_ns = 0, members = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (cells[i] == DFP_NO_AMOUNT)
            continue;
        sum_ns += cells[i];
        max_ns = fmax(max_ns, cells[i]);
        members++;
    }
    assert_true(fabs(spread->mean_ns - sum_ns / members) <= 1);
    assert_true(round(spread->max_ns) == max_ns && cells[spread->slowest] == max_ns);
}

static void a_spread_is_that_of_its_cells(void **state __attribute__((unused)))
{
    uint32_t rows = 0;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct dfp_profile profile;
        struct dfp_rollup rollup;
        struct dfp_findings findings = {.arena = &arena};
        random_run(&profile, seed);
        dfp_rollup_init(&rollup, &profile);
        const struct dfp_balance *balance = dfp_balance_of(&findings, &rollup, DFP_BALANCE_WHOLE);
        for (uint32_t i = 0; balance && i < balance->rows.len; i++) {
            assert_spread_of(&balance->rows.items[i].spreads.time, balance->rows.items[i].time_ns,
                             balance->members.len);
            rows++;
        }
        dfp_arena_free(&arena);
        dfp_rollup_deinit(&rollup);
        dfp_profile_deinit(&profile);
    }
    assert_true(rows > SEEDS);
}

static void t_values_are_those_of_the_tables(void **state __attribute__((unused)))
{
    static const double expected[][2] = {{2, 9.925}, {3, 5.841}, {8, 3.355}, {15, 2.947}, {120, 2.617}};
    struct dfp_t_table table = {.chance = 0.01};

    for (size_t i = 0; i < DFP_COUNT(expected); i++)
        assert_true(fabs(dfp_t_value(&table, expected[i][0]) - expected[i][1]) < 0.001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_is_the_same_as_itself),
        cmocka_unit_test(any_runs_give_finite_figures),
        cmocka_unit_test(a_spread_is_that_of_its_cells),
        cmocka_unit_test(t_values_are_those_of_the_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
