/* The circumstances of a comparison, and the confidence in each of its verdicts and in the whole. */
#include "analysis/compare/diff.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

#define PHASE_SHARE 0.05      /* of all own time: a smaller phase says little about the machine's speed */
#define NEGLIGIBLE_SHARE 0.01 /* of the longest scope */

/* The median over a side's runs of the double at `offset` in each; NAN when a run has none. */
static double median_at(const struct dfp_diff_side *side, size_t offset)
{
    double *values = dfp_alloc(side->count, sizeof *values), sum = 0;

    for (uint32_t i = 0; i < side->count; i++) {
        memcpy(&values[i], (const char *)&side->runs[i] + offset, sizeof *values);
        sum += values[i];
    }
    double median = isnan(sum) ? NAN : dfp_median(values, side->count);
    free(values);
    return median;
}

#define median_of(side, field) median_at(side, offsetof(struct dfp_run, field))

static struct dfp_conditions typical_conditions(const struct dfp_diff_side *side)
{
    return (struct dfp_conditions){median_of(side, conditions.others_cpus),
                                   median_of(side, conditions.busy_cpus),
                                   median_of(side, conditions.cpus),
                                   median_of(side, conditions.stolen_share),
                                   median_of(side, conditions.throttled_share),
                                   median_of(side, conditions.runnable_share)};
}

static bool took_turns(const struct dfp_diff *diff)
{
    int64_t first[] = {INT64_MAX, INT64_MAX}, last[] = {INT64_MIN, INT64_MIN};

    for (int side = 0; side < DFP_SIDES; side++) {
        for (uint32_t i = 0; i < diff->sides[side].count; i++) {
            first[side] = DFP_MIN(first[side], diff->sides[side].runs[i].capture.start_unix_ns);
            last[side] = DFP_MAX(last[side], diff->sides[side].runs[i].capture.start_unix_ns);
        }
    }
    return last[DFP_BASE] > first[DFP_NEXT] && last[DFP_NEXT] > first[DFP_BASE];
}

static bool has_other_cpu_model(const struct dfp_diff *diff)
{
    const char *base = dfp_run_meta(diff->set, diff->sides[DFP_BASE].runs, "cpu_model", false);
    const char *next = dfp_run_meta(diff->set, diff->sides[DFP_NEXT].runs, "cpu_model", false);

    return base && next && strcmp(base, next) != 0;
}

/* Phases moved alike when each one's own time moved by between half and twice the share that their sum did.
 */
static void find_common_change(const struct dfp_diff *diff, struct dfp_circumstances *c)
{
    double before_ns = 0, after_ns = 0;

    dfp_each (row, &diff->scopes) {
        before_ns += row->own.before;
        after_ns += row->own.after;
    }
    c->common_change = after_ns / before_ns - 1;
    dfp_each (row, &diff->scopes) {
        if (row->own.before < PHASE_SHARE * before_ns)
            continue;
        double times_common = dfp_change_size(&row->own) / row->own.before / c->common_change;
        c->phases++;
        if (!(times_common >= 0.5 && times_common <= 2))
            c->common_change = NAN;
    }
}

static const char *first_fatal_flaw(const struct dfp_diff *diff)
{
    dfp_each (run, &diff->set->runs) {
        dfp_sentences flaws = {0};
        if (dfp_run_flaws(diff->arena, run, &flaws))
            return flaws.items[0];
    }
    return NULL;
}

