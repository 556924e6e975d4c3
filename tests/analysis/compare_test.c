/* Comparison and balance, on random profiles that use every table. */
#include "../support/random_profile.h"
#include "analysis/compare/diff.h"
#include "analysis/ranks/balance.h"
#include "analysis/values.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { SEEDS = 80 };

static struct dfp_error err;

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
        assert_int_equal(dfp_diff_init(&diff, &set, 1, &err), 0);
        dfp_diff_gate(&diff, 0);
        assert_int_not_equal(diff.gate.result, DFP_GATE_FAILED);
        dfp_each (row, &diff.scopes)
            assert_true(row->total.verdict == DFP_SAME && row->own.verdict == DFP_SAME && !row->cause_count);
        dfp_each (row, &diff.functions)
            assert_true(row->total.verdict == DFP_SAME && row->own.verdict == DFP_SAME);
        rows += diff.scopes.len && diff.functions.len;
        dfp_diff_deinit(&diff);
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
        if (dfp_diff_init(&diff, &set, set.runs.len / 2, &err) == 0) {
            dfp_each (row, &diff.scopes)
                assert_true(isfinite(row->total.noise) && row->total.noise >= 0 && isfinite(row->own.noise));
            dfp_diff_gate(&diff, 0.05);
            assert_whole(dfp_diff_json(&diff));
        }
        assert_whole(dfp_runs_json(&set));
        dfp_diff_deinit(&diff);
        dfp_runs_deinit(&set);
    }
}

static void assert_spread_of(const json_t *spread, json_t *cells)
{
    double sum_ns = 0, max_ns = 0, members = 0;

    dfp_json_each (cell, cells) {
        sum_ns += json_number_value(cell);
        max_ns = fmax(max_ns, json_number_value(cell));
        members += json_is_number(cell);
    }
    assert_true(fabs(dfp_get_number(spread, "mean_ns") - sum_ns / members) <= 1);
    assert_true(dfp_get_number(spread, "max_ns") == max_ns);
    assert_true(json_number_value(json_array_get(cells, dfp_get_integer(spread, "slowest"))) == max_ns);
}

static void a_spread_is_that_of_its_cells(void **state __attribute__((unused)))
{
    uint32_t rows = 0;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct dfp_profile profile;
        struct dfp_rollup rollup;
        json_t *answer = json_object();
        random_run(&profile, seed);
        dfp_rollup_init(&rollup, &profile);
        dfp_set_balance(answer, &rollup, true);
        dfp_json_each (row, json_object_get(json_object_get(answer, "balance"), "scopes")) {
            assert_spread_of(json_object_get(row, "time"),
                             json_object_get(json_object_get(row, "cells"), "time_ns"));
            rows++;
        }
        json_decref(answer);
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
