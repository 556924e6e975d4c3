/* With a weight of the heap, the comparison and its budget are about bytes, and not about time. */
#include "analysis/compare/diff.h"

#include "analysis/figures.h"
#include "base/memory.h"

#include <string.h>

#define NEGLIGIBLE_SHARE 0.01 /* of the whole */

enum { MAX_NAMED = 25 };

static struct dfp_change compare_path(const struct dfp_diff *diff, struct dfp_judge *judge, uint32_t path)
{
    double *values = dfp_alloc(diff->set->runs.len, sizeof *values);
    struct dfp_side sides[DFP_SIDES] = {{.values = values}, {.values = values + diff->sides[DFP_BASE].count}};

    for (int side = 0; side < DFP_SIDES; side++) {
        for (uint32_t i = 0; i < diff->sides[side].count; i++) {
            const struct dfp_run *run = &diff->sides[side].runs[i];
            struct dfp_sampled bytes = path < run->heap.len ? run->heap.items[path] : (struct dfp_sampled){0};
            sides[side].values[sides[side].runs++] = bytes.value;
            sides[side].variance += bytes.variance;
        }
    }
    struct dfp_change change = dfp_judge_samples(judge, &sides[DFP_BASE], &sides[DFP_NEXT]);
    free(values);
    return change;
}

static int by_change(const void *a, const void *b)
{
    const struct dfp_heap_change *x = a, *y = b;
    return DFP_ORDER(!y->path, !x->path)
               ?: DFP_ORDER(fabs(dfp_change_size(&y->bytes)), fabs(dfp_change_size(&x->bytes)))
               ?: DFP_ORDER(x->path, y->path);
}

void dfp_diff_compare_heap(struct dfp_diff *diff, struct dfp_judge *judge)
{
    double negligible = NEGLIGIBLE_SHARE * fmax(diff->sampled.before, diff->sampled.after);

    dfp_each (run, &diff->set->runs)
        if (!run->heap.len)
            return;
    for (uint32_t path = 0; path < diff->set->paths.len; path++) {
        struct dfp_change bytes = compare_path(diff, judge, path);
        bool sure = bytes.verdict != DFP_SAME || bytes.noise <= DFP_SAME_WITHIN * bytes.before ||
                    fabs(dfp_change_size(&bytes)) + bytes.noise <= negligible;
        if (!path || bytes.before > 0 || bytes.after > 0)
            dfp_add(diff->arena, &diff->heap,
                    (struct dfp_heap_change){path, bytes, sure && !diff->circumstances.flaw});
    }
    dfp_sort(&diff->heap, by_change);
}

static const char *weight_name(const struct dfp_diff *diff)
{
    return dfp_runs_text(diff->set, diff->set->runs.items[0].series);
}

static const char *describe(const struct dfp_diff *diff, const struct dfp_heap_change *row,
                            const char *verdict)
{
    return dfp_arena_format(diff->arena, "%s %s: %s memory went from %s to %s (noise %s).",
                            row->path ? dfp_diff_path(diff, row->path) : "The whole run", verdict,
                            weight_name(diff), dfp_amount_text(row->bytes.before, DFP_UNIT_BYTES).text,
                            dfp_amount_text(row->bytes.after, DFP_UNIT_BYTES).text,
                            dfp_amount_text(row->bytes.noise, DFP_UNIT_BYTES).text);
}

static const char *describe_doubt(const struct dfp_diff *diff, const struct dfp_heap_change *row)
{
    return dfp_arena_format(diff->arena, "%s %s", describe(diff, row, "is inconclusive"),
                            row->bytes.source == DFP_NOISE_SAMPLES
                                ? "Record with a smaller --heap=BYTES, or more runs."
                                : "Give each side more runs.");
}

/* A scope's part of the peak depends on the moment at which that falls, so it is tested only when named. */
static bool is_tested(const struct dfp_diff *diff, uint32_t path)
{
    if (diff->set->scope_names.len)
        return diff->set->paths.items[path].named;
    return !path || strcmp(weight_name(diff), dfp_weights[DFP_WEIGHT_PEAK].name) != 0;
}

static bool has_grown(const struct dfp_change *bytes)
{
    return bytes->verdict == DFP_SLOWER || bytes->verdict == DFP_NEW;
}

/* A scope that one side lacks may only have been renamed. Its bytes still count in its parent's. */
static bool is_on_both_sides(const struct dfp_diff *diff, uint32_t path)
{
    bool has[DFP_SIDES] = {!path, !path};

    for (int side = 0; side < DFP_SIDES; side++)
        for (uint32_t i = 0; i < diff->sides[side].count; i++)
            has[side] |= dfp_run_scope(&diff->sides[side].runs[i], path) != NULL;
    return has[DFP_BASE] && has[DFP_NEXT];
}

void dfp_diff_gate_heap(struct dfp_diff *diff)
{
    struct dfp_gate *gate = &diff->gate;

    for (uint32_t i = 0; i < diff->heap.len; i++) {
        const struct dfp_heap_change *row = &diff->heap.items[i];
        double allowed = gate->budget * row->bytes.before, size = dfp_change_size(&row->bytes);
        if (!is_tested(diff, row->path) || !is_on_both_sides(diff, row->path))
            continue;
        gate->tested++;
        if (has_grown(&row->bytes) && size > allowed)
            dfp_add(diff->arena, &gate->over, i);
        else if (!row->sure && size + row->bytes.noise > allowed)
            dfp_add(diff->arena, &gate->inconclusive, i);
    }
    for (uint32_t i = 0; i < DFP_MIN(gate->over.len, MAX_NAMED); i++)
        dfp_add(diff->arena, &gate->reasons,
                describe(diff, &diff->heap.items[gate->over.items[i]], "has grown"));
    gate->excesses = gate->reasons.len;
    for (uint32_t i = 0; i < DFP_MIN(gate->inconclusive.len, MAX_NAMED); i++)
        dfp_add(diff->arena, gate->strict ? &gate->reasons : &gate->warnings,
                describe_doubt(diff, &diff->heap.items[gate->inconclusive.items[i]]));
    gate->result = gate->reasons.len ? DFP_GATE_FAILED : DFP_GATE_PASSED;
}

struct dfp_conclusion dfp_diff_heap_conclusion(const struct dfp_diff *diff)
{
    const struct dfp_heap_change *grown = NULL, *doubtful = NULL;

    dfp_each (row, &diff->heap) {
        bool tested = is_tested(diff, row->path);
        grown = !grown && tested && has_grown(&row->bytes) ? row : grown;
        doubtful = !doubtful && tested && !row->sure ? row : doubtful;
    }
    if (diff->gate.result != DFP_GATE_NONE) {
        grown = diff->gate.over.len ? &diff->heap.items[diff->gate.over.items[0]] : NULL;
        doubtful = diff->gate.inconclusive.len ? &diff->heap.items[diff->gate.inconclusive.items[0]] : NULL;
    }
    if (grown)
        return (struct dfp_conclusion){true, describe(diff, grown, "has grown"), 0};
    if (doubtful)
        return (struct dfp_conclusion){false, describe_doubt(diff, doubtful), 0};
    return (struct dfp_conclusion){true, "The noise is too small to hide a growth that matters.", 0};
}
