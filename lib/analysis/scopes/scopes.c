#include "analysis/scopes/scopes.h"

#include "analysis/calls/names.h"
#include "analysis/scopes/waits.h"
#include "analysis/values.h"
#include "base/clock.h"
#include "base/memory.h"

/* The most that a row lists of each. */
enum {
    COUNTERS = 32,
    TAG_KEYS = 16,
    TAG_VALUES = 5,
    RESULTS = 8,
    SLOWEST = 5,
    SLOWEST_PHASES = 8,
    WAIT_PLACES = 8
};

struct dfp_tally dfp_row_counters(const struct dfp_rollup *s, uint32_t row)
{
    struct dfp_tally sums = {0};

    dfp_each_member (scope, &s->instances, row) {
        dfp_each_member (i, &s->counters, *scope) {
            const struct dfp_counter *counter = &s->profile->counters.items[*i];
            struct dfp_sum *sum = dfp_tally_at(&sums, counter->name, 0);
            sum->amount = dfp_add_saturating(sum->amount, counter->amount);
        }
    }
    return sums;
}

struct dfp_tally dfp_row_results(const struct dfp_rollup *s, uint32_t row)
{
    struct dfp_tally calls = {0};

    dfp_each_member (id, &s->instances, row) {
        const struct dfp_scope *scope = &s->profile->scopes.items[*id];
        if (scope->result)
            dfp_tally_at(&calls, scope->result, 0)->amount += (int64_t)scope->calls;
    }
    dfp_tally_rank(&calls);
    return calls;
}

static json_t *counters_json(const struct dfp_rollup *s, uint32_t row)
{
    struct dfp_tally sums = dfp_row_counters(s, row);
    json_t *counters = json_object();

    for (uint32_t i = 0; i < DFP_MIN(sums.sums.len, COUNTERS); i++)
        dfp_json_set(counters, dfp_text(s->profile, (uint32_t)sums.sums.items[i].a),
                     json_integer(sums.sums.items[i].amount));
    dfp_tally_free(&sums);
    return counters;
}

static json_t *rates_json(json_t *counters, const struct dfp_row *row)
{
    json_t *rates = json_object(), *amount;
    const char *name;

    json_object_foreach (counters, name, amount)
        dfp_json_set(rates, name,
                     dfp_json_ratio(json_number_value(amount), (double)row->total_ns / DFP_SECOND));
    return rates;
}

static json_t *results_json(const struct dfp_rollup *s, uint32_t row)
{
    struct dfp_tally calls = dfp_row_results(s, row);
    json_t *results = json_array();

    for (uint32_t i = 0; i < DFP_MIN(calls.sums.len, RESULTS); i++) {
        const char *result = dfp_text(s->profile, (uint32_t)calls.sums.items[i].a);
        json_array_append_new(results,
                              json_pack("{ss sI sb}", "result", result, "calls", calls.sums.items[i].amount,
                                        "failed", dfp_is_failure(result)));
    }
    dfp_tally_free(&calls);
    return results;
}

static json_t *tags_json(const struct dfp_rollup *s, uint32_t row)
{
    const struct dfp_profile *p = s->profile;
    struct dfp_tally calls = {0};
    json_t *tags = json_array(), *by_key = json_object();

    dfp_each_member (scope, &s->instances, row)
        dfp_each_member (i, &s->tags, *scope)
            dfp_tally_at(&calls, p->tags.items[*i].key, p->tags.items[*i].value)->amount +=
                (int64_t)p->scopes.items[*scope].calls;
    dfp_tally_rank(&calls);
    dfp_each (sum, &calls.sums) {
        const char *key = dfp_text(p, (uint32_t)sum->a);
        json_t *tag = json_object_get(by_key, key);
        if (!tag && json_array_size(tags) == TAG_KEYS)
            continue;
        if (!tag) {
            tag = json_pack("{ss si s[]}", "key", key, "distinct", 0, "values");
            dfp_json_set(by_key, key, tag);
            json_array_append(tags, tag);
        }
        int64_t distinct = dfp_get_integer(tag, "distinct") + 1;
        json_integer_set(json_object_get(tag, "distinct"), distinct);
        if (distinct <= TAG_VALUES)
            json_array_append_new(
                json_object_get(tag, "values"),
                json_pack("{ss sI}", "value", dfp_text(p, (uint32_t)sum->b), "calls", sum->amount));
    }
    json_decref(by_key);
    dfp_tally_free(&calls);
    return tags;
}

/* The place that began most of its calls. */
static json_t *site_json(const struct dfp_rollup *s, uint32_t row)
{
    const struct dfp_profile *p = s->profile;
    struct dfp_tally calls = {0};
    json_t *site = json_null();

    dfp_each_member (id, &s->instances, row)
        if (p->scopes.items[*id].site)
            dfp_tally_at(&calls, p->scopes.items[*id].site, 0)->amount += (int64_t)p->scopes.items[*id].calls;
    dfp_tally_rank(&calls);
    if (calls.sums.len) {
        const struct dfp_frame *frame = &p->frames.items[calls.sums.items[0].a];
        site = json_pack("{so so so}", "function", dfp_short_name(p, frame->function), "file",
                         dfp_json_text(p, frame->file), "line", dfp_json_id(frame->line));
    }
    dfp_tally_free(&calls);
    return site;
}

