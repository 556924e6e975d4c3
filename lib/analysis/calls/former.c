/* To be removed with its last user: results that are still asked for as JSON. */
#include "analysis/calls/names.h"
#include "profile/short_names.h"
#include "render/json/calls.h"

#define RENDERED(...)                                                                                        \
    struct dfp_arena arena = {0};                                                                            \
    json_t *json = (__VA_ARGS__);                                                                            \
    dfp_arena_free(&arena);                                                                                  \
    return json

json_t *dfp_shortened(const char *name)
{
    RENDERED(json_string_nocheck(*dfp_short_names(&arena, &name, 1)));
}
json_t *dfp_short_name(const struct dfp_profile *p, uint32_t function)
{
    return dfp_json_name(p, function, false);
}
json_t *dfp_name_json(const struct dfp_profile *p, uint32_t function, bool full)
{
    return dfp_json_name(p, function, full);
}
json_t *dfp_path_name(const struct dfp_profile *p, uint32_t path)
{
    RENDERED(json_string_nocheck(dfp_path_text(&arena, p, path)));
}
json_t *dfp_hot_functions_json(const struct dfp_profile *p, uint64_t limit)
{
    RENDERED(dfp_json_function_rows(p, dfp_keep(&arena, dfp_hot_functions(&arena, p, limit))));
}
json_t *dfp_hottest_functions_json(const struct dfp_profile *p, dfp_sample_array stacks)
{
    RENDERED(dfp_json_leaves(p, dfp_keep(&arena, dfp_hottest_leaves(&arena, p, stacks))));
}
json_t *dfp_function_json(const struct dfp_profile *p, uint32_t function, bool full_name)
{
    return dfp_json_function(p, function, full_name);
}
void dfp_set_weights(json_t *row, int64_t self, int64_t total, int64_t whole)
{
    dfp_json_with_weight(row, dfp_self_and_total(self, total, whole));
}
void dfp_set_threads(json_t *answer, const struct dfp_rollup *rollup, uint64_t limit)
{
    struct dfp_arena arena = {0};
    dfp_json_set_threads(answer, rollup->profile, dfp_threads_of(&arena, rollup, limit));
    dfp_arena_free(&arena);
}
void dfp_set_modules(json_t *answer, const struct dfp_profile *p, uint64_t limit)
{
    struct dfp_arena arena = {0};
    dfp_json_set_modules(answer, p, dfp_modules_of(&arena, p, limit));
    dfp_arena_free(&arena);
}
json_t *dfp_lines_json(const struct dfp_profile *p, const dfp_u32_array *functions,
                       dfp_source_reader *read_source)
{
    RENDERED(dfp_json_listings(p, dfp_keep(&arena, dfp_listings_of(&arena, p, functions, read_source))));
}
