/* The budget. It passes only when whole runs were really compared, and says what a pass does not prove. */
#include "analysis/compare/diff.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum { MAX_NAMED = 5, MAX_REASONS = 25 };

/* ---- Reasons not to decide ---- */

static void check_whole(struct dfp_diff *diff)
{
    dfp_sentences *reasons = &diff->gate.reasons;

    dfp_each (run, &diff->set->runs) {
        uint32_t keep = reasons->len;
        keep += dfp_run_flaws(diff->arena, run, reasons);
        reasons->len = keep;
    }
}

/* A program that failed early looks fast. */
static void check_exit_status(struct dfp_diff *diff)
{
    const struct dfp_run *first = diff->set->runs.items;
    const char *expected = dfp_run_meta(diff->set, first, "exit_status", false);

    dfp_each (run, &diff->set->runs) {
        const char *status = dfp_run_meta(diff->set, run, "exit_status", false);
        if (status && expected && strcmp(status, expected) != 0) {
            dfp_add_sentence(diff->arena, &diff->gate.reasons, "%s ended with status %s, and %s with %s.",
                             first->name, expected, run->name, status);
            return;
        }
    }
}

static void check_scope_names(struct dfp_diff *diff)
{
    const struct dfp_runs *set = diff->set;

    for (uint32_t i = 0; i < set->scope_names.len; i++)
        if (set->scope_name_runs.items[i] < set->runs.len)
            dfp_add_sentence(diff->arena, &diff->gate.reasons,
                             "--scope '%s' matches a scope that ended in only %u of the %u runs.",
                             set->scope_names.items[i], set->scope_name_runs.items[i], set->runs.len);
}

static bool is_gated(const struct dfp_diff *diff, uint32_t path)
{
    return !diff->set->scope_names.len || diff->set->paths.items[path].named;
}

/* Calls that stopped ending take their time out of the totals. A few in flight at the end do not matter. */
static void check_unclosed(struct dfp_diff *diff)
{
    const struct dfp_diff_side *next = &diff->sides[DFP_NEXT];

    for (const struct dfp_run *run = next->runs; run < next->runs + next->count; run++) {
        dfp_each (scope, &run->scopes) {
            const struct dfp_run_scope *base = dfp_run_scope(diff->sides[DFP_BASE].runs, scope->path);
            if (!base || !base->calls || !is_gated(diff, scope->path) ||
                (double)scope->unclosed <= (double)base->unclosed + DFP_SMALLEST_CHANGE * (double)base->calls)
                continue;
            const char *path = dfp_diff_path(diff, scope->path);
            dfp_add_sentence(diff->arena, &diff->gate.reasons, "In %s, %s of the calls of %s never ended.",
                             run->name, dfp_count_text((int64_t)scope->unclosed).text, path);
            return;
        }
    }
}

/* ---- The test ---- */

static bool is_over(const struct dfp_change *change, double budget)
{
    return (change->verdict == DFP_SLOWER || change->verdict == DFP_NEW) &&
           dfp_change_size(change) > budget * change->before;
}

/* Whether the noise could hide a change that is over the budget. */
static bool is_noisy(const struct dfp_change *change, double budget)
{
    return change->verdict == DFP_SAME && change->noise > budget * change->before * (1 + 1e-9);
}

/* Whether it is over the budget by the program's own doing. Where the machine may account for all that is
 * over, the verdict is no longer sure. */
static bool is_surely_over(const struct dfp_diff *diff, const struct dfp_change *change,
                           struct dfp_confidence *confidence)
{
    if (!is_over(change, diff->gate.budget))
        return false;
    if (confidence->sure && confidence->doubt && confidence->proven_ns <= diff->gate.budget * change->before)
        dfp_withdraw_confidence(&diff->circumstances, confidence);
    return confidence->sure;
}

/* A doubt about the machine has no bound, whereas noise may lie wholly inside the budget. */
static bool could_be_over(const struct dfp_change *change, const struct dfp_confidence *confidence,
                          double budget)
{
    return confidence->doubt != DFP_DOUBT_NOISE ||
           fabs(dfp_change_size(change)) + change->noise > budget * change->before;
}

