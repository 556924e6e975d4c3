#include "render/json/data_set.h"

#include "base/memory.h"
#include "render/json/diff.h"

static json_t *number(double value)
{
    double rounded = fabs(value) < 1e4 ? round(value * 1e3) / 1e3 : (double)dfp_whole(value);
    return rounded == floor(rounded) ? json_integer((json_int_t)rounded) : json_real(rounded);
}

static json_t *texts_json(const dfp_text_array *texts)
{
    return dfp_json_list(text, texts, json_string(*text));
}

/* ---- What the runs share ---- */

static json_t *place_json(const struct dfp_row_choice *choice, uint32_t id)
{
    return dfp_json_if(choice->places[id], (int64_t)choice->places[id] - 1);
}

static json_t *path_json(const struct dfp_data_set *data, const struct dfp_run_path *path)
{
    return json_pack("{so ss}", "parent", place_json(&data->scopes, path->parent), "name",
                     dfp_runs_text(data->set, path->name));
}

/* Each name is stored once. */
struct names {
    const struct dfp_data_set *data;
    json_t *list;
    struct dfp_map places;
};

static json_t *name_json(struct names *names, uint32_t text)
{
    uint32_t *place = dfp_map_slot(&names->places, text, 0);

    if (!*place) {
        const char *name = dfp_runs_text(names->data->set, text);
        json_array_append_new(names->list,
                              json_pack("{ss ss}", "full", name, "short", names->data->short_names[text]));
        *place = (uint32_t)json_array_size(names->list);
    }
    return json_integer(*place - 1);
}

static json_t *tables_json(const struct dfp_data_set *data, struct names *names)
{
    json_t *paths = dfp_json_list(id, &data->scopes.ids, path_json(data, &data->set->paths.items[*id]));
    json_t *functions = dfp_json_list(id, &data->functions.ids, name_json(names, *id));
    json_t *causes = dfp_json_list(cause, &data->causes,
                                   json_pack("{so so}", "path", place_json(&data->scopes, (uint32_t)cause->a),
                                             "name", name_json(names, (uint32_t)cause->b)));
    json_t *calls = dfp_json_list(frame, &data->frames,
                                  json_pack("{so so sb}", "parent", dfp_json_measured(frame->parent), "name",
                                            name_json(names, frame->name), "scope", frame->is_scope));

    return json_pack("{so so so so so}", "names", names->list, "paths", paths, "functions", functions,
                     "causes", causes, "calls", calls);
}

static json_t *method_json(void)
{
    static const struct {
        const char *name;
        double value;
    } constants[] = {
        {"smallest_change", DFP_SMALLEST_CHANGE}, {"drift", DFP_ASSUMED_DRIFT},
        {"pause_ns", DFP_ASSUMED_PAUSE_NS},       {"pause_share", DFP_ASSUMED_PAUSE_SHARE},
        {"calls_limit_ns", DFP_CALLS_LIMIT_NS},   {"calls_limit_share", DFP_CALLS_LIMIT_SHARE},
        {"sample_errors", DFP_SAMPLE_ERRORS},     {"trim", DFP_TRIM},
        {"cause_share", DFP_CAUSE_SHARE},         {"max_causes", DFP_MAX_CAUSES},
        {"largest_changes", DFP_LARGEST_CHANGES},
    };
    struct dfp_t_table table = {.chance = DFP_CHANCE};
    json_t *t_values = json_array(), *method = json_pack("{so}", "t_values", t_values);

    for (uint32_t degrees = 0; degrees < DFP_STRETCHES; degrees++)
        json_array_append_new(t_values, json_real(dfp_t_value(&table, degrees)));
    for (size_t i = 0; i < DFP_COUNT(constants); i++)
        dfp_json_set(method, constants[i].name, json_real(constants[i].value));
    return method;
}

/* ---- Scaling ---- */

static json_t *gain_json(struct dfp_gain gain)
{
    return json_pack("{so so}", "speedup", dfp_json_number(gain.speedup), "efficiency",
                     dfp_json_number(gain.efficiency));
}

static json_t *point_json(const struct dfp_scaling_point *point)
{
    return json_pack("{sf si sI sf so so}", "x", point->x, "runs", point->runs, "time_ns",
                     (json_int_t)dfp_whole(point->time_ns), "ideal_speedup", point->ideal_speedup, "strong",
                     gain_json(point->strong), "weak", gain_json(point->weak));
}

static json_t *curve_json(const struct dfp_scaling_curve *curve)
{
    return json_pack("{ss? so}", "scope", curve->scope, "points",
                     dfp_json_list(point, &curve->points, point_json(point)));
}

static json_t *axis_json(const struct dfp_scaling_axis *axis)
{
    return json_pack("{ss sb so so}", "name", axis->name, "custom", axis->custom, "curves",
                     dfp_json_list(curve, &axis->curves, curve_json(curve)), "notes",
                     texts_json(&axis->notes));
}

