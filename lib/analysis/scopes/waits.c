#include "analysis/scopes/waits.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/names.h"
#include "analysis/values.h"
#include "base/memory.h"

#include <string.h>

json_t *dfp_waits_json(const struct dfp_rollup *s, const struct dfp_waits *waits)
{
    if (!s->blocked)
        return json_null();
    const char *kernel_samples = dfp_profile_meta(s->profile, "kernel_samples", false);
    /* Polled waits are estimates, and can overshoot. */
    int64_t blocked_ns = DFP_MIN(waits->blocked_ns, waits->active_ns);
    int64_t runnable_ns = DFP_MIN(waits->runnable_ns, waits->active_ns - blocked_ns);
    int64_t running_ns = waits->active_ns - runnable_ns - blocked_ns;
    bool all_samples = s->cpu && !(s->profile->narrowed & ~(uint32_t)DFP_NARROWED_SCOPES);
    bool user_only = kernel_samples && !strcmp(kernel_samples, "no");

    return json_pack(
        "{so so sI so}", "running_ns", dfp_json_if(!waits->partial, running_ns), "runnable_ns",
        dfp_json_if(s->runnable, runnable_ns), "blocked_ns", blocked_ns, "unsampled_ns",
        dfp_json_if(!waits->partial && all_samples && user_only, DFP_MAX(running_ns - waits->sampled_ns, 0)));
}

/* What makes two waits the same place. */
struct place {
    uint32_t runnable;
    uint32_t function, caller;
    uint32_t kind, syscall, other; /* text */
};

static uint32_t label_text(const struct dfp_profile *p, uint32_t labels, const char *key)
{
    const struct dfp_label *label = dfp_profile_find_label(p, labels, key);
    return label ? label->text : 0;
}

static struct place place_of(const struct dfp_rollup *s, uint32_t stack, uint32_t labels, bool runnable)
{
    const struct dfp_profile *p = s->profile;

    /* Where a thread was when it lost its CPU is chance; who took the CPU is not. */
    if (runnable)
        return (struct place){.runnable = true, .other = label_text(p, labels, "preempted_by")};
    return (struct place){.function = dfp_user_function(p, stack),
                          .caller = s->own_callers[stack],
                          .kind = label_text(p, labels, "kind"),
                          .syscall = label_text(p, labels, "syscall"),
                          .other = label_text(p, labels, "waker")};
}

static void tally_places(const struct dfp_rollup *s, const dfp_sample_list *waits, bool runnable,
                         struct dfp_interner *places, struct dfp_tally *times)
{
    struct dfp_tally by_stack = {0};

    dfp_each (wait, waits)
        dfp_tally_at(&by_stack, (*wait)->stack, (*wait)->labels)->amount += (*wait)->weight;
    dfp_each (sum, &by_stack.sums) {
        struct place place = place_of(s, (uint32_t)sum->a, (uint32_t)sum->b, runnable);
        dfp_tally_at(times, dfp_intern(places, &place, sizeof place), 0)->amount += sum->amount;
    }
    dfp_tally_free(&by_stack);
}

json_t *dfp_wait_places_json(const struct dfp_rollup *s, const dfp_sample_list *blocked,
                             const dfp_sample_list *runnable, int64_t whole_ns, uint32_t limit)
{
    const struct dfp_profile *p = s->profile;
    struct dfp_interner places = {0};
    struct dfp_tally times = {0};
    json_t *list = json_array();

    tally_places(s, blocked, false, &places, &times);
    tally_places(s, runnable, true, &places, &times);
    dfp_tally_rank(&times);
    for (uint32_t i = 0; i < places.entries.len && i < limit; i++) {
        const struct dfp_sum *sum = &times.sums.items[i];
        struct place place;
        memcpy(&place, dfp_interned(&places, (uint32_t)sum->a).text, sizeof place);
        uint32_t caller = place.caller == place.function ? 0 : place.caller;
        json_array_append_new(
            list,
            json_pack("{ss so so so so so so so sI so}", "state", place.runnable ? "runnable" : "blocked",
                      "kind", dfp_json_text(p, place.kind), "syscall", dfp_json_text(p, place.syscall),
                      "function", dfp_json_id(place.function), "name",
                      place.runnable ? json_null() : dfp_short_name(p, place.function), "from_function",
                      dfp_json_id(caller), "from", caller ? dfp_short_name(p, caller) : json_null(), "other",
                      dfp_json_text(p, place.other), "time_ns", sum->amount, "share",
                      dfp_json_ratio((double)sum->amount, (double)whole_ns)));
    }
    dfp_tally_free(&times);
    dfp_interner_free(&places);
    return list;
}

