#include "render/json/header.h"

#include "analysis/findings/quality.h"
#include "base/memory.h"
#include "render/json/findings.h"
#include "render/json/heap.h"
#include "render/json/waits.h"

enum { MODEL_VERSION = 1, LISTED = 200 };

static json_t *capture_json(const struct dfp_header *header)
{
    const struct dfp_profile *p = header->profile;
    const struct dfp_capture *capture = &p->capture;
    json_t *meta = json_array(), *notices = json_array();

    for (uint32_t i = 0; i < DFP_MIN(p->meta.len, LISTED); i++)
        json_array_append_new(meta, json_pack("{ss ss sb}", "key", dfp_text(p, p->meta.items[i].key), "value",
                                              dfp_text(p, p->meta.items[i].value), "custom",
                                              p->meta.items[i].custom));
    for (uint32_t i = 0; i < DFP_MIN(p->notices.len, LISTED); i++)
        json_array_append_new(notices, json_pack("{sI sI ss}", "start_ns", p->notices.items[i].start_ns,
                                                 "end_ns", p->notices.items[i].end_ns, "text",
                                                 dfp_text(p, p->notices.items[i].text)));
    return json_pack("{ss? ss? ss? ss so so sb sb so sI sI ss? ss? so so}", "name", dfp_title(p), "command",
                     dfp_profile_meta(p, "command", false), "format", dfp_profile_meta(p, "format", false),
                     "sampler", dfp_sampler_name(capture->sampler), "sample_hz",
                     dfp_json_id(capture->sample_hz), "effective_hz",
                     dfp_json_number(round(header->reached_hz)), "complete", capture->complete, "filtered",
                     p->narrowed != 0, "start_unix_ns", dfp_json_measured(capture->start_unix_ns), "from_ns",
                     capture->from_ns, "to_ns", capture->to_ns, "waits", dfp_profile_meta(p, "waits", false),
                     "waits_note", dfp_waits_note(p), "meta", meta, "notices", notices);
}

static json_t *series_json(const struct dfp_profile *p, const struct dfp_series_sum *sum)
{
    const struct dfp_series *series = sum->series;
    uint32_t flags = series->flags;

    return json_pack("{ss ss ss so so so sb sb sb sb sb}", "name", dfp_text(p, series->name), "label",
                     dfp_series_label(p, series), "unit", dfp_text(p, series->unit), "period_ns",
                     dfp_json_if(series->period_ns, (int64_t)series->period_ns), "total",
                     dfp_json_amount(sum->total), "sum", dfp_json_amount(sum->sum), "timed",
                     flags & DFP_SERIES_TIMED, "interval", flags & DFP_SERIES_INTERVAL, "counter",
                     flags & DFP_SERIES_COUNTER, "estimate", flags & DFP_SERIES_ESTIMATE, "missing",
                     flags & DFP_SERIES_MISSING);
}

static json_t *quality_json(const struct dfp_header *header)
{
    const struct dfp_sample_totals *sums = &header->totals.samples;
    const int64_t *stats = header->profile->capture.stats;
    bool sampled = header->totals.series;

    return json_pack(
        "{so so so so so so so so so so so}", "total", dfp_json_if(sampled, sums->total), "attributed",
        dfp_json_if(sampled, sums->attributed), "ambiguous", dfp_json_if(sampled, sums->ambiguous),
        "unattributed", dfp_json_if(sampled, sums->unattributed), "inherited",
        dfp_json_if(sampled, sums->inherited), "truncated", dfp_json_if(sampled, sums->truncated),
        "unresolved", dfp_json_if(sampled, sums->unresolved), "lost",
        dfp_json_measured(stats[DFP_STAT_LOST_SAMPLES]), "unsampled_ns",
        dfp_json_measured(stats[DFP_STAT_UNSAMPLED_NS]), "dropped_scopes",
        dfp_json_measured(stats[DFP_STAT_DROPPED_SCOPES]), "warnings", dfp_json_findings(&header->warnings));
}

json_t *dfp_json_header(const struct dfp_header *header)
{
    const struct dfp_profile *p = header->profile;

    return json_pack("{si so so so so so so}", "version", MODEL_VERSION, "capture", capture_json(header),
                     "series", dfp_json_list(sum, &header->series, series_json(p, sum)), "weight",
                     dfp_json_if(p->series.len, header->weight_place), "quality", quality_json(header),
                     "heap", dfp_json_heap_totals(p, header->heap), "blocked_by",
                     dfp_series_of(p, DFP_WEIGHT_BLOCKED) ? dfp_json_categories(header->blocked_by)
                                                          : json_null());
}
