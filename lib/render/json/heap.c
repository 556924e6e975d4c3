#include "render/json/heap.h"

static json_t *estimate_json(struct dfp_estimate estimate)
{
    return json_pack("{sI sI sI sI}", "bytes", estimate.bytes, "margin", dfp_margin_of(estimate),
                     "allocations", dfp_whole(estimate.allocations), "samples", estimate.samples);
}

json_t *dfp_json_heap_use(const struct dfp_heap_use *use)
{
    if (!use)
        return json_null();
    return json_pack("{so so so}", "allocated", estimate_json(use->allocated), "live",
                     estimate_json(use->live), "peak", estimate_json(use->peak));
}

json_t *dfp_json_memory_point(const struct dfp_memory_point *point)
{
    return json_pack("{sI sI so so so}", "time_ns", point->time_ns, "heap_bytes", point->heap_bytes,
                     "resident_bytes", dfp_json_measured(point->resident_bytes), "file_bytes",
                     dfp_json_measured(point->file_bytes), "other_bytes",
                     dfp_json_measured(point->other_bytes));
}

json_t *dfp_json_heap_totals(const struct dfp_profile *p, const struct dfp_heap_totals *totals)
{
    if (!totals)
        return json_null();
    json_t *json = dfp_json_heap_use(&totals->use);

    dfp_json_set(json, "exited", estimate_json(totals->exited));
    dfp_json_set(json, "unknown", estimate_json(totals->unknown));
    dfp_json_set(json, "peak_ns", json_integer(totals->peak_ns));
    dfp_json_set(json, "sample_bytes", json_integer((json_int_t)p->capture.heap_sample_bytes));
    dfp_json_set(json, "lost", dfp_json_measured(p->capture.stats[DFP_STAT_LOST_HEAP_SAMPLES]));
    dfp_json_set(json, "most_resident",
                 totals->most_resident.resident_bytes < 0 ? json_null()
                                                          : dfp_json_memory_point(&totals->most_resident));
    return json;
}

void dfp_json_set_margin(json_t *object, const char *key, int64_t margin)
{
    if (margin != DFP_UNMEASURED)
        dfp_json_set(object, key, json_integer(margin));
}
