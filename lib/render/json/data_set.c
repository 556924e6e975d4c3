#include "render/json/data_set.h"

#include "base/memory.h"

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

static json_t *tables_json(const struct dfp_data_set *data)
{
    struct names names = {.data = data, .list = json_array()};
    json_t *paths = dfp_json_list(id, &data->scopes.ids, path_json(data, &data->set->paths.items[*id]));
    json_t *functions = dfp_json_list(id, &data->functions.ids, name_json(&names, *id));
    json_t *causes = dfp_json_list(cause, &data->causes,
                                   json_pack("{so so}", "path", place_json(&data->scopes, (uint32_t)cause->a),
                                             "name", name_json(&names, (uint32_t)cause->b)));
    json_t *calls = dfp_json_list(frame, &data->frames,
                                  json_pack("{so so sb}", "parent", dfp_json_measured(frame->parent), "name",
                                            name_json(&names, frame->name), "scope", frame->is_scope));

    dfp_map_free(&names.places);
    return json_pack("{so so so so so}", "names", names.list, "paths", paths, "functions", functions,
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
    return json_pack("{ss sb so}", "name", axis->name, "custom", axis->custom, "curves",
                     dfp_json_list(curve, &axis->curves, curve_json(curve)));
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

json_t *dfp_json_data_set(const struct dfp_data_set *data)
{
    json_t *json =
        json_pack("{si so so so so}", "version", 1, "method", method_json(), "thinned",
                  texts_json(&data->thinned), "scaling", dfp_json_list(axis, &data->scaling, axis_json(axis)),
                  "runs", dfp_json_list(run, &data->runs, run_json(data, run)));

    json_object_update_new(json, tables_json(data));
    return json;
}
