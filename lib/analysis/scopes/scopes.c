#include "analysis/scopes/scopes.h"

#include "base/memory.h"

enum { COUNTERS_LISTED = 32 };

struct dfp_row_figures dfp_blank_figures(enum dfp_row_kind kind, const char *name)
{
    struct dfp_row_figures row = {.kind = kind, .name = name};

    row.calls = row.start_ns = row.total_ns = row.own_ns = row.active_ns = DFP_UNMEASURED;
    row.min_ns = row.p50_ns = row.p95_ns = row.p99_ns = row.max_ns = DFP_UNMEASURED;
    row.self = row.inclusive = DFP_NO_AMOUNT;
    row.self_margin = row.inclusive_margin = DFP_UNMEASURED;
    row.share = row.inclusive_share = row.events.ipc = NAN;
    return row;
}

/* The sums of df_scope_add over a row's calls. */
static dfp_named_amounts sum_counters(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t row)
{
    struct dfp_tally sums = {0};
    dfp_named_amounts counters = {0};

    if (!s->profile->counters.len)
        return counters;
    dfp_each_member (scope, &s->instances, row) {
        dfp_each_member (i, &s->counters, *scope) {
            const struct dfp_counter *counter = &s->profile->counters.items[*i];
            struct dfp_sum *sum = dfp_tally_at(&sums, counter->name, 0);
            sum->amount = dfp_add_saturating(sum->amount, counter->amount);
        }
    }
    for (uint32_t i = 0; i < DFP_MIN(sums.sums.len, COUNTERS_LISTED); i++)
        dfp_add(arena, &counters,
                (struct dfp_named_amount){dfp_text(s->profile, (uint32_t)sums.sums.items[i].a),
                                          DFP_MAX(sums.sums.items[i].amount, DFP_NO_AMOUNT + 1)});
    dfp_tally_free(&sums);
    return counters;
}

static enum dfp_row_kind kind_of(const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];

    if (id >= s->ambiguous)
        return id == s->ambiguous ? DFP_ROW_AMBIGUOUS : DFP_ROW_UNATTRIBUTED;
    return !row->calls ? DFP_ROW_CONTEXT : row->parent ? DFP_ROW_PHASE : DFP_ROW_OPERATION;
}

/* Sets what a scope's row and its "(own)" row both have, from the part of it that the row stands for. */
static void set_part(struct dfp_row_figures *figures, struct dfp_arena *arena, const struct dfp_rollup *s,
                     const struct dfp_row *row)
{
    bool own = figures->kind == DFP_ROW_OWN;
    const struct dfp_waits *waits = own ? &row->own_waits : &row->waits;

    if (dfp_row_timed(row)) {
        figures->total_ns = own ? row->own_ns : row->total_ns;
        figures->own_ns = row->own_ns;
        figures->share = dfp_ratio((double)figures->total_ns, (double)s->rows.items[0].total_ns);
    }
    /* A foreign file that has scopes does not say when they were current. */
    figures->active_ns =
        dfp_measured_if(row->calls && s->profile->capture.sampler != DFP_SAMPLER_IMPORTED, waits->active_ns);
    figures->self = dfp_amount_if(s->weight, row->self);
    figures->inclusive = dfp_amount_if(s->weight, own ? row->self : row->inclusive);
    figures->waits = row->calls || own ? dfp_split_time(arena, s, waits) : NULL;
    /* Few samples are no sign of idleness, so a row without any says so in words. */
    if (s->weight == s->cpu && !figures->inclusive)
        dfp_add(arena, &figures->remarks, "No native samples");
}

static void add_remarks(struct dfp_row_figures *figures, struct dfp_arena *arena, const struct dfp_row *row)
{
    const struct dfp_named_amount counts[] = {
        {"unclosed", row->unclosed}, {"crossed", row->crossed}, {"summarised", row->summarised}};

    if (row->flags & DFP_SCOPE_DETACHED)
        dfp_add(arena, &figures->remarks, "lifecycle");
    if (row->flags & DFP_SCOPE_IMPLICIT)
        dfp_add(arena, &figures->remarks, "whole program");
    if (row->flags & DFP_SCOPE_LOST_EVENTS)
        dfp_add(arena, &figures->remarks, "markers lost");
    for (size_t i = 0; i < DFP_COUNT(counts); i++)
        if (counts[i].amount)
            dfp_add(arena, &figures->remarks,
                    dfp_arena_format(arena, "%s %s", dfp_count_text(counts[i].amount).text, counts[i].name));
}

static void set_calls(struct dfp_row_figures *figures, const struct dfp_row *row,
                      const struct dfp_durations *durations)
{
    figures->calls = dfp_measured_if(row->calls, row->calls);
    figures->unclosed = row->unclosed;
    figures->crossed = row->crossed;
    figures->summarised = row->summarised;
    figures->implicit = row->flags & DFP_SCOPE_IMPLICIT;
    figures->lost_events = row->flags & DFP_SCOPE_LOST_EVENTS;
    if (dfp_row_timed(row)) {
        figures->clock = row->flags & DFP_SCOPE_DETACHED ? "lifecycle" : "wall-clock";
        figures->start_ns = row->start_ns;
    }
    figures->min_ns = dfp_percentile_ns(durations, 0);
    figures->p50_ns = dfp_percentile_ns(durations, 50);
    figures->p95_ns = dfp_percentile_ns(durations, 95);
    figures->p99_ns = dfp_percentile_ns(durations, 99);
    figures->max_ns = dfp_percentile_ns(durations, 100);
}

struct dfp_row_figures dfp_scope_figures(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t id,
                                         bool detailed)
{
    const struct dfp_row *row = &s->rows.items[id];
    struct dfp_row_figures figures = dfp_blank_figures(kind_of(s, id), dfp_row_name(s, id));

    figures.id = id;
    figures.parent = row->parent;
    set_part(&figures, arena, s, row);
    add_remarks(&figures, arena, row);
    set_calls(&figures, row, dfp_row_durations(s, id));
    figures.own_waits = row->calls ? dfp_split_time(arena, s, &row->own_waits) : NULL;
    figures.events = dfp_count_events(arena, s->profile, s->events, id);
    figures.counters = sum_counters(arena, s, id);
    figures.detail = detailed && row->calls ? dfp_scope_detail(arena, s, id, &figures.counters) : NULL;
    return figures;
}

struct dfp_row_figures dfp_own_figures(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t id)
{
    struct dfp_row_figures figures = dfp_blank_figures(DFP_ROW_OWN, "(own)");

    set_part(&figures, arena, s, &s->rows.items[id]);
    return figures;
}
