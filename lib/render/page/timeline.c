#include "render/page/parts.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "render/page/packed.h"

/* As in tools/report/single/profile.js. */
enum { CALL_VISIT = 1, CALL_PINNED = 2, CALL_UNCLOSED = 4, CALL_DETACHED = 8 };

static void add_call(struct dfp_packed *table, const struct dfp_profile *profile,
                     const struct dfp_page_call *call)
{
    uint32_t up = call->parent ? table->rows - call->parent : 0;

    if (call->visit) {
        const struct dfp_visit *visit = &profile->visits.items[call->index];
        dfp_packed_row(table, 0, up, profile->scopes.items[visit->scope].path, visit->thread,
                       (int64_t)visit->start_ns, (int64_t)(visit->end_ns - visit->start_ns), 0, CALL_VISIT);
        return;
    }
    const struct dfp_scope *scope = &profile->scopes.items[call->index];
    int flags = (call->pinned ? CALL_PINNED : 0) | (scope->flags & DFP_SCOPE_UNCLOSED ? CALL_UNCLOSED : 0) |
                (scope->flags & DFP_SCOPE_DETACHED ? CALL_DETACHED : 0);
    dfp_packed_row(table, call->index, up, scope->path, scope->thread, (int64_t)scope->start_ns,
                   (int64_t)scope->duration_ns, (int64_t)DFP_MIN(scope->own_ns, scope->duration_ns), flags);
}

static json_t *calls_json(const struct dfp_profile *profile, const struct dfp_page_timeline *timeline)
{
    struct dfp_packed table = {
        .names = {"+instance", "up", "scope", "thread", "+start_ns", "duration_ns", "own_ns", "flags"}};

    dfp_packed_row(&table, 0);
    dfp_each_row (call, &timeline->calls)
        add_call(&table, profile, call);
    return dfp_packed_finish(&table);
}

static json_t *samples_json(const struct dfp_model *model, const struct dfp_page_detail *detail,
                            uint32_t index)
{
    const struct dfp_profile *profile = model->rollup.profile;
    const struct dfp_series *series = &profile->series.items[index];
    const struct dfp_page_series *picked = &detail->timeline.series.items[index];
    struct dfp_packed table = {.names = {"+thread", "+time_us", "scope", "+call", "node", "weight"}};

    if (!picked->present)
        return json_null();
    dfp_each (pick, &picked->samples) {
        const struct dfp_sample *sample = &series->samples.items[pick->index];
        dfp_packed_row(&table, sample->thread, (int64_t)(sample->time_ns / DFP_US),
                       dfp_model_row(model, sample), detail->timeline.call_of_scope[sample->scope],
                       detail->stacks.node_of_stack[sample->stack], pick->weight);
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

void dfp_page_set_timeline(json_t *json, json_t *thinned, const struct dfp_model *model,
                           const struct dfp_page_detail *detail)
{
    const struct dfp_page_timeline *timeline = &detail->timeline;
    json_t *samples = json_array();

    for (uint32_t i = 0; i < timeline->series.len; i++)
        json_array_append_new(samples, samples_json(model, detail, i));
    json_object_set_new(json, "calls", calls_json(model->rollup.profile, timeline));
    json_object_set_new(json, "samples", samples);
    if (timeline->calls_left_out)
        json_object_set_new(thinned, "calls",
                            json_sprintf("The timeline has the longest calls and leaves out %s others. The "
                                         "ranking counts them all, but cannot time a range.",
                                         dfp_count_text((int64_t)timeline->calls_left_out).text));
    if (timeline->visits_left_out)
        json_object_set_new(
            thinned, "visits",
            json_sprintf("The timeline leaves out %s short visits of threads to scopes begun elsewhere.",
                         dfp_count_text((int64_t)timeline->visits_left_out).text));
}
