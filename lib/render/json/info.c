#include "render/json/info.h"

#include "render/json/heap.h"

static json_t *stat_json(const struct dfp_profile *p, enum dfp_stat stat)
{
    return dfp_json_measured(p->capture.stats[stat]);
}

static json_t *samples_json(const struct dfp_profile *p, const struct dfp_totals *totals)
{
    const struct dfp_sample_totals *sums = &totals->samples;

    return json_pack("{sI sI sI sI sI so sI sI ss?}", "total", sums->total, "attributed", sums->attributed,
                     "ambiguous", sums->ambiguous, "unattributed", sums->unattributed, "inherited",
                     sums->inherited, "lost", stat_json(p, DFP_STAT_LOST_SAMPLES), "unresolved",
                     sums->unresolved, "truncated", sums->truncated, "unit",
                     totals->series ? dfp_text(p, totals->series->unit) : NULL);
}

static json_t *scopes_json(const struct dfp_profile *p, const struct dfp_scope_totals *sums)
{
    return json_pack("{sI sI sI so sI sI so so}", "total", sums->total, "operations", sums->operations,
                     "implicit", sums->implicit, "dropped", stat_json(p, DFP_STAT_DROPPED_SCOPES), "unclosed",
                     sums->unclosed, "crossed", sums->crossed, "invalid",
                     stat_json(p, DFP_STAT_INVALID_MARKERS), "lost_events",
                     stat_json(p, DFP_STAT_LOST_MARKERS));
}

static json_t *series_json(const struct dfp_series_sum *sum)
{
    const struct dfp_series *series = sum->series;

    return json_pack("{ss ss so so so sb}", "name", sum->name, "unit", sum->unit, "period_ns",
                     dfp_json_if(series->period_ns, (int64_t)series->period_ns), "total",
                     dfp_json_amount(sum->sum), "exact_total", dfp_json_measured(series->total), "estimate",
                     (series->flags & DFP_SERIES_ESTIMATE) != 0);
}

static json_t *meta_json(const struct dfp_profile *p, bool custom)
{
    json_t *object = json_object();

    dfp_each (meta, &p->meta)
        if (meta->custom == custom)
            dfp_json_set(object, dfp_text(p, meta->key), json_string(dfp_text(p, meta->value)));
    return object;
}

static json_t *notices_json(const struct dfp_profile *p)
{
    json_t *list = json_array();

    dfp_each (notice, &p->notices) {
        bool spans = notice->end_ns > notice->start_ns;
        json_array_append_new(list, json_pack("{ss so so}", "text", dfp_text(p, notice->text), "start_ns",
                                              dfp_json_if(spans, (int64_t)notice->start_ns), "end_ns",
                                              dfp_json_if(spans, (int64_t)notice->end_ns)));
    }
    return list;
}

void dfp_json_set_info(json_t *answer, const struct dfp_header *header, const struct dfp_info *info)
{
    const struct dfp_profile *p = header->profile;
    const struct dfp_totals *totals = &header->totals;
    const struct dfp_capture *capture = &p->capture;
    json_t *stats = json_object();

    dfp_json_set(answer, "complete", json_boolean(capture->complete));
    dfp_json_set(answer, "sampler", json_string(dfp_sampler_name(capture->sampler)));
    dfp_json_set(answer, "sample_hz", dfp_json_id(capture->sample_hz));
    dfp_json_set(answer, "effective_hz",
                 totals->effective_hz < 0 ? json_null() : json_real(round(totals->effective_hz * 4) / 4));
    dfp_json_set(answer, "cpu",
                 json_pack("{so so so so}", "user_ns", stat_json(p, DFP_STAT_USER_NS), "system_ns",
                           stat_json(p, DFP_STAT_SYSTEM_NS), "unsampled_ns",
                           stat_json(p, DFP_STAT_UNSAMPLED_NS), "collector_ns",
                           stat_json(p, DFP_STAT_COLLECTOR_CPU_NS)));
    dfp_json_set(answer, "samples", samples_json(p, totals));
    dfp_json_set(answer, "scopes", scopes_json(p, &totals->scopes));
    dfp_json_set(answer, "heap", dfp_json_heap_totals(p, header->heap));
    dfp_json_set(answer, "start_unix_ns", dfp_json_measured(capture->start_unix_ns));
    dfp_json_set(answer, "duration_ns", dfp_json_measured(info->duration_ns));
    dfp_json_set(answer, "processes", json_integer(totals->processes));
    dfp_json_set(answer, "threads", json_integer(totals->threads));
    dfp_json_set(answer, "filtered", json_boolean(p->narrowed));
    dfp_json_set(answer, "series", dfp_json_list(sum, &header->series, series_json(sum)));
    for (enum dfp_stat stat = 0; stat < DFP_STAT_COUNT; stat++)
        dfp_json_set(stats, dfp_stat_names[stat], stat_json(p, stat));
    dfp_json_set(answer, "stats", stats);
    dfp_json_set(answer, "meta", meta_json(p, false));
    dfp_json_set(answer, "custom_meta", meta_json(p, true));
    dfp_json_set(answer, "notices", notices_json(p));
}
