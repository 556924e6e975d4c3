#include "analysis/ranks/balance.h"

#include "analysis/figures.h"
#include "analysis/ranks/thinning.h"
#include "base/memory.h"
#include "profile/code.h"

#include <math.h>

enum { MAX_CELLS = 40000, MIN_ROWS = 8, MAX_ROWS = 200, MAX_LINES = 5, MAX_COUNTERS = 12 };
enum { SAMPLES_TO_CHOOSE_BY = 1 << 20 };

/* A figure of one row, for each member. */
struct strip {
    uint64_t key;
    int64_t *values;
};

typedef DFP_ARRAY(struct strip) strip_array;

struct details {
    struct dfp_arena *arena;
    const struct dfp_spreads *spreads;
    uint32_t *slot_of; /* by path: one more than its place among the rows shown, or 0 */
    uint32_t slots;
};

/* ---- Breaking figures down ---- */

/* Makes a strip for each of a slot's largest keys, from sums keyed by (slot, key). Frees the sums. */
static strip_array *make_strips(const struct details *d, struct dfp_tally *totals, uint32_t limit)
{
    strip_array *strips = dfp_arena_alloc(d->arena, d->slots, sizeof *strips);

    dfp_tally_rank(totals);
    dfp_each (total, &totals->sums)
        if (strips[total->a].len < limit)
            dfp_add(d->arena, &strips[total->a],
                    (struct strip){total->b,
                                   dfp_arena_alloc(d->arena, d->spreads->members.len, sizeof(int64_t))});
    dfp_tally_free(totals);
    return strips;
}

/* Each figure is read twice: into `totals` to choose the strips, and then, with `strips`, to fill them. */
struct sink {
    const struct details *details;
    struct dfp_tally totals;
    strip_array *strips;
};

static void pour(struct sink *sink, uint32_t scope, uint32_t thread, uint64_t key, int64_t amount)
{
    const struct dfp_spreads *b = sink->details->spreads;
    uint32_t slot = sink->details->slot_of[b->rollup->profile->scopes.items[scope].path],
             member = b->member_of[thread];

    if (!slot || !member)
        return;
    if (!sink->strips) {
        struct dfp_sum *total = dfp_tally_at(&sink->totals, slot - 1, key);
        total->amount = dfp_add_saturating(total->amount, amount);
        return;
    }
    dfp_each (strip, &sink->strips[slot - 1])
        if (strip->key == key)
            strip->values[member - 1] = dfp_add_saturating(strip->values[member - 1], amount);
}

typedef void figure_reader(struct sink *sink, const void *context);

static strip_array *break_down(const struct details *d, figure_reader *read, const void *context,
                               uint32_t limit)
{
    struct sink sink = {.details = d};

    read(&sink, context);
    sink.strips = make_strips(d, &sink.totals, limit);
    read(&sink, context);
    return sink.strips;
}

/* A counter's sums do not say which thread added to them, so they go with the thread that began the scope. */
static void read_counters(struct sink *sink, const void *context)
{
    const struct dfp_profile *p = context;

    dfp_each (counter, &p->counters)
        pour(sink, counter->scope, p->scopes.items[counter->scope].thread, counter->name, counter->amount);
}

static void read_events(struct sink *sink, const void *context)
{
    const struct dfp_profile *p = context;

    dfp_each (series, &p->series)
        if (series->flags & DFP_SERIES_COUNTER)
            dfp_each (sample, &series->samples)
                pour(sink, sample->scope, sample->thread, series->name, sample->weight);
}

/* Some of the samples are enough to choose the lines; all of them are counted. */
static void read_lines(struct sink *sink, const void *line_of_stack)
{
    const struct dfp_spreads *b = sink->details->spreads;
    int64_t weight;

    if (!(b->period_ns > 0))
        return;
    struct dfp_thinning picks = dfp_thinning_of(b->rollup, sink->strips ? UINT32_MAX : SAMPLES_TO_CHOOSE_BY);
    for (const struct dfp_sample *sample; (sample = dfp_next_pick(&picks, &weight));)
        pour(sink, sample->scope, sample->thread, ((const uint32_t *)line_of_stack)[sample->stack], weight);
}

/* For each stack, one frame that stands for the program's own nearest line: a wait counts for the line that
 * called MPI. */
static uint32_t *find_lines(const struct dfp_spreads *b)
{
    const struct dfp_profile *p = b->rollup->profile;
    uint32_t *lines = dfp_alloc(p->stacks.len, sizeof *lines);
    struct dfp_map first_frame = {0};

    for (uint32_t i = 1; i < p->stacks.len && b->waits_at; i++) {
        const struct dfp_frame *frame = &p->frames.items[p->stacks.items[i].frame];
        lines[i] = lines[p->stacks.items[i].parent];
        if (lines[i] && (b->waits_at[i] || b->rollup->own_callers[i] != frame->function))
            continue;
        uint32_t *first =
            dfp_map_slot(&first_frame, frame->function, (uint64_t)frame->file << 32 | frame->line);
        lines[i] = *first = *first ?: p->stacks.items[i].frame;
    }
    dfp_map_free(&first_frame);
    return lines;
}

static dfp_member_figures name_counters(const struct details *d, const strip_array *strips)
{
    dfp_member_figures figures = {0};

    dfp_each (strip, strips)
        dfp_add(
            d->arena, &figures,
            (struct dfp_member_figure){.name = dfp_text(d->spreads->rollup->profile, (uint32_t)strip->key),
                                       .values = strip->values});
    return figures;
}