void dfp_diff_add_confidence(struct dfp_diff *diff, struct dfp_judge *judge)
{
    struct dfp_circumstances *c = &diff->circumstances;

    *c = (struct dfp_circumstances){.took_turns = took_turns(diff),
                                    .other_cpu_model = has_other_cpu_model(diff),
                                    .flaw = first_fatal_flaw(diff)};
    for (int side = 0; side < DFP_SIDES; side++) {
        c->sides[side] = typical_conditions(&diff->sides[side]);
        c->runs[side] = diff->sides[side].count;
        c->cpu_ns[side] = median_of(&diff->sides[side], cpu.value);
    }
    find_common_change(diff, c);
    dfp_each (row, &diff->scopes) {
        row->confidence = dfp_judge_confidence(c, judge, &row->total, diff->has_cpu ? &row->cpu : NULL);
        if (row->confidence.by_cpu_time && row->own.before == row->total.before &&
            row->own.after == row->total.after)
            row->own.verdict = row->total.verdict; /* it has no phases */
        diff->longest_ns = fmax(diff->longest_ns, row->total.before);
    }
    if (diff->has_wall)
        diff->wall_confidence =
            dfp_judge_confidence(c, judge, &diff->wall, diff->has_cpu ? &diff->cpu : NULL);
    struct dfp_circumstances unhurried = {
        .runs = {c->runs[DFP_BASE], c->runs[DFP_NEXT]}, .common_change = NAN, .flaw = c->flaw};
    /* A busy machine changes times, and not counts or bytes. */
    if (diff->unit)
        diff->sampled_confidence =
            dfp_judge_confidence(strcmp(diff->unit, DFP_UNIT_NANOSECONDS) ? &unhurried : c, judge,
                                 &diff->sampled, diff->samples_are_cpu ? &diff->sampled : NULL);
}

bool dfp_diff_is_in_doubt(const struct dfp_diff *diff, const struct dfp_scope_change *row)
{
    double largest_ns = fabs(dfp_change_size(&row->total)) + row->total.noise;
    bool negligible =
        row->confidence.doubt == DFP_DOUBT_NOISE && largest_ns < NEGLIGIBLE_SHARE * diff->longest_ns;

    if (diff->set->scope_names.len)
        return !row->confidence.sure && diff->set->paths.items[row->path].named;
    return !row->confidence.sure && !negligible;
}

/* With a budget, only a scope that is over it answers the question. */
static bool is_sure_regression(const struct dfp_diff *diff, const struct dfp_scope_change *row)
{
    if (diff->heap.len)
        return false;
    if (diff->gate.result != DFP_GATE_NONE)
        return diff->gate.over.len && row == &diff->scopes.items[diff->gate.over.items[0]];
    return row->confidence.sure && row->total.verdict == DFP_SLOWER;
}

void dfp_diff_conclude(struct dfp_diff *diff)
{
    const struct dfp_circumstances *c = &diff->circumstances;
    const struct dfp_scope_change *regression = NULL, *hardest = NULL;

    dfp_each (row, &diff->scopes) {
        regression = !regression && is_sure_regression(diff, row) ? row : regression;
        if (dfp_diff_is_in_doubt(diff, row) &&
            (!hardest || row->confidence.runs_needed > hardest->confidence.runs_needed))
            hardest = row;
    }
    const struct dfp_scope_change *decisive = regression ?: hardest;
    if (c->flaw || diff->gate.result == DFP_GATE_UNDECIDED)
        diff->conclusion = (struct dfp_conclusion){.reason = c->flaw ?: diff->gate.reasons.items[0]};
    else if (diff->heap.len)
        diff->conclusion = dfp_diff_heap_conclusion(diff);
    else if (decisive)
        diff->conclusion = (struct dfp_conclusion){
            decisive->confidence.sure,
            dfp_arena_format(diff->arena, "%s: %s", dfp_diff_path(diff, decisive->path),
                             dfp_confidence_reason(diff->arena, c, &decisive->total, &decisive->confidence)),
            decisive->confidence.runs_needed};
    else if (!diff->scopes.len && diff->unit)
        diff->conclusion = (struct dfp_conclusion){
            diff->sampled_confidence.sure,
            dfp_confidence_reason(diff->arena, c, &diff->sampled, &diff->sampled_confidence),
            diff->sampled_confidence.runs_needed};
    else if (!diff->scopes.len)
        diff->conclusion =
            (struct dfp_conclusion){.reason = "The runs have no scope and no samples in common."};
    else
        diff->conclusion =
            (struct dfp_conclusion){true, "Neither noise nor the machine puts a verdict in doubt.", 0};
}
