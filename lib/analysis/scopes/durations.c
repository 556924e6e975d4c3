#include "analysis/scopes/durations.h"

#include "base/memory.h"
#include "base/sort.h"

#include <math.h>

enum { HISTOGRAM_BARS = 24, TREND_STEPS = 32 };

/* The row's calls and bars, the last scope's first. For the caller to free. */
static struct dfp_bucket *list_buckets(const struct dfp_rollup *s, uint32_t row, uint32_t *count)
{
    DFP_ARRAY(struct dfp_bucket) buckets = {0};

    dfp_reserve(&buckets, s->instances.starts[row + 1] - s->instances.starts[row]);
    for (uint32_t i = s->instances.starts[row + 1]; i > s->instances.starts[row]; i--) {
        uint32_t id = s->instances.members[i - 1];
        const struct dfp_scope *scope = &s->profile->scopes.items[id];
        if (!id || scope->flags & (DFP_SCOPE_UNCLOSED | DFP_SCOPE_UNTIMED))
            continue;
        if (!(scope->flags & DFP_SCOPE_SUMMARY))
            dfp_push(&buckets, (struct dfp_bucket){scope->duration_ns, scope->duration_ns, 1, id});
        else
            dfp_each_member (bucket, &s->buckets, id)
                dfp_push(&buckets, s->profile->buckets.items[*bucket]);
    }
    *count = buckets.len;
    return buckets.items;
}

/* Read from its end, it gives the earlier of equal calls first. */
const struct dfp_durations *dfp_row_durations(const struct dfp_rollup *s, uint32_t row)
{
    struct dfp_durations *durations = &s->durations[row];
    dfp_keyed_array order = {0};
    uint32_t count;

    if (durations->ready)
        return durations;
    struct dfp_bucket *buckets = list_buckets(s, row, &count);
    dfp_reserve(&order, count);
    for (uint32_t i = 0; i < count; i++) {
        dfp_push(&order, (struct dfp_keyed){buckets[i].max_ns, i});
        durations->calls += buckets[i].count;
    }
    dfp_sort_keyed(&order);
    dfp_reserve(&durations->buckets, count);
    dfp_each (place, &order)
        dfp_push(&durations->buckets, buckets[place->id]);
    durations->ready = true;
    dfp_array_free(&order);
    free(buckets);
    return durations;
}

int64_t dfp_percentile_ns(const struct dfp_durations *durations, unsigned percent)
{
    uint64_t rank = (uint64_t)(((unsigned __int128)durations->calls * percent + 99) / 100), seen = 0;
    uint64_t shortest_ns = UINT64_MAX;

    dfp_each (bucket, &durations->buckets) {
        shortest_ns = DFP_MIN(shortest_ns, bucket->min_ns);
        if (rank && rank - seen <= bucket->count) {
            /* Calls are taken to be spread evenly over their bucket. */
            double below_top =
                (double)(bucket->count - (rank - seen)) / (double)DFP_MAX(bucket->count - 1, 1);
            return (int64_t)(bucket->max_ns -
                             (uint64_t)((double)(bucket->max_ns - bucket->min_ns) * below_top));
        }
        seen += bucket->count;
    }
    return durations->calls ? (int64_t)shortest_ns : DFP_UNMEASURED;
}

/* NULL for a summary's bucket. */
static const struct dfp_scope *call_of(const struct dfp_rollup *s, const struct dfp_bucket *bucket)
{
    const struct dfp_scope *scope = &s->profile->scopes.items[bucket->scope];
    return scope->flags & DFP_SCOPE_SUMMARY ? NULL : scope;
}

dfp_u32_array dfp_slowest_calls(const struct dfp_rollup *s, const struct dfp_durations *durations,
                                uint64_t count)
{
    dfp_u32_array scopes = {0};

    for (uint32_t i = durations->buckets.len; i > 0 && scopes.len < count; i--)
        if (call_of(s, &durations->buckets.items[i - 1]))
            dfp_push(&scopes, durations->buckets.items[i - 1].scope);
    return scopes;
}

struct dfp_short_text dfp_call_id(uint32_t row, uint32_t place)
{
    struct dfp_short_text id;

    snprintf(id.text, sizeof id.text, "slowest:%u:%u", row, place);
    return id;
}

dfp_histogram dfp_histogram_of(struct dfp_arena *arena, const struct dfp_durations *durations)
{
    dfp_histogram bars = {0};
    int64_t low_ns = dfp_percentile_ns(durations, 0), longest_ns = dfp_percentile_ns(durations, 100);
    uint64_t count = DFP_MIN(durations->calls, HISTOGRAM_BARS);
    double first_ns = (double)DFP_MAX(low_ns, 1);
    uint32_t next = 0;

    for (uint64_t bar = 1; bar <= count && next < durations->buckets.len; bar++) {
        double edge_ns = first_ns * pow((double)longest_ns / first_ns, (double)bar / (double)count);
        int64_t high_ns = bar < count && edge_ns < (double)longest_ns ? (int64_t)edge_ns : longest_ns,
                calls = 0;
        if (high_ns <= low_ns && high_ns < longest_ns)
            continue;
        for (; next < durations->buckets.len && (int64_t)durations->buckets.items[next].max_ns <= high_ns;
             next++)
            calls += (int64_t)durations->buckets.items[next].count;
        dfp_add(arena, &bars, (struct dfp_bar){low_ns, high_ns, calls});
        low_ns = high_ns;
    }
    return bars;
}

dfp_trend dfp_trend_of(struct dfp_arena *arena, const struct dfp_rollup *s,
                       const struct dfp_durations *durations)
{
    struct {
        uint64_t calls, total_ns, max_ns;
    } steps[TREND_STEPS] = {{0}};
    uint64_t first_ns = UINT64_MAX, last_ns = 0, count = 0;
    dfp_trend trend = {0};

    dfp_each (bucket, &durations->buckets) {
        const struct dfp_scope *call = call_of(s, bucket);
        first_ns = call ? DFP_MIN(first_ns, call->start_ns) : first_ns;
        last_ns = call ? DFP_MAX(last_ns, call->start_ns) : last_ns;
        count += call && count < TREND_STEPS;
    }
    if (count < 2)
        return trend;
    uint64_t step_ns = (last_ns - first_ns) / count + 1;
    dfp_each (bucket, &durations->buckets) {
        const struct dfp_scope *call = call_of(s, bucket);
        if (!call)
            continue;
        uint64_t i = (call->start_ns - first_ns) / step_ns;
        steps[i].calls++;
        steps[i].total_ns += call->duration_ns;
        steps[i].max_ns = call->duration_ns;
    }
    for (uint64_t i = 0; i < count; i++) {
        int64_t calls = (int64_t)steps[i].calls;
        dfp_add(arena, &trend,
                (struct dfp_trend_step){
                    .start_ns = (int64_t)(first_ns + i * step_ns),
                    .calls = calls,
                    .mean_ns = dfp_measured_if(calls, (int64_t)steps[i].total_ns / DFP_MAX(calls, 1)),
                    .max_ns = dfp_measured_if(calls, (int64_t)steps[i].max_ns)});
    }
    return trend;
}