static dfp_member_figures name_lines(const struct details *d, const strip_array *strips)
{
    const struct dfp_profile *p = d->spreads->rollup->profile;
    dfp_member_figures figures = {0};

    dfp_each (strip, strips) {
        const struct dfp_frame *frame = &p->frames.items[strip->key];
        dfp_add(d->arena, &figures,
                (struct dfp_member_figure){dfp_function_label(p, frame->function), strip->values,
                                           frame->function, frame->line, dfp_text_or_null(p, frame->file)});
    }
    return figures;
}

/* `rows` are by slot. */
static void add_breakdowns(const struct details *d, struct dfp_balance_row *rows)
{
    const struct dfp_spreads *b = d->spreads;
    uint32_t *line_of_stack = find_lines(b);
    strip_array *lines = break_down(d, read_lines, line_of_stack, MAX_LINES);
    strip_array *counters = break_down(d, read_counters, b->rollup->profile, MAX_COUNTERS);
    strip_array *events = break_down(d, read_events, b->rollup->profile, MAX_COUNTERS);

    for (uint32_t slot = 0; slot < d->slots; slot++) {
        if (b->of_ranks || rows[slot].spreads.basis == DFP_BY_DURATIONS)
            rows[slot].counters = name_counters(d, &counters[slot]);
        rows[slot].events = name_counters(d, &events[slot]);
        rows[slot].lines = name_lines(d, &lines[slot]);
    }
    free(line_of_stack);
}

/* ---- Rows ---- */

static struct dfp_balance_row make_row(const struct details *d, const struct dfp_spread_row *from)
{
    const struct dfp_spreads *b = d->spreads;
    size_t count = b->members.len;
    int64_t *cells = dfp_arena_alloc(d->arena, 4 * count, sizeof *cells);
    struct dfp_balance_row row = {.name = dfp_spread_row_name(d->arena, b, from),
                                  .spreads = *from,
                                  .waiting_share =
                                      dfp_ratio((double)from->waiting_samples, (double)from->samples),
                                  .time_ns = cells,
                                  .calls = cells + count,
                                  .work_ns = cells + 2 * count,
                                  .waiting_ns = cells + 3 * count};

    for (uint32_t member = 0; member < count; member++) {
        uint32_t at = dfp_map_get(&b->cell_index, from->path, member);
        const struct dfp_member_cell *cell = at ? &b->cells.items[at - 1] : NULL;
        bool counts = dfp_cell_counts(b, from, cell), sampled = counts && b->period_ns > 0;
        row.time_ns[member] = dfp_amount_if(counts, dfp_whole(dfp_cell_time_ns(b, from, cell)));
        row.calls[member] = dfp_amount_if(counts && from->basis == DFP_BY_DURATIONS, cell ? cell->calls : 0);
        row.work_ns[member] = dfp_amount_if(sampled, dfp_whole(dfp_cell_work_ns(b, cell)));
        row.waiting_ns[member] =
            dfp_amount_if(sampled, cell ? dfp_whole((double)cell->waiting_samples * b->period_ns) : 0);
    }
    return row;
}

static struct dfp_members list_members(struct dfp_arena *arena, const struct dfp_spreads *b)
{
    struct dfp_members members = {.of_ranks = b->of_ranks};

    for (uint32_t i = 0; i < b->members.len; i++) {
        uint32_t id = b->members.items[i];
        dfp_add(arena, &members,
                (struct dfp_member){b->of_ranks ? id : b->rollup->profile->threads.items[id].tid,
                                    dfp_arena_adopt(arena, dfp_member_name(b, i)), b->of_ranks ? 0 : id});
    }
    return members;
}

/* With `only_path` 0, as many rows as fit. */
static const struct dfp_balance *tabulate(struct dfp_arena *arena, const struct dfp_spreads *b,
                                          uint32_t only_path, bool broken_down)
{
    struct details d = {arena, b, dfp_arena_alloc(arena, b->rollup->profile->paths.len, sizeof *d.slot_of),
                        0};
    uint32_t limit = DFP_MIN(DFP_MAX(MAX_CELLS / DFP_MAX(b->members.len, 1), MIN_ROWS), MAX_ROWS);
    struct dfp_balance balance = {.scope_count = b->rows.len, .broken_down = broken_down};

    dfp_each (row, &b->rows) {
        if (d.slots < limit && (!only_path || row->path == only_path)) {
            d.slot_of[row->path] = ++d.slots;
            dfp_add(arena, &balance.rows, make_row(&d, row));
        }
    }
    if (!d.slots)
        return NULL;
    balance.members = list_members(arena, b);
    const char *missing = dfp_missing_ranks(b->rollup->profile);
    if (missing)
        balance.caveat = dfp_arena_format(arena,
                                          "The run is missing %s, so these figures cover only the others. "
                                          "The true imbalance may be far larger.",
                                          missing);
    if (broken_down)
        add_breakdowns(&d, balance.rows.items);
    return dfp_keep(arena, balance);
}

const struct dfp_balance *dfp_balance_of(struct dfp_findings *findings, const struct dfp_rollup *rollup,
                                         enum dfp_balance_detail detail)
{
    struct dfp_spreads spreads;
    uint32_t earlier = findings->len;
    bool whole = detail == DFP_BALANCE_WHOLE;

    dfp_spreads_init(&spreads, rollup);
    dfp_add_imbalances(findings, &spreads);
    bool wanted = whole || spreads.of_ranks || findings->len > earlier;
    const struct dfp_balance *balance = wanted ? tabulate(findings->arena, &spreads, 0, whole) : NULL;
    dfp_spreads_deinit(&spreads);
    return balance;
}

const struct dfp_balance *dfp_scope_balance_of(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                               uint32_t path)
{
    struct dfp_spreads spreads;

    dfp_spreads_init(&spreads, rollup);
    const struct dfp_balance *balance = tabulate(arena, &spreads, path, true);
    dfp_spreads_deinit(&spreads);
    return balance;
}
