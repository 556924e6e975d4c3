#include "render/json/diff.h"

#include "base/memory.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { SHALLOW_DEPTH = 32, MAX_DEEP_NAMES = 1000000 };

static json_t *whole_if(bool known, double figure)
{
    return dfp_json_if(known, dfp_whole(figure));
}

static json_t *percent_of(double part, double whole)
{
    return whole > 0 ? json_real(round(1e4 * part / whole) / 100) : json_null();
}

static json_t *time_json(const struct dfp_change *change)
{
    bool both = change->verdict != DFP_NEW && change->verdict != DFP_GONE;

    return json_pack(
        "{so so ss so so so ss?}", "base_ns", whole_if(change->verdict != DFP_NEW, change->before), "new_ns",
        whole_if(change->verdict != DFP_GONE, change->after), "verdict", dfp_verdict_names[change->verdict],
        "change_ns", whole_if(true, dfp_change_size(change)), "change_percent",
        percent_of(dfp_change_size(change), change->before), "noise_ns", whole_if(both, change->noise),
        "noise_from", both ? dfp_noise_source_names[change->source] : NULL);
}

/* In the diff's unit, which need not be time. */
static json_t *sampled_json(const struct dfp_diff *diff, const struct dfp_change *change)
{
    bool is_time = !strcmp(diff->unit, DFP_UNIT_NANOSECONDS);

    return json_pack("{so so ss so so so so so ss}", "base_ns", whole_if(is_time, change->before), "new_ns",
                     whole_if(is_time, change->after), "verdict", dfp_verdict_names[change->verdict], "base",
                     whole_if(true, change->before), "new", whole_if(true, change->after), "change",
                     whole_if(true, dfp_change_size(change)), "change_percent",
                     percent_of(dfp_change_size(change), change->before), "noise",
                     whole_if(true, change->noise), "noise_from", dfp_noise_source_names[change->source]);
}

json_t *dfp_json_conclusion(struct dfp_conclusion conclusion)
{
    return json_pack("{ss ss so}", "confidence", dfp_confidence_name(conclusion.sure), "reason",
                     conclusion.reason, "runs_needed", dfp_json_id(conclusion.runs_needed));
}

/* Adds to the change, and gives it back. */
static json_t *with_confidence(json_t *json, const struct dfp_diff *diff, const struct dfp_change *change,
                               const struct dfp_confidence *confidence)
{
    const char *reason = dfp_confidence_reason(diff->arena, &diff->circumstances, change, confidence);

    json_object_update_new(json, dfp_json_conclusion((struct dfp_conclusion){confidence->sure, reason,
                                                                             confidence->runs_needed}));
    return json;
}

/* Null when the runs do not say how busy their machine was. */
static json_t *conditions_json(const struct dfp_conditions *side)
{
    if (!(side->busy_cpus > 0))
        return json_null();
    return json_pack("{so so so so}", "others_cpus", dfp_json_ratio(side->others_cpus, 1), "stolen_share",
                     dfp_json_ratio(side->stolen_share, 1), "throttled_share",
                     dfp_json_ratio(side->throttled_share, 1), "runnable_share",
                     dfp_json_ratio(side->runnable_share, 1));
}

static json_t *sentences_json(const dfp_sentences *sentences)
{
    json_t *list = json_array();

    dfp_each (sentence, sentences)
        json_array_append_new(list, json_string(*sentence));
    return list;
}

static json_t *path_json(const struct dfp_runs *set, uint32_t path)
{
    dfp_u32_array names = {0};
    json_t *list = json_array();

    dfp_runs_path_names(set, path, &names);
    dfp_each (name, &names)
        json_array_append_new(list, json_string(dfp_runs_text(set, *name)));
    dfp_array_free(&names);
    return list;
}

