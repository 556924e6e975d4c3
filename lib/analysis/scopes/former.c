/* To be removed with its last user: results that are still asked for as JSON. */
#include "render/json/waits.h"

#define RENDERED(...)                                                                                        \
    struct dfp_arena arena = {0};                                                                            \
    json_t *json = (__VA_ARGS__);                                                                            \
    dfp_arena_free(&arena);                                                                                  \
    return json

static json_t *places_json(const struct dfp_profile *p, dfp_wait_places places)
{
    return dfp_json_wait_places(p, &places);
}

json_t *dfp_waits_json(const struct dfp_rollup *s, const struct dfp_waits *waits)
{
    RENDERED(dfp_json_time_split(dfp_split_time(&arena, s, waits)));
}

json_t *dfp_wait_places_json(const struct dfp_rollup *s, const dfp_sample_list *blocked,
                             const dfp_sample_list *runnable, int64_t whole_ns, uint32_t limit)
{
    RENDERED(places_json(s->profile, dfp_rank_wait_places(&arena, s, blocked, runnable, whole_ns, limit)));
}

json_t *dfp_row_wait_places_json(const struct dfp_rollup *s, uint32_t row, bool own, uint32_t limit)
{
    RENDERED(places_json(s->profile, dfp_row_wait_places(&arena, s, row, own, limit)));
}

json_t *dfp_weight_wait_places_json(const struct dfp_profile *p, uint32_t limit)
{
    RENDERED(places_json(p, dfp_weight_wait_places(&arena, p, limit)));
}

json_t *dfp_main_wait_json(const struct dfp_rollup *s, uint32_t row)
{
    RENDERED(dfp_json_wait_place(s->profile, dfp_main_wait(&arena, s, row)));
}

void dfp_set_events(json_t *object, const struct dfp_profile *p, int64_t *const *sums, uint32_t index)
{
    struct dfp_arena arena = {0};
    struct dfp_event_counts events = dfp_count_events(&arena, p, sums, index);

    dfp_json_set_events(object, &events);
    dfp_arena_free(&arena);
}
