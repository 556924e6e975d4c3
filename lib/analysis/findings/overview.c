#include "analysis/findings/overview.h"

#include "analysis/findings/findings.h"
#include "analysis/findings/heap.h"
#include "base/memory.h"

#include <string.h>

enum { TELLING_HOTSPOTS = 3, HEAVIEST_FUNCTIONS = 8, LONGEST_WAITS = 5, BRIEF_LOCKS = 3, ALL_LOCKS = 20 };

/* Only what there is some of. */
static void add_figure(struct dfp_overview *overview, const char *label, int64_t value, const char *unit)
{
    if (value > 0)
        dfp_add(overview->findings.arena, &overview->headline,
                (struct dfp_headline_figure){label, unit, value});
}

static void list_headline(struct dfp_overview *overview, const struct dfp_header *header)
{
    const struct dfp_profile *p = header->profile;
    const struct dfp_totals *totals = &header->totals;
    const int64_t *stats = p->capture.stats;

    add_figure(overview, "Duration", (int64_t)(p->capture.to_ns - p->capture.from_ns), DFP_UNIT_NANOSECONDS);
    if (!p->narrowed && stats[DFP_STAT_USER_NS] >= 0)
        add_figure(overview, "CPU time",
                   dfp_add_saturating(stats[DFP_STAT_USER_NS], DFP_MAX(stats[DFP_STAT_SYSTEM_NS], 0)),
                   DFP_UNIT_NANOSECONDS);
    if (!(p->narrowed & DFP_NARROWED_SCOPES))
        add_figure(overview, "Operations", totals->scopes.operations - totals->scopes.implicit, "count");
    if (totals->series) {
        const char *unit = dfp_text(p, totals->series->unit);
        add_figure(overview, strcmp(unit, "samples") ? dfp_text(p, totals->series->name) : "Samples",
                   totals->samples.total, unit);
    }
    add_figure(overview, "Idle", header->blocked_by[DFP_BY_IDLE], DFP_UNIT_NANOSECONDS);
    if (header->heap) {
        add_figure(overview, "Allocated", header->heap->use.allocated.bytes, DFP_UNIT_BYTES);
        add_figure(overview, "Heap peak", header->heap->use.peak.bytes, DFP_UNIT_BYTES);
        add_figure(overview, "Live", header->heap->use.live.bytes, DFP_UNIT_BYTES);
    }
    if (!p->narrowed) {
        add_figure(overview, "Threads", totals->threads, "count");
        add_figure(overview, "Processes", totals->processes > 1 ? totals->processes : 0, "count");
    }
}

/* A leak leads. What else there is to say of the heap follows the time, unless a weight of the heap is shown.
 */
static void list_findings(struct dfp_findings *list, const struct dfp_header *header,
                          const struct dfp_rollup *s)
{
    struct dfp_findings of_heap = {.arena = list->arena};
    bool all_lead = dfp_weighs_heap(s->profile);

    if (header->heap)
        dfp_find_in_heap(&of_heap, s, header->heap);
    dfp_each (finding, &of_heap)
        if (all_lead || finding->severity == DFP_WARNING)
            dfp_add(list->arena, list, *finding);
    dfp_find_in_program(list, s);
    dfp_each (finding, &of_heap)
        if (!all_lead && finding->severity != DFP_WARNING)
            dfp_add(list->arena, list, *finding);
}

struct dfp_overview dfp_overview_of(struct dfp_arena *arena, const struct dfp_header *header,
                                    const struct dfp_rollup *s, enum dfp_balance_detail detail)
{
    struct dfp_overview overview = {
        .marked = dfp_has_markers(s), .hotspots = dfp_hotspots_of(arena, s), .findings.arena = arena};

    list_headline(&overview, header);
    overview.balance = dfp_balance_of(&overview.findings, s, detail);
    overview.locks = dfp_contention_of(arena, s, detail == DFP_BALANCE_BRIEF ? BRIEF_LOCKS : ALL_LOCKS);
    overview.deadlocks = dfp_deadlocks_of(arena, s);
    list_findings(&overview.findings, header, s);
    return overview;
}

const struct dfp_first_view *dfp_first_view_of(struct dfp_arena *arena, const struct dfp_header *header,
                                               const struct dfp_rollup *s)
{
    struct dfp_first_view view = {.overview = dfp_overview_of(arena, header, s, DFP_BALANCE_BRIEF)};
    const dfp_hotspots *hotspots = &view.overview.hotspots;
    uint32_t heaviest = hotspots->len ? hotspots->items[0].scope : 0;

    if (!view.overview.marked || hotspots->len < TELLING_HOTSPOTS)
        view.functions = dfp_keep(arena, dfp_hot_functions(arena, s->profile, HEAVIEST_FUNCTIONS));
    if (!view.overview.marked && s->blocked && heaviest)
        view.blocking = dfp_keep(arena, dfp_row_wait_places(arena, s, heaviest, false, LONGEST_WAITS));
    return dfp_keep(arena, view);
}