static json_t *call_phases_json(const struct dfp_rollup *s, uint32_t scope)
{
    struct dfp_tally times = {0};
    json_t *phases = json_array();

    dfp_each_member (id, &s->children, scope) {
        const struct dfp_scope *child = &s->profile->scopes.items[*id];
        struct dfp_sum *sum = dfp_tally_at(&times, child->path, 0);
        sum->amount += (int64_t)child->duration_ns;
        sum->other += (int64_t)child->calls;
    }
    dfp_tally_rank(&times);
    for (uint32_t i = 0; i < DFP_MIN(times.sums.len, SLOWEST_PHASES); i++) {
        const struct dfp_sum *sum = &times.sums.items[i];
        json_array_append_new(phases, json_pack("{sI ss sI sI}", "scope", sum->a, "name",
                                                dfp_row_name(s, (uint32_t)sum->a), "calls", sum->other,
                                                "total_ns", sum->amount));
    }
    dfp_tally_free(&times);
    return phases;
}

static json_t *call_weight_json(const struct dfp_rollup *s, uint32_t scope)
{
    dfp_u32_array scopes = {0};
    dfp_sample_list samples = {0};
    int64_t weight = 0;

    if (!s->weight)
        return json_null();
    dfp_push(&scopes, scope);
    dfp_add_descendants(s, &scopes);
    dfp_each (id, &scopes)
        dfp_scope_samples(s, s->weight, *id, &samples);
    dfp_each (sample, &samples)
        weight += (*sample)->weight;
    dfp_array_free(&scopes);
    dfp_array_free(&samples);
    return json_integer(weight);
}

json_t *dfp_call_json(const struct dfp_rollup *s, uint32_t id, uint32_t place)
{
    const struct dfp_profile *p = s->profile;
    const struct dfp_scope *scope = &p->scopes.items[id];
    json_t *tags = json_object();

    dfp_each_member (i, &s->tags, id)
        if (json_object_size(tags) < TAG_KEYS)
            dfp_json_set(tags, dfp_text(p, p->tags.items[*i].key),
                         json_string(dfp_text(p, p->tags.items[*i].value)));
    return json_pack("{so sI sI sI so so so so so}", "id", json_sprintf("slowest:%u:%u", scope->path, place),
                     "instance", (json_int_t)id, "start_ns", scope->start_ns, "duration_ns",
                     scope->duration_ns, "thread", dfp_json_id(scope->thread), "result",
                     dfp_json_text(p, scope->result), "tags", tags, "phases", call_phases_json(s, id),
                     "weight", call_weight_json(s, id));
}

static json_t *slowest_json(const struct dfp_rollup *s, uint32_t row, const struct dfp_durations *durations)
{
    dfp_u32_array scopes = dfp_slowest_calls(s, durations, s->rows.items[row].calls > 1 ? SLOWEST : 0);
    json_t *calls = json_array();

    for (uint32_t i = 0; i < scopes.len; i++)
        json_array_append_new(calls, dfp_call_json(s, scopes.items[i], i + 1));
    dfp_array_free(&scopes);
    return calls;
}

static json_t *detail_json(const struct dfp_rollup *s, uint32_t row, const struct dfp_durations *durations,
                           json_t *counters)
{
    return json_pack("{so so so so so so so so so}", "site", site_json(s, row), "tags", tags_json(s, row),
                     "results", results_json(s, row), "rates", rates_json(counters, &s->rows.items[row]),
                     "histogram", dfp_histogram_json(durations), "trend", dfp_trend_json(s, durations),
                     "slowest", slowest_json(s, row, durations), "slow", dfp_slow_calls_json(s, durations),
                     "blocking", dfp_row_wait_places_json(s, row, false, WAIT_PLACES));
}

static const char *kind_of(const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];

    if (id >= s->ambiguous)
        return id == s->ambiguous ? "ambiguous" : "unattributed";
    return !row->calls ? "context" : row->parent ? "phase" : "operation";
}

/* A foreign file that has scopes does not say when they were current. */
static bool knows_active_time(const struct dfp_rollup *s, const struct dfp_row *row)
{
    return row->calls && s->profile->capture.sampler != DFP_SAMPLER_IMPORTED;
}

static json_t *share_json(const struct dfp_rollup *s, const struct dfp_row *row, int64_t time_ns)
{
    return dfp_row_timed(row) ? dfp_json_ratio((double)time_ns, (double)s->rows.items[0].total_ns)
                              : json_null();
}

