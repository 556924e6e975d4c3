#include "render/json/model.h"

#include "render/json/calls.h"
#include "render/json/header.h"
#include "render/json/overview.h"
#include "render/json/scopes.h"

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
    struct dfp_arena arena = {0};
    const struct dfp_header *header = dfp_header_of(&arena, profile);
    struct dfp_overview overview = dfp_overview_of(&arena, header, rollup, DFP_BALANCE_WHOLE);
    const struct dfp_threads *threads = dfp_threads_of(&arena, rollup, DFP_MODEL_THREADS);
    const struct dfp_modules *modules = dfp_modules_of(&arena, profile, DFP_MODEL_MODULES);
    dfp_function_rows functions = dfp_hot_functions(&arena, profile, DFP_MODEL_FUNCTIONS);
    dfp_listings listings = dfp_listings_of(&arena, profile, &model->annotated, read_source);
    json_t *json = dfp_json_header(header), *scopes = json_array();

    dfp_json_set_overview(json, profile, &overview);
    dfp_each (listed, &model->scopes) {
        struct dfp_row_figures figures = dfp_scope_figures(&arena, rollup, listed->row, listed->detailed);
        json_array_append_new(scopes, dfp_json_scope(profile, &figures));
    }
    dfp_json_set(json, "scopes", scopes);
    dfp_json_set_threads(json, profile, threads);
    dfp_json_set_modules(json, profile, modules);
    dfp_json_set(json, "functions", dfp_json_function_rows(profile, &functions));
    dfp_json_set(json, "lines", dfp_json_listings(profile, &listings));
    dfp_json_set(json, "thinned", thinned_json(model, threads->count, modules->count));
    dfp_arena_free(&arena);
    return json;
}
