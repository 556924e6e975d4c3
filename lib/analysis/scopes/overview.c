#include "analysis/scopes/overview.h"

#include "analysis/calls/top.h"
#include "analysis/findings/findings.h"
#include "analysis/scopes/waits.h"
#include "analysis/values.h"
#include "base/memory.h"
#include "profile/totals.h"
#include "render/json/header.h"

#include <string.h>

enum { HOTSPOTS = 8, FEWEST_SAMPLES = 5 };

json_t *dfp_answer_json(const struct dfp_profile *p)
{
    struct dfp_arena arena = {0};
    json_t *answer = dfp_json_header(dfp_header_of(&arena, p));

    dfp_arena_free(&arena);
    return answer;
}

/* Only what there is some of. */
static void add_figure(json_t *headline, const char *label, int64_t value, const char *unit)
{
    if (value > 0)
        json_array_append_new(headline,
                              json_pack("{ss sI ss}", "label", label, "value", value, "unit", unit));
}

static json_t *headline_json(const struct dfp_rollup *s)
{
    const struct dfp_profile *p = s->profile;
    const int64_t *stats = p->capture.stats;
    struct dfp_totals totals = dfp_profile_totals(p);
    json_t *headline = json_array();

    add_figure(headline, "Duration", (int64_t)(p->capture.to_ns - p->capture.from_ns), DFP_UNIT_NANOSECONDS);
    if (!p->narrowed && stats[DFP_STAT_USER_NS] >= 0)
        add_figure(headline, "CPU time",
                   dfp_add_saturating(stats[DFP_STAT_USER_NS], DFP_MAX(stats[DFP_STAT_SYSTEM_NS], 0)),
                   DFP_UNIT_NANOSECONDS);
    if (!(p->narrowed & DFP_NARROWED_SCOPES))
        add_figure(headline, "Operations", totals.scopes.operations - totals.scopes.implicit, "count");
    if (totals.series) {
        const char *unit = dfp_text(p, totals.series->unit);
        bool counts = !strcmp(unit, "samples");
        add_figure(headline, counts ? "Samples" : dfp_text(p, totals.series->name), totals.samples.total,
                   unit);
    }
    if (!p->narrowed) {
        add_figure(headline, "Threads", totals.threads, "count");
        add_figure(headline, "Processes", totals.processes > 1 ? totals.processes : 0, "count");
    }
    return headline;
}

static int by_start(const void *a, const void *b)
{
    return DFP_ORDER(((const struct dfp_visit *)a)->start_ns, ((const struct dfp_visit *)b)->start_ns);
}

/* The time in which no operation was open; 0 when summaries or a filter hide it. */
static int64_t outside_ns(const struct dfp_rollup *s)
{
    const struct dfp_profile *p = s->profile;
    DFP_ARRAY(struct dfp_visit) spans = {0};
    uint64_t covered_to_ns = p->capture.from_ns, gaps_ns = 0;
    bool known = p->scopes.len > 1 && !(p->narrowed & (DFP_NARROWED_SCOPES | DFP_NARROWED_THREADS));

    dfp_each_row (scope, &p->scopes) {
        known &=
            !(scope->flags & (DFP_SCOPE_SUMMARY | DFP_SCOPE_UNTIMED | DFP_SCOPE_IMPLICIT)) || scope->parent;
        if (!scope->parent)
            dfp_push(&spans, (struct dfp_visit){.start_ns = DFP_MIN(scope->start_ns, p->capture.to_ns),
                                                .end_ns = scope->end_ns});
    }
    dfp_push(&spans, (struct dfp_visit){.start_ns = p->capture.to_ns});
    dfp_sort(&spans, by_start);
    dfp_each (span, &spans) {
        gaps_ns += DFP_MAX(span->start_ns, covered_to_ns) - covered_to_ns;
        covered_to_ns = DFP_MAX(covered_to_ns, span->end_ns);
    }
    dfp_array_free(&spans);
    return known ? (int64_t)gaps_ns : 0;
}

/* Samples outside every scope may be from any time, so time outside has no weight or functions. */
static json_t *hotspot_json(const struct dfp_rollup *s, uint32_t id, int64_t time_ns, double whole_ns)
{
    const struct dfp_row *row = &s->rows.items[id];
    bool telling = id && (s->weight != s->cpu || row->self >= FEWEST_SAMPLES);
    const char *kind = !id ? "outside" : row->has_phases ? "own" : "leaf";

    return json_pack("{so ss so sI so so so so so so}", "scope", dfp_json_id(id), "kind", kind, "name",
                     id ? dfp_row_path(s, id) : json_string("(outside any scope)"), "time_ns", time_ns,
                     "share", dfp_json_ratio((double)time_ns, whole_ns), "calls", dfp_json_if(id, row->calls),
                     "per_call_ns", dfp_json_if(id, time_ns / DFP_MAX(row->calls, 1)), "weight",
                     dfp_json_if(id && s->weight, row->self), "functions",
                     telling ? dfp_hottest_functions_json(s->profile, dfp_row_stacks(s, id)) : json_array(),
                     "wait", dfp_main_wait_json(s, id));
}

/* Own times do not overlap on a thread, so their shares add up to 1. */
static json_t *hotspots_json(const struct dfp_rollup *s)
{
    struct dfp_tally times = {0};
    json_t *hotspots = json_array();
    double whole_ns = 0;

    for (uint32_t id = 0; id < s->rows.len; id++) {
        int64_t time_ns = id ? s->rows.items[id].own_ns : outside_ns(s);
        if (time_ns > 0 && (!id || dfp_row_timed(&s->rows.items[id]))) {
            int64_t rank = dfp_ranks_by_weight(s) ? s->rows.items[id].self : time_ns;
            dfp_push(&times.sums, (struct dfp_sum){.a = id, .amount = rank, .other = time_ns});
            whole_ns += (double)time_ns;
        }
    }
    dfp_tally_rank(&times);
    for (uint32_t i = 0; i < DFP_MIN(times.sums.len, HOTSPOTS); i++)
        json_array_append_new(
            hotspots, hotspot_json(s, (uint32_t)times.sums.items[i].a, times.sums.items[i].other, whole_ns));
    dfp_tally_free(&times);
    return hotspots;
}

void dfp_set_overview(json_t *answer, const struct dfp_rollup *s)
{
    dfp_json_set(answer, "headline", headline_json(s));
    dfp_json_set(answer, "hotspots", hotspots_json(s));
    dfp_json_set(answer, "findings", dfp_findings_json(s));
}