static void set_times(json_t *scope, const struct dfp_rollup *s, const struct dfp_row *row,
                      const struct dfp_durations *durations)
{
    static const struct {
        const char *key;
        unsigned percent;
    } percentiles[] = {{"min_ns", 0}, {"p50_ns", 50}, {"p95_ns", 95}, {"p99_ns", 99}, {"max_ns", 100}};
    bool timed = dfp_row_timed(row);

    dfp_json_set(scope, "start_ns", dfp_json_if(timed, row->start_ns));
    dfp_json_set(scope, "total_ns", dfp_json_if(timed, row->total_ns));
    dfp_json_set(scope, "own_ns", dfp_json_if(timed, row->own_ns));
    dfp_json_set(scope, "active_ns", dfp_json_if(knows_active_time(s, row), row->waits.active_ns));
    dfp_json_set(scope, "share", share_json(s, row, row->total_ns));
    for (size_t i = 0; i < DFP_COUNT(percentiles); i++)
        dfp_json_set(scope, percentiles[i].key,
                     dfp_json_measured(dfp_percentile_ns(durations, percentiles[i].percent)));
}

static void add_remark(json_t *remarks, int64_t count, const char *what)
{
    if (count)
        json_array_append_new(remarks, json_sprintf("%s %s", dfp_count_text(count).text, what));
}

/* Few samples are no sign of idleness, so a row without any says so in words. */
static json_t *sample_remarks(const struct dfp_rollup *s, int64_t weight)
{
    return s->weight && s->weight == s->cpu && !weight ? json_pack("[s]", "No native samples") : json_array();
}

/* What a reader must know to take the row's figures rightly. */
static json_t *remarks_json(const struct dfp_rollup *s, const struct dfp_row *row)
{
    json_t *remarks = sample_remarks(s, row->inclusive);

    if (row->flags & DFP_SCOPE_DETACHED)
        json_array_append_new(remarks, json_string("lifecycle"));
    if (row->flags & DFP_SCOPE_IMPLICIT)
        json_array_append_new(remarks, json_string("whole program"));
    if (row->flags & DFP_SCOPE_LOST_EVENTS)
        json_array_append_new(remarks, json_string("markers lost"));
    add_remark(remarks, row->unclosed, "unclosed");
    add_remark(remarks, row->crossed, "crossed");
    add_remark(remarks, row->summarised, "summarised");
    return remarks;
}

json_t *dfp_scope_json(const struct dfp_rollup *s, uint32_t id, bool detailed)
{
    const struct dfp_row *row = &s->rows.items[id];
    struct dfp_durations durations = dfp_row_durations(s, id);
    const char *clock = !dfp_row_timed(row)               ? NULL
                        : row->flags & DFP_SCOPE_DETACHED ? "lifecycle"
                                                          : "wall-clock";
    json_t *counters = counters_json(s, id);
    json_t *scope =
        json_pack("{sI sI ss ss ss? sb so sI sI sI sb}", "id", (json_int_t)id, "parent",
                  (json_int_t)row->parent, "name", dfp_row_name(s, id), "kind", kind_of(s, id), "clock",
                  clock, "implicit", (row->flags & DFP_SCOPE_IMPLICIT) != 0, "calls",
                  dfp_json_if(row->calls, row->calls), "unclosed", row->unclosed, "crossed", row->crossed,
                  "summarised", row->summarised, "lost_events", (row->flags & DFP_SCOPE_LOST_EVENTS) != 0);

    dfp_json_set(scope, "remarks", remarks_json(s, row));
    set_times(scope, s, row, &durations);
    dfp_json_set(scope, "self", dfp_json_if(s->weight, row->self));
    dfp_json_set(scope, "inclusive", dfp_json_if(s->weight, row->inclusive));
    dfp_json_set(scope, "waits", row->calls ? dfp_waits_json(s, &row->waits) : json_null());
    dfp_json_set(scope, "own_waits", row->calls ? dfp_waits_json(s, &row->own_waits) : json_null());
    dfp_set_events(scope, s->profile, s->events, id);
    dfp_json_set(scope, "counters", counters);
    dfp_json_set(scope, "detail",
                 detailed && row->calls ? detail_json(s, id, &durations, counters) : json_null());
    dfp_array_free(&durations.buckets);
    return scope;
}

json_t *dfp_own_json(const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];

    return json_pack("{ss ss so so so so so so so so}", "name", "(own)", "kind", "own", "remarks",
                     sample_remarks(s, row->self), "total_ns", dfp_json_if(dfp_row_timed(row), row->own_ns),
                     "own_ns", dfp_json_if(dfp_row_timed(row), row->own_ns), "active_ns",
                     dfp_json_if(knows_active_time(s, row), row->own_waits.active_ns), "share",
                     share_json(s, row, row->own_ns), "self", dfp_json_if(s->weight, row->self), "inclusive",
                     dfp_json_if(s->weight, row->self), "waits", dfp_waits_json(s, &row->own_waits));
}
