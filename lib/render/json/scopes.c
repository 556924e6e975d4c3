#include "render/json/scopes.h"

#include "profile/wall_clock.h"
#include "render/json/balance.h"
#include "render/json/calls.h"
#include "render/json/heap.h"
#include "render/json/locks.h"
#include "render/json/slow.h"
#include "render/json/waits.h"

static const char *const kind_names[] = {
    [DFP_ROW_OPERATION] = "operation",       [DFP_ROW_PHASE] = "phase",
    [DFP_ROW_CONTEXT] = "context",           [DFP_ROW_AMBIGUOUS] = "ambiguous",
    [DFP_ROW_UNATTRIBUTED] = "unattributed", [DFP_ROW_OWN] = "own",
    [DFP_ROW_FUNCTION] = "function"};

/* ---- A scope's detail ---- */

static json_t *phase_json(const struct dfp_call_phase *phase)
{
    return json_pack("{sI ss sI sI}", "scope", (json_int_t)phase->scope, "name", phase->name, "calls",
                     phase->calls, "total_ns", phase->total_ns);
}

json_t *dfp_json_call(const struct dfp_profile *p, const struct dfp_call_figures *call)
{
    if (!call)
        return json_null();
    json_t *tags = json_object();
    dfp_each (tag, &call->tags)
        dfp_json_set(tags, tag->key, dfp_json_string(tag->value));
    return json_pack(
        "{ss sI sI so ss? sI so ss? so so so so}", "id", dfp_call_id(call->row, call->place).text, "instance",
        (json_int_t)call->instance, "start_ns", call->start_ns, "start_unix_ns",
        dfp_json_measured(call->start_unix_ns), "start_time",
        call->start_unix_ns < 0 ? NULL : dfp_instant_text(call->start_unix_ns).text, "duration_ns",
        call->duration_ns, "thread", dfp_json_id(call->thread), "result", call->result, "tags", tags,
        "phases", dfp_json_list(phase, &call->phases, phase_json(phase)), "weight",
        dfp_json_amount(call->weight), "ledger", dfp_json_ledger(p, call->ledger));
}

static json_t *tag_json(const struct dfp_tag_summary *tag)
{
    return json_pack("{ss sI so}", "key", tag->key, "distinct", tag->distinct, "values",
                     dfp_json_list(value, &tag->values,
                                   json_pack("{ss sI}", "value", value->name, "calls", value->amount)));
}

static json_t *result_json(const struct dfp_result_count *count)
{
    return json_pack("{ss sI sb}", "result", count->result, "calls", count->calls, "failed", count->failed);
}

static json_t *bar_json(const struct dfp_bar *bar)
{
    return json_pack("{sI sI sI}", "min_ns", bar->min_ns, "max_ns", bar->max_ns, "count", bar->count);
}

static json_t *step_json(const struct dfp_trend_step *step)
{
    return json_pack("{sI sI so so}", "start_ns", step->start_ns, "calls", step->calls, "mean_ns",
                     dfp_json_measured(step->mean_ns), "max_ns", dfp_json_measured(step->max_ns));
}

static json_t *site_json(const struct dfp_scope_detail *detail)
{
    if (!detail->site.function)
        return json_null();
    return json_pack("{ss ss? so}", "function", detail->site.function, "file", detail->site.file, "line",
                     dfp_json_id(detail->site.line));
}

static json_t *detail_json(const struct dfp_profile *p, const struct dfp_scope_detail *detail)
{
    if (!detail)
        return json_null();
    json_t *json = json_object(), *rates = json_object();
    dfp_each (rate, &detail->rates)
        dfp_json_set(rates, rate->name, dfp_json_number(rate->per_second));
    dfp_json_set(json, "site", site_json(detail));
    dfp_json_set(json, "tags", dfp_json_list(tag, &detail->tags, tag_json(tag)));
    dfp_json_set(json, "results", dfp_json_list(count, &detail->results, result_json(count)));
    dfp_json_set(json, "rates", rates);
    dfp_json_set(json, "histogram", dfp_json_list(bar, &detail->histogram, bar_json(bar)));
    dfp_json_set(json, "trend", dfp_json_list(step, &detail->trend, step_json(step)));
    dfp_json_set(json, "slowest", dfp_json_list(call, &detail->slowest, dfp_json_call(p, call)));
    dfp_json_set(json, "slow", dfp_json_slow_calls(p, detail->slow));
    dfp_json_set(json, "blocking", dfp_json_wait_places(p, &detail->blocking));
    dfp_json_set(json, "locks", dfp_json_contention(p, detail->locks));
    dfp_json_set(json, "verdict", dfp_json_verdict(detail->verdict));
    return json;
}

/* ---- Rows ---- */

static json_t *remarks_json(const struct dfp_row_figures *row)
{
    return dfp_json_list(remark, &row->remarks, json_string(*remark));
}

static void set_times(json_t *json, const struct dfp_row_figures *row)
{
    dfp_json_set(json, "total_ns", dfp_json_measured(row->total_ns));
    dfp_json_set(json, "own_ns", dfp_json_measured(row->own_ns));
    dfp_json_set(json, "active_ns", dfp_json_measured(row->active_ns));
    dfp_json_set(json, "share", dfp_json_number(row->share));
}

static void set_weights(json_t *json, const struct dfp_row_figures *row)
{
    dfp_json_set(json, "self", dfp_json_amount(row->self));
    dfp_json_set(json, "inclusive", dfp_json_amount(row->inclusive));
    dfp_json_set_margin(json, "self_margin", row->self_margin);
    dfp_json_set_margin(json, "inclusive_margin", row->inclusive_margin);
    if (row->kind != DFP_ROW_FUNCTION)
        dfp_json_set(json, "heap", dfp_json_heap_use(row->heap));
}