static json_t *cause_json(const struct dfp_runs *set, const struct dfp_cause *cause)
{
    json_t *callers = json_array();

    for (uint32_t at = dfp_runs_caller(set, cause->node); at && json_array_size(callers) < DFP_CAUSE_CALLERS;
         at = dfp_runs_caller(set, at))
        json_array_append_new(callers, json_string(dfp_runs_text(set, dfp_runs_function(set, at))));
    return json_pack("{ss so so so so so}", "name", dfp_runs_text(set, cause->function), "path",
                     path_json(set, cause->path), "callers", callers, "base_ns",
                     whole_if(true, cause->before), "new_ns", whole_if(true, cause->after), "change_ns",
                     whole_if(true, cause->after - cause->before));
}

static json_t *ranks_json(const struct dfp_scope_side *base, const struct dfp_scope_side *next)
{
    if (base->slowest_rank < 0 && next->slowest_rank < 0)
        return json_null();
    return json_pack("{so so so so}", "base_slowest", dfp_json_measured(base->slowest_rank), "new_slowest",
                     dfp_json_measured(next->slowest_rank), "base_mean_ns",
                     whole_if(base->ran, base->rank_mean_ns), "new_mean_ns",
                     whole_if(next->ran, next->rank_mean_ns));
}

/* The median of an even number of runs can lie between two counts. */
static json_t *calls_json(double calls)
{
    return calls == floor(calls) ? whole_if(true, calls) : json_real(calls);
}

static json_t *scope_json(const struct dfp_diff *diff, const struct dfp_scope_change *row)
{
    const struct dfp_scope_side *base = &row->sides[DFP_BASE], *next = &row->sides[DFP_NEXT];
    json_t *scope = json_pack("{so}", "path", path_json(diff->set, row->path)), *causes = json_array();

    for (uint32_t i = 0; i < row->cause_count; i++)
        json_array_append_new(causes, cause_json(diff->set, &row->causes[i]));
    json_object_update_new(scope,
                           with_confidence(time_json(&row->total), diff, &row->total, &row->confidence));
    json_object_update_new(scope, json_pack("{so s{so so} s{so so} so so}", "own", time_json(&row->own),
                                            "mean", "base_ns", whole_if(base->ran, base->mean_ns), "new_ns",
                                            whole_if(next->ran, next->mean_ns), "calls", "base",
                                            calls_json(base->calls), "new", calls_json(next->calls), "ranks",
                                            ranks_json(base, next), "functions", causes));
    dfp_json_set(scope, "cpu",
                 diff->has_cpu ? json_pack("{so so}", "base_ns", whole_if(base->ran, row->cpu.before),
                                           "new_ns", whole_if(next->ran, row->cpu.after))
                               : json_null());
    return scope;
}

static json_t *function_json(const struct dfp_diff *diff, const struct dfp_function_change *row)
{
    json_t *function = json_pack("{ss}", "name", dfp_runs_text(diff->set, row->name));

    json_object_update_new(function, sampled_json(diff, &row->total));
    dfp_json_set(function, "own", sampled_json(diff, &row->own));
    return function;
}

static json_t *paths_json(const struct dfp_diff *diff, const dfp_u32_array *rows)
{
    json_t *paths = json_array();

    dfp_each (row, rows)
        json_array_append_new(paths, path_json(diff->set, diff->scopes.items[*row].path));
    return paths;
}

static json_t *gated_paths_json(const struct dfp_diff *diff, const dfp_u32_array *rows)
{
    if (!diff->heap.len)
        return paths_json(diff, rows);
    return dfp_json_list(row, rows, path_json(diff->set, diff->heap.items[*row].path));
}

static json_t *heap_json(const struct dfp_diff *diff, const struct dfp_heap_change *row)
{
    json_t *json = json_pack("{so ss}", "path", path_json(diff->set, row->path), "confidence",
                             dfp_confidence_name(row->sure));

    json_object_update_new(json, sampled_json(diff, &row->bytes));
    return json;
}

