#include "render/json/live.h"

#include "profile/code.h"
#include "profile/wall_clock.h"
#include "render/json/findings.h"
#include "render/json/heap.h"

static json_t *function_json(const struct dfp_profile *p, const struct dfp_live_function *row)
{
    json_t *json = json_pack("{ss ss? ss? sI so}", "name", dfp_function_label(p, row->function), "module",
                             dfp_module_label(p, p->functions.items[row->function].module), "from",
                             row->from ? dfp_function_label(p, row->from) : NULL, "weight", row->weight,
                             "share", dfp_json_number(row->share));

    dfp_json_set_margin(json, "margin", row->margin);
    return json;
}

static json_t *row_json(const struct dfp_profile *p, const struct dfp_live_row *row)
{
    json_t *json = json_pack("{ss}", "name", row->name);

    dfp_json_set(json, "calls", dfp_json_measured(row->calls));
    dfp_json_set(json, "open_calls", dfp_json_measured(row->open_calls));
    dfp_json_set(json, "per_second", dfp_json_number(row->per_second));
    dfp_json_set(json, "p50_ns", dfp_json_measured(row->p50_ns));
    dfp_json_set(json, "p99_ns", dfp_json_measured(row->p99_ns));
    dfp_json_set(json, "max_ns", dfp_json_measured(row->max_ns));
    dfp_json_set(json, "running_share", dfp_json_number(row->running));
    dfp_json_set(json, "runnable_share", dfp_json_number(row->runnable));
    dfp_json_set(json, "blocked_share", dfp_json_number(row->blocked));
    dfp_json_set(json, "weight", dfp_json_amount(row->weight));
    dfp_json_set(json, "share", dfp_json_number(row->share));
    dfp_json_set(json, "functions", dfp_json_list(function, &row->functions, function_json(p, function)));
    return json;
}

void dfp_json_print_live(FILE *out, const struct dfp_header *header, const struct dfp_live *live)
{
    const struct dfp_profile *p = header->profile;
    const struct dfp_series_sum *weight = header->weight;
    json_t *operations = json_array();

    for (uint32_t i = 1; i < live->rows.len; i++)
        json_array_append_new(operations, row_json(p, &live->rows.items[i]));
    json_t *frame = json_pack(
        "{si ss? ss? sI sI so ss? ss? so so sI so}", "version", 1, "name", dfp_title(p), "time",
        live->to_unix_ns < 0 ? NULL : dfp_instant_text(live->to_unix_ns).text, "elapsed_ns", live->to_ns,
        "window_ns", live->span_ns, "busy_cpus", dfp_json_number(live->busy_cpus), "weight",
        weight ? weight->name : NULL, "unit", weight ? weight->unit : NULL, "all",
        live->rows.len ? row_json(p, live->rows.items) : json_null(), "operations", operations,
        "operation_count", (json_int_t)live->children, "warnings", dfp_json_findings(&live->warnings));
    dfp_json_set(frame, "heap", dfp_json_heap_totals(p, header->heap));
    json_dumpf(frame, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    fputc('\n', out);
    json_decref(frame);
}