static void set_scope(json_t *json, const struct dfp_profile *p, const struct dfp_row_figures *row)
{
    dfp_json_set(json, "name", dfp_json_string(row->name));
    dfp_json_set(json, "kind", dfp_json_string(kind_names[row->kind]));
    dfp_json_set(json, "clock", dfp_json_string(row->clock));
    dfp_json_set(json, "implicit", json_boolean(row->implicit));
    dfp_json_set(json, "calls", dfp_json_measured(row->calls));
    dfp_json_set(json, "unclosed", json_integer(row->unclosed));
    dfp_json_set(json, "crossed", json_integer(row->crossed));
    dfp_json_set(json, "summarised", json_integer(row->summarised));
    dfp_json_set(json, "lost_events", json_boolean(row->lost_events));
    dfp_json_set(json, "remarks", remarks_json(row));
    dfp_json_set(json, "start_ns", dfp_json_measured(row->start_ns));
    set_times(json, row);
    dfp_json_set(json, "min_ns", dfp_json_measured(row->min_ns));
    dfp_json_set(json, "p50_ns", dfp_json_measured(row->p50_ns));
    dfp_json_set(json, "p95_ns", dfp_json_measured(row->p95_ns));
    dfp_json_set(json, "p99_ns", dfp_json_measured(row->p99_ns));
    dfp_json_set(json, "max_ns", dfp_json_measured(row->max_ns));
    set_weights(json, row);
    dfp_json_set(json, "waits", dfp_json_time_split(row->waits));
    dfp_json_set(json, "own_waits", dfp_json_time_split(row->own_waits));
    dfp_json_set_events(json, &row->events);
    dfp_json_set(json, "counters", dfp_json_named_amounts(&row->counters));
    dfp_json_set(json, "detail", detail_json(p, row->detail));
}

json_t *dfp_json_scope(const struct dfp_profile *p, const struct dfp_row_figures *scope)
{
    json_t *json = json_pack("{sI sI}", "id", (json_int_t)scope->id, "parent", (json_int_t)scope->parent);

    set_scope(json, p, scope);
    return json;
}

static void set_own(json_t *json, const struct dfp_row_figures *row)
{
    dfp_json_set(json, "name", dfp_json_string(row->name));
    dfp_json_set(json, "kind", dfp_json_string(kind_names[row->kind]));
    dfp_json_set(json, "remarks", remarks_json(row));
    set_times(json, row);
    set_weights(json, row);
    dfp_json_set(json, "waits", dfp_json_time_split(row->waits));
}

static void set_function(json_t *json, const struct dfp_profile *p, const struct dfp_outline_row *row)
{
    json_object_update_new(json, dfp_json_function(p, row->function, false));
    dfp_json_set(json, "name", dfp_json_string(row->figures.name));
    dfp_json_set(json, "kind", dfp_json_string(kind_names[DFP_ROW_FUNCTION]));
    dfp_json_set(json, "folded", json_integer(row->folded));
    dfp_json_set(json, "remarks", remarks_json(&row->figures));
    set_weights(json, &row->figures);
}

static json_t *row_json(const struct dfp_profile *p, const struct dfp_outline_row *row)
{
    json_t *json = json_pack("{ss}", "id", dfp_place_id(row->place).text);

    if (row->figures.kind == DFP_ROW_FUNCTION)
        set_function(json, p, row);
    else if (row->figures.kind == DFP_ROW_OWN)
        set_own(json, &row->figures);
    else
        set_scope(json, p, &row->figures);
    dfp_json_set(json, "scope", json_integer(row->place.row));
    dfp_json_set(json, "parent", row->has_parent ? json_string(dfp_place_id(row->parent).text) : json_null());
    dfp_json_set(json, "depth", json_integer(row->depth));
    dfp_json_set(json, "hidden_children", json_integer(row->hidden_children));
    dfp_json_set(json, "inclusive_share", dfp_json_number(row->figures.inclusive_share));
    return json;
}

static json_t *caller_json(const struct dfp_caller *caller)
{
    return json_pack("{ss ss}", "id", dfp_place_id(caller->place).text, "name", caller->name);
}

void dfp_json_set_inspection(json_t *answer, const struct dfp_profile *p,
                             const struct dfp_inspection *inspection)
{
    const struct dfp_outline *outline = &inspection->outline;
    const char *filter = outline->options.filter;
    json_t *rows = json_array();

    for (uint32_t i = outline->has_opened; i < outline->rows.len; i++)
        json_array_append_new(rows, row_json(p, &outline->rows.items[i]));
    dfp_json_set(answer, "opened", outline->has_opened ? row_json(p, outline->rows.items) : json_null());
    dfp_json_set(answer, "sort", dfp_json_string(outline->options.sort.name));
    dfp_json_set(answer, "filter", filter ? dfp_json_repaired(filter) : json_null());
    dfp_json_set(answer, "shown", json_integer(outline->shown));
    dfp_json_set(answer, "of", json_integer(outline->of));
    dfp_json_set(answer, "rows", rows);
    if (inspection->of_all_calls)
        dfp_json_set(answer, "balance", dfp_json_balance(inspection->balance));
    dfp_json_set(answer, "path", dfp_json_string(inspection->path));
    dfp_json_set(answer, "callers", dfp_json_list(caller, &inspection->callers, caller_json(caller)));
    dfp_json_set(answer, "call", dfp_json_call(p, inspection->call));
}