static void add_doubt(struct dfp_diff *diff, const char *name, const struct dfp_change *change,
                      const struct dfp_confidence *confidence)
{
    dfp_add_sentence(diff->arena, diff->gate.strict ? &diff->gate.reasons : &diff->gate.warnings,
                     "%s is inconclusive at %s. %s", name, dfp_change_percent_text(change).text,
                     dfp_confidence_reason(diff->arena, &diff->circumstances, change, confidence));
}

static void add_excess(struct dfp_diff *diff, const char *name, const struct dfp_change *change, int32_t rank)
{
    const char *where = rank >= 0 ? dfp_arena_format(diff->arena, " on its slowest rank, %d", rank) : "";

    if (change->before > 0)
        dfp_add_sentence(diff->arena, &diff->gate.reasons, "%s is slower%s: %s (noise %s).", name, where,
                         dfp_change_percent_text(change).text, dfp_noise_percent_text(change).text);
    else
        dfp_add_sentence(diff->arena, &diff->gate.reasons, "%s is slower%s: it took no time before.", name,
                         where);
}

/* "a (±7 %), b (±9 %) and 3 more". */
static char *list_scopes(const struct dfp_diff *diff, const dfp_u32_array *rows, bool with_noise)
{
    struct dfp_buffer list = {0};

    for (uint32_t i = 0; i < DFP_MIN(rows->len, MAX_NAMED); i++) {
        const struct dfp_scope_change *row = &diff->scopes.items[rows->items[i]];
        const char *path = dfp_diff_path(diff, row->path);
        dfp_buffer_printf(&list, "%s%s", i ? ", " : "", path);
        if (with_noise)
            dfp_buffer_printf(&list, " (%s, noise %s)", dfp_change_percent_text(&row->total).text,
                              dfp_noise_percent_text(&row->total).text);
    }
    if (rows->len > MAX_NAMED)
        dfp_buffer_printf(&list, " and %u more", rows->len - MAX_NAMED);
    return (char *)dfp_buffer_text(&list);
}

static void warn_of_noise(struct dfp_diff *diff, const char *where)
{
    dfp_add_sentence(diff->arena, &diff->gate.warnings,
                     "The noise is wider than the budget, and could hide a regression, in %s. "
                     "Give each side more runs, or longer ones.",
                     where);
}

static void test_scopes(struct dfp_diff *diff)
{
    struct dfp_gate *gate = &diff->gate;
    dfp_u32_array one_sided = {0};

    for (uint32_t i = 0; i < diff->scopes.len; i++) {
        struct dfp_scope_change *row = &diff->scopes.items[i];
        if (!is_gated(diff, row->path))
            continue;
        if (row->total.verdict == DFP_NEW || row->total.verdict == DFP_GONE) {
            dfp_push(&one_sided, i);
            continue;
        }
        gate->tested++;
        if (is_surely_over(diff, &row->total, &row->confidence))
            dfp_add(diff->arena, &gate->over, i);
        else if (dfp_diff_is_in_doubt(diff, row) &&
                 could_be_over(&row->total, &row->confidence, gate->budget))
            dfp_add(diff->arena, &gate->inconclusive, i);
        if (is_noisy(&row->total, gate->budget))
            dfp_add(diff->arena, &gate->noisy, i);
    }
    char *noisy = list_scopes(diff, &gate->noisy, true), *untested = list_scopes(diff, &one_sided, false);
    if (gate->noisy.len)
        warn_of_noise(diff, noisy);
    if (one_sided.len)
        dfp_add_sentence(diff->arena, &gate->warnings, "Scopes that are new or gone were not tested: %s.",
                         untested);
    free(noisy);
    free(untested);
    dfp_array_free(&one_sided);
}

static void explain_failure(struct dfp_diff *diff)
{
    const dfp_u32_array *over = &diff->gate.over;

    for (uint32_t i = 0; i < DFP_MIN(over->len, MAX_REASONS); i++) {
        const struct dfp_scope_change *row = &diff->scopes.items[over->items[i]];
        const char *path = dfp_diff_path(diff, row->path);
        add_excess(diff, path, &row->total, row->sides[DFP_NEXT].slowest_rank);
    }
    if (over->len > MAX_REASONS)
        dfp_add_sentence(diff->arena, &diff->gate.reasons, "And %s more.",
                         dfp_count_text(over->len - MAX_REASONS).text);
}

