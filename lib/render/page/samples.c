/* The page's samples, by thread and time. */
#include "render/page/parts.h"

#include "base/clock.h"
#include "base/text.h"
#include "render/json/waits.h"
#include "render/page/packed.h"

static json_t *samples_json(const struct dfp_model *model, const struct dfp_page_detail *detail,
                            uint32_t index)
{
    const struct dfp_profile *profile = model->rollup.profile;
    const struct dfp_series *series = &profile->series.items[index];
    const struct dfp_page_series *picked = &detail->timeline.series.items[index];
    struct dfp_packed table = {.names = {"+thread", "+time_us", "scope", "+call", "node", "weight",
                                         series->flags & DFP_SERIES_INTERVAL ? "place" : NULL}};

    if (!picked->present)
        return json_null();
    dfp_each (pick, &picked->samples) {
        const struct dfp_sample *sample = &series->samples.items[pick->index];
        dfp_packed_row(&table, sample->thread, (int64_t)(sample->time_ns / DFP_US),
                       dfp_model_row(model, sample), detail->timeline.call_of_scope[sample->scope],
                       detail->stacks.node_of_stack[sample->stack], pick->weight, pick->place);
    }
    json_t *thinned =
        !picked->thinned
            ? json_null()
            : json_sprintf("The timeline has %s of the %s “%s” samples, picked by weight, so "
                           "figures for a range or a thread are estimates.",
                           dfp_count_text(table.rows).text, dfp_count_text(series->samples.len).text,
                           dfp_text(profile, series->name));
    return json_pack("{so so}", "thinned", thinned, "table", dfp_packed_finish(&table));
}

void dfp_page_set_samples(json_t *json, const struct dfp_model *model, const struct dfp_page_detail *detail)
{
    json_t *samples = json_array();

    for (uint32_t i = 0; i < detail->timeline.series.len; i++)
        json_array_append_new(samples, samples_json(model, detail, i));
    json_object_set_new(json, "samples", samples);
    json_object_set_new(json, "places",
                        dfp_json_wait_places(model->rollup.profile, &detail->timeline.places));
}