/* ---- Each run ---- */

static json_t *stretches_json(const struct dfp_stretches *stretches)
{
    json_t *shares = stretches->count > 1 ? json_array() : json_null();

    for (int i = 0; i < DFP_STRETCHES && stretches->count > 1; i++)
        json_array_append_new(shares, json_integer(stretches->share[i]));
    return shares;
}

static json_t *scope_json(const struct dfp_run_scope *scope)
{
    if (!scope)
        return json_null();
    return json_pack("{sI so so so so so}", "calls", (json_int_t)scope->calls, "rank",
                     dfp_json_measured(scope->rank), "total_ns", number(scope->total_ns), "own_ns",
                     number(scope->own_ns), "stretches", stretches_json(&scope->total_stretches),
                     "own_stretches", stretches_json(&scope->own_stretches));
}

/* A value and its standard error. */
static json_t *sampled_json(struct dfp_sampled figure)
{
    return json_pack("[oo]", number(figure.value), number(sqrt(figure.variance)));
}

static json_t *figures_json(const struct dfp_data_set *data, const struct dfp_data_run *figures)
{
    static const struct dfp_run_function absent;
    const struct dfp_run *run = figures->run;
    json_t *scopes = dfp_json_list(id, &data->scopes.ids, scope_json(dfp_run_scope(run, *id)));
    json_t *totals =
        dfp_json_list(id, &data->functions.ids, sampled_json((dfp_run_function(run, *id) ?: &absent)->total));
    json_t *owns =
        dfp_json_list(id, &data->functions.ids, sampled_json((dfp_run_function(run, *id) ?: &absent)->own));
    json_t *causes =
        dfp_json_list(cause, &data->causes, sampled_json(figures->causes[cause - data->causes.items]));
    json_t *calls =
        dfp_json_list(frame, &data->frames, sampled_json(figures->frames[frame - data->frames.items]));

    return json_pack("{so so so so so so}", "sampled", sampled_json(run->sampled), "scopes", scopes, "totals",
                     totals, "owns", owns, "causes", causes, "calls", calls);
}

static json_t *text_or_null(const struct dfp_runs *set, uint32_t text)
{
    return text ? json_string(dfp_runs_text(set, text)) : json_null();
}

static json_t *run_json(const struct dfp_data_set *data, const struct dfp_data_run *figures)
{
    const struct dfp_runs *set = data->set;
    const struct dfp_run *run = figures->run;
    json_t *settings = json_object();
    json_t *meta = dfp_json_list(entry, &run->meta,
                                 json_pack("{ss ss sb}", "key", dfp_runs_text(set, entry->key), "value",
                                           dfp_runs_text(set, entry->value), "custom", entry->custom));

    dfp_each (setting, &figures->settings)
        dfp_json_set(settings, setting->label, dfp_json_string(setting->value));
    json_t *json = json_pack("{ss so so so so so so so so so}", "name", run->name, "start_unix_ns",
                             dfp_json_measured(run->capture.start_unix_ns), "wall_ns",
                             isnan(run->wall_ns) ? json_null() : number(run->wall_ns), "ranks",
                             dfp_json_id(run->ranks), "threads", dfp_json_id(run->busy_threads), "series",
                             text_or_null(set, run->series), "unit", text_or_null(set, run->unit), "meta",
                             meta, "settings", settings, "flaws", texts_json(&figures->flaws));
    json_object_update_new(json, figures_json(data, figures));
    return json;
}

/* ---- Comparisons ---- */

static json_t *change_json(const struct dfp_change *change)
{
    return json_pack("[ooos]", number(change->before), number(change->after), number(change->noise),
                     dfp_verdict_names[change->verdict]);
}

/* The reason why it is inconclusive, or null. */
static json_t *doubt_json(const struct dfp_diff *diff, const struct dfp_change *change,
                          const struct dfp_confidence *confidence)
{
    return confidence->sure
               ? json_null()
               : json_string(dfp_confidence_reason(diff->arena, &diff->circumstances, change, confidence));
}

static json_t *whole_json(const struct dfp_diff *diff, bool known, const struct dfp_change *change,
                          const struct dfp_confidence *confidence)
{
    return known ? json_pack("{so so}", "change", change_json(change), "doubt",
                             doubt_json(diff, change, confidence))
                 : json_null();
}

static json_t *scope_side_json(const struct dfp_scope_side *side)
{
    return side->ran ? json_pack("[oooo]", number(side->calls), number(side->mean_ns),
                                 dfp_json_measured(side->slowest_rank), number(side->rank_mean_ns))
                     : json_null();
}

