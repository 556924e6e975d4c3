#include "analysis/scopes/hotspots.h"

#include "base/memory.h"
#include "base/sort.h"

enum { HOTSPOTS = 8, FEWEST_SAMPLES = 5 };

/* The time in which no operation was open; 0 when summaries or a filter hide it. */
static int64_t outside_ns(const struct dfp_rollup *s)
{
    const struct dfp_profile *p = s->profile;
    dfp_keyed_array starts = {0};
    uint64_t covered_to_ns = p->capture.from_ns, gaps_ns = 0;
    bool known = p->scopes.len > 1 && !(p->narrowed & (DFP_NARROWED_SCOPES | DFP_NARROWED_THREADS));

    dfp_each_row (scope, &p->scopes) {
        if (!scope->calls)
            continue;
        known &=
            !(scope->flags & (DFP_SCOPE_SUMMARY | DFP_SCOPE_UNTIMED | DFP_SCOPE_IMPLICIT)) || scope->parent;
        if (!scope->parent)
            dfp_push(&starts, (struct dfp_keyed){DFP_MIN(scope->start_ns, p->capture.to_ns),
                                                 (uint32_t)(scope - p->scopes.items)});
    }
    dfp_push(&starts, (struct dfp_keyed){.key = p->capture.to_ns});
    dfp_sort_keyed(&starts);
    dfp_each (start, &starts) {
        gaps_ns += DFP_MAX(start->key, covered_to_ns) - covered_to_ns;
        covered_to_ns = DFP_MAX(covered_to_ns, p->scopes.items[start->id].end_ns);
    }
    dfp_array_free(&starts);
    return known ? (int64_t)gaps_ns : 0;
}

/* Samples outside every scope may be from any time, so time outside has no weight or functions. */
static struct dfp_hotspot make_hotspot(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t id,
                                       int64_t time_ns, double whole_ns)
{
    const struct dfp_row *row = &s->rows.items[id];
    dfp_sample_array stacks = id ? dfp_row_stacks(s, id) : (dfp_sample_array){0};
    struct dfp_hotspot hotspot = {.scope = id,
                                  .own = id && row->has_phases,
                                  .name = id ? dfp_row_path(arena, s, id) : "(outside any scope)",
                                  .time_ns = time_ns,
                                  .calls = dfp_measured_if(id, row->calls),
                                  .per_call_ns = dfp_measured_if(id, time_ns / DFP_MAX(row->calls, 1)),
                                  .weight = dfp_amount_if(id && s->weight, row->self),
                                  .share = dfp_ratio((double)time_ns, whole_ns),
                                  .verdict = id ? dfp_verdict_of(arena, s, id, &stacks) : NULL,
                                  .wait = dfp_main_wait(arena, s, id)};

    if (s->weight == s->cpu && row->self < FEWEST_SAMPLES)
        stacks.len = 0;
    hotspot.functions = dfp_hottest_leaves(arena, s->profile, stacks);
    return hotspot;
}

/* Own times do not overlap on a thread, so their shares add up to 1. */
dfp_hotspots dfp_hotspots_of(struct dfp_arena *arena, const struct dfp_rollup *s)
{
    struct dfp_tally times = {0};
    dfp_hotspots hotspots = {0};
    double whole_ns = 0;

    for (uint32_t id = 0; id < s->rows.len; id++) {
        int64_t time_ns = id ? s->rows.items[id].own_ns : outside_ns(s);
        if (time_ns > 0 && (!id || dfp_row_timed(&s->rows.items[id]))) {
            int64_t rank = dfp_ranks_by_weight(s) ? s->rows.items[id].self : time_ns;
            dfp_push(&times.sums, (struct dfp_sum){.a = id, .amount = rank, .other = time_ns});
            whole_ns += (double)time_ns;
        }
    }
    dfp_tally_keep_largest(&times, HOTSPOTS);
    for (uint32_t i = 0; i < times.sums.len; i++)
        dfp_add(arena, &hotspots,
                make_hotspot(arena, s, (uint32_t)times.sums.items[i].a, times.sums.items[i].other, whole_ns));
    dfp_tally_free(&times);
    return hotspots;
}