/* What a scope only inherited is outside its active time. */
static void drop_inherited(dfp_sample_list *waits)
{
    uint32_t kept = 0;

    dfp_each (wait, waits)
        if (!((*wait)->flags & DFP_SAMPLE_INHERITED))
            waits->items[kept++] = *wait;
    waits->len = kept;
}

json_t *dfp_row_wait_places_json(const struct dfp_rollup *s, uint32_t row, bool own, uint32_t limit)
{
    dfp_sample_list blocked = {0}, runnable = {0};
    dfp_u32_array rows = {0};

    dfp_push(&rows, row);
    for (uint32_t i = 0; s->blocked && i < rows.len; i++) {
        dfp_row_samples(s, s->blocked, rows.items[i], &blocked);
        dfp_row_samples(s, s->runnable, rows.items[i], &runnable);
        dfp_each_member (subrow, &s->subrows, rows.items[i])
            if (!own && *subrow)
                dfp_push(&rows, *subrow);
    }
    drop_inherited(&blocked);
    drop_inherited(&runnable);
    const struct dfp_waits *waits = own ? &s->rows.items[row].own_waits : &s->rows.items[row].waits;
    json_t *places = dfp_wait_places_json(s, &blocked, &runnable, waits->active_ns, limit);
    dfp_array_free(&blocked);
    dfp_array_free(&runnable);
    dfp_array_free(&rows);
    return places;
}

json_t *dfp_main_wait_json(const struct dfp_rollup *s, uint32_t row)
{
    const struct dfp_waits *waits = &s->rows.items[row].own_waits;

    if (waits->blocked_ns + waits->runnable_ns <= waits->active_ns / 2)
        return json_null();
    json_t *places = dfp_row_wait_places_json(s, row, true, 1),
           *place = json_incref(json_array_get(places, 0));
    json_decref(places);
    return place ? place : json_null();
}

static dfp_sample_list weighed_waits(const struct dfp_rollup *s, const struct dfp_series *series,
                                     int64_t *sum_ns)
{
    bool wall = !(s->weight->flags & DFP_SERIES_INTERVAL);
    dfp_sample_list waits = {0};

    for (uint32_t i = 0; series && (wall || series == s->weight) && i < series->samples.len; i++) {
        dfp_push(&waits, &series->samples.items[i]);
        *sum_ns += series->samples.items[i].weight;
    }
    return waits;
}

json_t *dfp_weight_wait_places_json(const struct dfp_profile *p, uint32_t limit)
{
    struct dfp_rollup s;
    int64_t sum_ns = 0;

    if (!dfp_counts_waits(p, dfp_weight_series(p)))
        return json_array();
    dfp_rollup_init(&s, p);
    dfp_sample_list blocked = weighed_waits(&s, s.blocked, &sum_ns),
                    runnable = weighed_waits(&s, s.runnable, &sum_ns);
    json_t *places = dfp_wait_places_json(&s, &blocked, &runnable, sum_ns, limit);
    dfp_array_free(&blocked);
    dfp_array_free(&runnable);
    dfp_rollup_deinit(&s);
    return places;
}

void dfp_set_events(json_t *object, const struct dfp_profile *p, int64_t *const *sums, uint32_t index)
{
    json_t *events = json_object();

    for (uint32_t i = 0; i < p->series.len; i++)
        if (sums[i])
            dfp_json_set(events, dfp_text(p, p->series.items[i].name),
                         dfp_json_if(!(p->series.items[i].flags & DFP_SERIES_MISSING), sums[i][index]));
    dfp_json_set(object, "events", events);
    dfp_json_set(object, "ipc",
                 dfp_has(events, "instructions") ? dfp_json_ratio(dfp_get_number(events, "instructions"),
                                                                  dfp_get_number(events, "cycles"))
                                                 : json_null());
}
