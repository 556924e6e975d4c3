#include "render/json/model.h"

#include "analysis/calls/inventory.h"
#include "analysis/calls/top.h"
#include "analysis/ranks/balance.h"
#include "analysis/scopes/overview.h"
#include "analysis/scopes/scopes.h"
#include "analysis/values.h"

static void say_thinned(json_t *thinned, int64_t kept, int64_t count, const char *what)
{
    if (kept < count)
        json_array_append_new(thinned,
                              json_sprintf("Only the largest %s of %s %s.", dfp_count_text(kept).text,
                                           dfp_count_text(count).text, what));
}

static json_t *thinned_json(const struct dfp_model *model, int64_t thread_count, int64_t module_count)
{
    json_t *thinned = json_array();

    say_thinned(thinned, model->scopes.len, model->scope_count,
                "scope paths are listed; 'dfprof inspect' reaches the rest");
    say_thinned(thinned, DFP_MODEL_DETAILED_SCOPES, model->scopes.len,
                "listed scope paths have details, such as histograms and slowest calls");
    say_thinned(thinned, DFP_MODEL_THREADS, thread_count, "threads are listed");
    say_thinned(thinned, DFP_MODEL_MODULES, module_count, "binaries are listed");
    say_thinned(thinned, model->annotated.len, model->annotatable_count,
                "functions have a line profile; 'dfprof annotate' shows any");
    return thinned;
}

json_t *dfp_model_json(const struct dfp_model *model, dfp_source_reader *read_source)
{
    const struct dfp_rollup *rollup = &model->rollup;
    const struct dfp_profile *profile = rollup->profile;
    json_t *json = dfp_answer_json(profile), *scopes = json_array();

    dfp_set_overview(json, rollup);
    dfp_set_balance(json, rollup, true);
    dfp_each (listed, &model->scopes)
        json_array_append_new(scopes, dfp_scope_json(rollup, listed->row, listed->detailed));
    dfp_json_set(json, "scopes", scopes);
    dfp_set_threads(json, rollup, DFP_MODEL_THREADS);
    dfp_set_modules(json, profile, DFP_MODEL_MODULES);
    dfp_json_set(json, "functions", dfp_hot_functions_json(profile, DFP_MODEL_FUNCTIONS));
    dfp_json_set(json, "lines", dfp_lines_json(profile, &model->annotated, read_source));
    dfp_json_set(
        json, "thinned",
        thinned_json(model, dfp_get_integer(json, "thread_count"), dfp_get_integer(json, "module_count")));
    return json;
}