static json_t *scope_changes_json(const struct dfp_data_set *data, struct names *names,
                                  const struct dfp_diff *diff)
{
    json_t *rows = json_array();

    dfp_each (row, &diff->scopes) {
        if (!data->scopes.places[row->path])
            continue;
        json_t *causes = json_array();
        for (const struct dfp_cause *cause = row->causes; cause < row->causes + row->cause_count; cause++)
            json_array_append_new(causes, json_pack("[ooo]", name_json(names, cause->function),
                                                    place_json(&data->scopes, cause->path),
                                                    number(cause->after - cause->before)));
        json_array_append_new(rows, json_pack("[ooooooo]", place_json(&data->scopes, row->path),
                                              change_json(&row->total), change_json(&row->own),
                                              doubt_json(diff, &row->total, &row->confidence),
                                              scope_side_json(&row->sides[DFP_BASE]),
                                              scope_side_json(&row->sides[DFP_NEXT]), causes));
    }
    return rows;
}

static json_t *function_change_json(struct names *names, const struct dfp_function_change *row)
{
    return json_pack("[ooo]", name_json(names, row->name), change_json(&row->total), change_json(&row->own));
}

/* The largest growths, and then the largest shrinkages. */
static json_t *largest_json(const struct dfp_data_set *data, struct names *names, const struct dfp_diff *diff)
{
    json_t *scopes = json_array(), *functions = json_array();
    dfp_u32_array rows = {0};

    for (int direction = 1; direction >= -1; direction -= 2) {
        dfp_diff_largest_scopes(diff, direction, &rows);
        dfp_each (row, &rows)
            json_array_append_new(scopes, place_json(&data->scopes, diff->scopes.items[*row].path));
        dfp_diff_largest_functions(diff, direction, &rows);
        dfp_each (row, &rows)
            json_array_append_new(functions, function_change_json(names, &diff->functions.items[*row]));
    }
    dfp_array_free(&rows);
    return json_pack("{so so}", "scopes", scopes, "functions", functions);
}

/* A digit for each frame: its verdict's place in dfp_verdict_names. */
static json_t *frames_json(const struct dfp_data_set *data, const struct dfp_comparison *comparison)
{
    char *digits = dfp_arena_alloc(comparison->diff.arena, (size_t)data->frames.len + 1, 1);

    for (uint32_t i = 0; i < data->frames.len && comparison->frames; i++)
        digits[i] = (char)('0' + comparison->frames[i]);
    return json_string(digits);
}

static json_t *places_json(const struct dfp_pairing *pairing, int side)
{
    json_t *places = json_array();

    for (uint32_t i = 0; i < pairing->count[side]; i++)
        json_array_append_new(places, json_integer(pairing->first[side] + i));
    return places;
}

static json_t *comparison_json(const struct dfp_data_set *data, struct names *names,
                               const struct dfp_pairing *pairing)
{
    struct dfp_arena arena = {0};
    const struct dfp_comparison *comparison = dfp_comparison_of(&arena, data, pairing);
    const struct dfp_diff *diff = &comparison->diff;
    json_t *json = dfp_json_conclusion(diff->conclusion);

    dfp_json_set(json, "base", places_json(pairing, DFP_BASE));
    dfp_json_set(json, "new", places_json(pairing, DFP_NEXT));
    dfp_json_set(json, "unit", dfp_json_string(diff->unit));
    dfp_json_set(json, "notes", dfp_json_list(note, &diff->notes, dfp_json_repaired(*note)));
    dfp_json_set(json, "caveat", dfp_json_string(diff->caveat));
    dfp_json_set(json, "wall", whole_json(diff, diff->has_wall, &diff->wall, &diff->wall_confidence));
    dfp_json_set(json, "sampled", whole_json(diff, diff->unit, &diff->sampled, &diff->sampled_confidence));
    dfp_json_set(json, "scopes", scope_changes_json(data, names, diff));
    dfp_json_set(json, "functions",
                 dfp_json_list(row, &comparison->functions,
                               function_change_json(names, &diff->functions.items[*row])));
    dfp_json_set(json, "functions_in_doubt", json_boolean(dfp_diff_doubts_functions(diff)));
    dfp_json_set(json, "functions_left_out", json_integer(comparison->functions_left_out));
    dfp_json_set(json, "largest", largest_json(data, names, diff));
    dfp_json_set(json, "frames", frames_json(data, comparison));
    dfp_arena_free(&arena);
    return json;
}

json_t *dfp_json_data_set(const struct dfp_data_set *data)
{
    json_t *json = json_pack("{si so so so so}", "version", 1, "method", method_json(), "thinned",
                             texts_json(&data->thinned), "scaling",
                             dfp_json_list(axis, &data->scaling.axes, axis_json(axis)), "runs",
                             dfp_json_list(run, &data->runs, run_json(data, run)));

    struct names names = {.data = data, .list = json_array()};

    json_object_update_new(json, tables_json(data, &names));
    dfp_json_set(json, "unscaled", texts_json(&data->scaling.left_out));
    dfp_json_set(json, "grouped", json_boolean(data->grouped));
    dfp_json_set(json, "comparisons",
                 dfp_json_list(pairing, &data->pairings, comparison_json(data, &names, pairing)));
    dfp_map_free(&names.places);
    return json;
}