static json_t *largest_json(const struct dfp_diff *diff, int direction)
{
    json_t *functions = json_array();
    dfp_u32_array rows = {0};

    dfp_diff_largest_functions(diff, direction, &rows);
    dfp_each (row, &rows)
        json_array_append_new(functions,
                              json_string(dfp_runs_text(diff->set, diff->functions.items[*row].name)));
    dfp_diff_largest_scopes(diff, direction, &rows);
    json_t *largest = json_pack("{so so}", "scopes", paths_json(diff, &rows), "functions", functions);
    dfp_array_free(&rows);
    return largest;
}

static json_t *gate_json(const struct dfp_diff *diff)
{
    static const char *const results[] = {NULL, "passed", "failed", "undecided"};
    const struct dfp_gate *gate = &diff->gate;

    if (gate->result == DFP_GATE_NONE)
        return json_null();
    return json_pack("{ss sf si so so so so sb so}", "result", results[gate->result], "budget_percent",
                     100 * gate->budget, "tested", gate->tested, "over", gated_paths_json(diff, &gate->over),
                     "noisy", paths_json(diff, &gate->noisy), "reasons", sentences_json(&gate->reasons),
                     "warnings", sentences_json(&gate->warnings), "strict", gate->strict, "inconclusive",
                     gated_paths_json(diff, &gate->inconclusive));
}

static json_t *side_json(const struct dfp_diff_side *side)
{
    json_t *names = json_array();

    for (uint32_t i = 0; i < side->count; i++)
        json_array_append_new(names, json_string(side->runs[i].name));
    return names;
}

int dfp_json_check_diff(const struct dfp_diff *diff, struct dfp_error *err)
{
    const struct dfp_run_path *paths = diff->set->paths.items;
    int64_t names = 0;

    dfp_each (row, &diff->heap)
        names += DFP_MAX((int64_t)paths[row->path].depth - SHALLOW_DEPTH, 0);
    dfp_each (row, &diff->scopes) {
        names += DFP_MAX((int64_t)paths[row->path].depth - SHALLOW_DEPTH, 0);
        for (uint32_t i = 0; i < row->cause_count; i++)
            names += DFP_MAX((int64_t)paths[row->causes[i].path].depth - SHALLOW_DEPTH, 0);
    }
    if (names <= MAX_DEEP_NAMES)
        return 0;
    return dfp_fail(err, -E2BIG, "leave out --json, or choose a part with --scope",
                    "the scopes nest too deeply for JSON: their paths hold over %s names",
                    dfp_count_text(MAX_DEEP_NAMES).text);
}

json_t *dfp_json_diff(const struct dfp_diff *diff)
{
    json_t *scopes = json_array(), *functions = json_array();

    dfp_each (row, &diff->scopes)
        json_array_append_new(scopes, scope_json(diff, row));
    dfp_each (row, &diff->functions)
        json_array_append_new(functions, function_json(diff, row));
    json_t *json = json_pack(
        "{si so so so so so ss? so s{so so} so so}", "version", 1, "base", side_json(&diff->sides[DFP_BASE]),
        "new", side_json(&diff->sides[DFP_NEXT]), "notes", sentences_json(&diff->notes), "gate",
        gate_json(diff), "wall",
        diff->has_wall ? with_confidence(time_json(&diff->wall), diff, &diff->wall, &diff->wall_confidence)
                       : json_null(),
        "unit", diff->unit, "sampled",
        diff->unit ? with_confidence(sampled_json(diff, &diff->sampled), diff, &diff->sampled,
                                     &diff->sampled_confidence)
                   : json_null(),
        "largest", "slower", largest_json(diff, +1), "faster", largest_json(diff, -1), "scopes", scopes,
        "functions", functions);
    json_object_update_new(json, dfp_json_conclusion(diff->conclusion));
    dfp_json_set(json, "heap",
                 diff->heap.len ? dfp_json_list(row, &diff->heap, heap_json(diff, row)) : json_null());
    dfp_json_set(json, "machine",
                 json_pack("{so so}", "base", conditions_json(&diff->circumstances.sides[DFP_BASE]), "new",
                           conditions_json(&diff->circumstances.sides[DFP_NEXT])));
    return json;
}
