#include "render/json/waits.h"

#include "analysis/calls/names.h"

json_t *dfp_json_categories(const int64_t ns[DFP_CATEGORIES])
{
    json_t *object = json_object();

    for (int i = 0; i < DFP_CATEGORIES; i++)
        dfp_json_set(object, dfp_category_names[dfp_category_order[i]],
                     json_integer(ns[dfp_category_order[i]]));
    return object;
}

json_t *dfp_json_time_split(const struct dfp_time_split *split)
{
    if (!split)
        return json_null();
    return json_pack("{so so sI so so}", "running_ns", dfp_json_measured(split->running_ns), "runnable_ns",
                     dfp_json_measured(split->runnable_ns), "blocked_ns", split->blocked_ns, "unsampled_ns",
                     dfp_json_measured(split->unsampled_ns), "blocked_by",
                     dfp_json_categories(split->blocked_by));
}

json_t *dfp_json_wait_place(const struct dfp_profile *p, const struct dfp_wait_place *place)
{
    if (!place)
        return json_null();
    return json_pack("{ss ss? ss? so so so so ss? sI so ss? ss? ss? sI}", "state",
                     place->runnable ? "runnable" : "blocked", "kind", place->kind, "syscall", place->syscall,
                     "function", dfp_json_id(place->function), "name",
                     place->runnable ? json_null() : dfp_json_string(dfp_function_label(p, place->function)),
                     "from_function", dfp_json_id(place->from), "from",
                     place->from ? dfp_json_string(dfp_function_label(p, place->from)) : json_null(), "other",
                     place->other, "time_ns", place->time_ns, "share", dfp_json_number(place->share),
                     "category", place->runnable ? NULL : dfp_category_names[place->category], "kind_label",
                     dfp_kind_label(place->kind, place->category), "target", place->target, "targets",
                     (json_int_t)place->targets);
}

json_t *dfp_json_wait_places(const struct dfp_profile *p, const dfp_wait_places *places)
{
    return dfp_json_list(place, places, dfp_json_wait_place(p, place));
}

json_t *dfp_json_named_amounts(const dfp_named_amounts *amounts)
{
    json_t *object = json_object();

    dfp_each (named, amounts)
        dfp_json_set(object, named->name, dfp_json_amount(named->amount));
    return object;
}

void dfp_json_set_events(json_t *object, const struct dfp_event_counts *events)
{
    dfp_json_set(object, "events", dfp_json_named_amounts(&events->counts));
    dfp_json_set(object, "ipc", dfp_json_number(events->ipc));
}