static void explain_doubts(struct dfp_diff *diff)
{
    struct dfp_gate *gate = &diff->gate;

    for (uint32_t i = 0; i < DFP_MIN(gate->inconclusive.len, MAX_NAMED); i++) {
        const struct dfp_scope_change *row = &diff->scopes.items[gate->inconclusive.items[i]];
        add_doubt(diff, dfp_diff_path(diff, row->path), &row->total, &row->confidence);
    }
    if (gate->inconclusive.len > MAX_NAMED)
        dfp_add_sentence(diff->arena, gate->strict ? &gate->reasons : &gate->warnings,
                         "Of the other scopes, %s are inconclusive too.",
                         dfp_count_text(gate->inconclusive.len - MAX_NAMED).text);
}

/* Profiles from other tools have no scopes, and their one figure is the sum of their samples. */
static bool tests_sampled_total(const struct dfp_diff *diff)
{
    return diff->set->paths.len == 1 && diff->unit && diff->sampled.before > 0 && diff->sampled.after > 0;
}

static void test_sampled_total(struct dfp_diff *diff)
{
    if (is_surely_over(diff, &diff->sampled, &diff->sampled_confidence)) {
        add_excess(diff, "The sampled total", &diff->sampled, -1);
        diff->gate.excesses++;
    } else if (!diff->sampled_confidence.sure &&
               could_be_over(&diff->sampled, &diff->sampled_confidence, diff->gate.budget)) {
        add_doubt(diff, "The sampled total", &diff->sampled, &diff->sampled_confidence);
    }
}

static void warn_of_the_rest(struct dfp_diff *diff)
{
    struct dfp_gate *gate = &diff->gate;

    if (tests_sampled_total(diff) && is_noisy(&diff->sampled, gate->budget))
        warn_of_noise(diff, "the sampled total");
    if (gate->result == DFP_GATE_PASSED && !diff->set->scope_names.len && diff->has_wall &&
        diff->wall_confidence.sure && is_over(&diff->wall, gate->budget))
        dfp_add_sentence(diff->arena, &gate->warnings, "Wall time, which is not tested, grew: %s.",
                         dfp_change_percent_text(&diff->wall).text);
    if (gate->budget < DFP_SMALLEST_CHANGE)
        dfp_add_sentence(diff->arena, &gate->warnings,
                         "A change under %g %% counts as the same, whatever the budget.",
                         100 * DFP_SMALLEST_CHANGE);
}

static void gate_time(struct dfp_diff *diff)
{
    struct dfp_gate *gate = &diff->gate;

    check_unclosed(diff);
    test_scopes(diff);
    gate->tested += tests_sampled_total(diff);
    if (!gate->tested && !gate->reasons.len)
        dfp_add_sentence(diff->arena, &gate->reasons, "The two sides have %s, so there is nothing to test.",
                         diff->set->paths.len > 1 ? "no ended scope in common"
                                                  : "no scopes, and one has no samples");
    if (gate->reasons.len) {
        gate->result = DFP_GATE_UNDECIDED;
    } else {
        explain_failure(diff);
        gate->excesses = gate->reasons.len;
        explain_doubts(diff);
        if (tests_sampled_total(diff))
            test_sampled_total(diff);
        gate->result = gate->reasons.len ? DFP_GATE_FAILED : DFP_GATE_PASSED;
        warn_of_the_rest(diff);
    }
}

void dfp_diff_gate(struct dfp_diff *diff, double budget, bool strict)
{
    struct dfp_gate *gate = &diff->gate;

    gate->budget = budget;
    gate->strict = strict;
    check_whole(diff);
    check_exit_status(diff);
    check_scope_names(diff);
    if (!diff->heap.len)
        gate_time(diff);
    else if (gate->reasons.len)
        gate->result = DFP_GATE_UNDECIDED;
    else
        dfp_diff_gate_heap(diff);
    dfp_diff_conclude(diff);
}
