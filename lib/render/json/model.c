#include "render/json/model.h"

#include "render/json/calls.h"
#include "render/json/header.h"
#include "render/json/overview.h"
#include "render/json/scopes.h"

#include <string.h>

static void say_thinned(json_t *thinned, int64_t kept, int64_t count, const char *what)
{
    if (kept < count)
        json_array_append_new(thinned,
                              json_sprintf("Only the largest %s of %s %s.", dfp_count_text(kept).text,
                                           dfp_count_text(count).text, what));
}

static json_t *thinned_json(const struct dfp_model *model)
{
    json_t *thinned = json_array();

    say_thinned(thinned, model->scopes.len, model->scope_count,
                "scope paths are listed; 'dfprof inspect' reaches the rest");
    say_thinned(thinned, DFP_MODEL_DETAILED_SCOPES, model->scopes.len,
                "listed scope paths have details, such as histograms and slowest calls");
    say_thinned(thinned, DFP_MODEL_THREADS, model->threads->row_count, "threads are listed");
    say_thinned(thinned, DFP_MODEL_MODULES, model->modules->count, "binaries are listed");
    say_thinned(thinned, model->listings.len, model->listable_count,
                "functions have a line profile; 'dfprof annotate' shows any");
    return thinned;
}

static bool is_among(const char *key, const dfp_text_array *keys)
{
    dfp_each (each, keys)
        if (!strcmp(*each, key))
            return true;
    return false;
}

/* The command lines of the capture and of its threads go with the key "command". */
static void pick_metadata(json_t *json, const dfp_text_array *keys)
{
    json_t *capture = json_object_get(json, "capture"), *meta = json_object_get(capture, "meta");
    json_t *threads = json_object_get(json, "threads");

    for (size_t i = json_array_size(meta); i--;)
        if (!is_among(json_string_value(json_object_get(json_array_get(meta, i), "key")), keys))
            json_array_remove(meta, i);
    if (is_among("command", keys))
        return;
    dfp_json_set(capture, "command", json_null());
    for (size_t i = 0; i < json_array_size(threads); i++)
        dfp_json_set(json_array_get(threads, i), "command", json_null());
}

json_t *dfp_json_model(const struct dfp_model *model, const dfp_text_array *metadata_keys)
{
    const struct dfp_profile *profile = model->rollup.profile;
    json_t *json = dfp_json_header(model->header);

    dfp_json_set_overview(json, profile, &model->overview);
    dfp_json_set(json, "scopes",
                 dfp_json_list(scope, &model->scopes, dfp_json_scope(profile, &scope->figures)));
    dfp_json_set_threads(json, profile, model->threads);
    dfp_json_set_modules(json, profile, model->modules);
    dfp_json_set(json, "functions", dfp_json_function_rows(profile, &model->functions));
    dfp_json_set(json, "lines", dfp_json_listings(profile, &model->listings));
    dfp_json_set(json, "thinned", thinned_json(model));
    if (metadata_keys)
        pick_metadata(json, metadata_keys);
    return json;
}
