/* Load balance as data: each row's spreads, and its times, counters and hottest lines for every member. */
#include "analysis/ranks/balance.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/names.h"
#include "analysis/values.h"
#include "base/memory.h"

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
    const struct dfp_balance *balance;
    uint32_t *slot_of; /* by path: one more than its place among the rows shown, or 0 */
    uint32_t slots;
};

/* ---- Breaking figures down ---- */

/* Makes a strip for each of a slot's largest keys, from sums keyed by (slot, key). Frees the sums. */
static strip_array *make_strips(const struct details *d, struct dfp_tally *totals, uint32_t limit)
{
    strip_array *strips = dfp_alloc(d->slots, sizeof *strips);

    dfp_tally_rank(totals);
    dfp_each (total, &totals->sums)
        if (strips[total->a].len < limit)
            dfp_push(&strips[total->a],
                     (struct strip){total->b, dfp_alloc(d->balance->members.len, sizeof(int64_t))});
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
    const struct dfp_balance *b = sink->details->balance;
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
    const struct dfp_balance *b = sink->details->balance;
    size_t count = b->period_ns > 0 ? b->rollup->cpu->samples.len : 0;
    size_t stride = sink->strips ? 1 : count / SAMPLES_TO_CHOOSE_BY + 1;

    for (size_t i = 0; i < count; i += stride) {
        const struct dfp_sample *sample = &b->rollup->cpu->samples.items[i];
        pour(sink, sample->scope, sample->thread, ((const uint32_t *)line_of_stack)[sample->stack],
             sample->weight);
    }
}

/* For each stack, one frame that stands for the program's own nearest line: a wait counts for the line that
 * called MPI. */
static uint32_t *find_lines(const struct dfp_balance *b)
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

static void free_strips(strip_array *strips, uint32_t slots)
{
    for (uint32_t slot = 0; slot < slots; slot++) {
        dfp_each (strip, &strips[slot])
            free(strip->values);
        dfp_array_free(&strips[slot]);
    }
    free(strips);
}

/* ---- JSON ---- */

static json_t *ns_json(double ns)
{
    return json_integer((json_int_t)fmax(fmin(round(ns), 0x1p62), -0x1p62));
}

static json_t *spread_json(const struct dfp_spread *spread)
{
    return json_pack("{so so so si so so}", "min_ns", ns_json(spread->min_ns), "mean_ns",
                     ns_json(spread->mean_ns), "max_ns", ns_json(spread->max_ns), "slowest", spread->slowest,
                     "imbalance", dfp_json_ratio(fmax(dfp_spread_saving_ns(spread), 0), spread->mean_ns),
                     "saving_ns", ns_json(dfp_spread_saving_ns(spread)));
}

static json_t *values_json(const struct dfp_balance *b, const struct strip *strip)
{
    json_t *values = json_array();

    for (uint32_t member = 0; member < b->members.len; member++)
        json_array_append_new(values, json_integer(strip->values[member]));
    return values;
}

static json_t *counters_json(const struct dfp_balance *b, const strip_array *strips)
{
    json_t *counters = json_array();

    dfp_each (strip, strips)
        json_array_append_new(counters,
                              json_pack("{ss so}", "name", dfp_text(b->rollup->profile, (uint32_t)strip->key),
                                        "values", values_json(b, strip)));
    return counters;
}

static json_t *lines_json(const struct dfp_balance *b, const strip_array *strips)
{
    const struct dfp_profile *p = b->rollup->profile;
    json_t *lines = json_array();

    dfp_each (strip, strips) {
        const struct dfp_frame *frame = &p->frames.items[strip->key];
        json_array_append_new(lines, json_pack("{si so so so so}", "function", frame->function, "name",
                                               dfp_short_name(p, frame->function), "file",
                                               dfp_json_text(p, frame->file), "line",
                                               dfp_json_id(frame->line), "values", values_json(b, strip)));
    }
    return lines;
}

static json_t *cells_json(const struct dfp_balance *b, const struct dfp_balance_row *row)
{
    json_t *times = json_array(), *calls = json_array(), *work = json_array(), *waiting = json_array();

    for (uint32_t member = 0; member < b->members.len; member++) {
        uint32_t at = dfp_map_get(&b->cell_index, row->path, member);
        const struct dfp_balance_cell *cell = at ? &b->cells.items[at - 1] : NULL;
        bool counts = dfp_balance_counts(b, row, cell), sampled = counts && b->period_ns > 0;
        json_array_append_new(times, counts ? ns_json(dfp_balance_time_ns(b, row, cell)) : json_null());
        json_array_append_new(calls,
                              dfp_json_if(counts && row->basis == DFP_BY_DURATIONS, cell ? cell->calls : 0));
        json_array_append_new(work, sampled ? ns_json(dfp_balance_work_ns(b, cell)) : json_null());
        json_array_append_new(waiting, sampled
                                           ? ns_json(cell ? (double)cell->waiting_samples * b->period_ns : 0)
                                           : json_null());
    }
    return json_pack("{so so so so}", "time_ns", times, "calls", calls, "work_ns", work, "waiting_ns",
                     waiting);
}

static json_t *row_json(const struct dfp_balance *b, const struct dfp_balance_row *row)
{
    static const char *const bases[] = {"durations", "visits", "samples"};

    return json_pack(
        "{si so ss so so so ss sb so}", "scope", row->path, "name", dfp_row_path(b->rollup, row->path),
        "basis", bases[row->basis], "time", spread_json(&row->time), "waiting_share",
        dfp_json_ratio((double)row->waiting_samples, (double)row->samples), "work",
        row->samples > 0 ? spread_json(&row->work) : json_null(), "judged_by", row->by_work ? "work" : "time",
        "imbalanced", row->imbalanced, "cells", cells_json(b, row));
}

static json_t *members_json(const struct dfp_balance *b)
{
    json_t *members = json_array();

    for (uint32_t i = 0; i < b->members.len; i++) {
        uint32_t id = b->members.items[i];
        json_int_t number = b->of_ranks ? id : (json_int_t)b->rollup->profile->threads.items[id].tid;
        json_array_append_new(members, json_pack("{sI so}", "id", number, "name",
                                                 dfp_json_take(dfp_balance_member_name(b, i))));
    }
    return members;
}

/* `rows` are by slot. */
static void add_breakdowns(const struct details *d, json_t *rows)
{
    const struct dfp_balance *b = d->balance;
    uint32_t *line_of_stack = find_lines(b);
    strip_array *lines = break_down(d, read_lines, line_of_stack, MAX_LINES);
    strip_array *counters = break_down(d, read_counters, b->rollup->profile, MAX_COUNTERS);
    strip_array *events = break_down(d, read_events, b->rollup->profile, MAX_COUNTERS);

    dfp_each (row, &b->rows) {
        if (!d->slot_of[row->path])
            continue;
        uint32_t slot = d->slot_of[row->path] - 1;
        json_t *json = json_array_get(rows, slot);
        bool has_counters = b->of_ranks || row->basis == DFP_BY_DURATIONS;
        dfp_json_set(json, "counters", has_counters ? counters_json(b, &counters[slot]) : json_array());
        dfp_json_set(json, "events", counters_json(b, &events[slot]));
        dfp_json_set(json, "lines", lines_json(b, &lines[slot]));
    }
    free_strips(lines, d->slots);
    free_strips(counters, d->slots);
    free_strips(events, d->slots);
    free(line_of_stack);
}

static json_t *rows_json(const struct details *d, bool broken_down)
{
    json_t *rows = json_array();

    dfp_each (row, &d->balance->rows)
        if (d->slot_of[row->path])
            json_array_append_new(rows, row_json(d->balance, row));
    if (broken_down)
        add_breakdowns(d, rows);
    return rows;
}

/* With `only_path` 0, as many rows as fit. */
static json_t *balance_json(const struct dfp_balance *b, uint32_t only_path, bool broken_down)
{
    struct details d = {.balance = b, .slot_of = dfp_alloc(b->rollup->profile->paths.len, sizeof *d.slot_of)};
    uint32_t limit = DFP_MIN(DFP_MAX(MAX_CELLS / DFP_MAX(b->members.len, 1), MIN_ROWS), MAX_ROWS);

    dfp_each (row, &b->rows)
        if (d.slots < limit && (!only_path || row->path == only_path))
            d.slot_of[row->path] = ++d.slots;
    json_t *json = !d.slots ? json_null()
                            : json_pack("{ss so si so}", "across", b->of_ranks ? "ranks" : "threads",
                                        "members", members_json(b), "scope_count", b->rows.len, "scopes",
                                        rows_json(&d, broken_down));
    free(d.slot_of);
    return json;
}

void dfp_set_balance(json_t *answer, const struct dfp_rollup *rollup, bool whole)
{
    struct dfp_balance balance;

    dfp_balance_init(&balance, rollup);
    json_t *findings = dfp_imbalances_json(&balance);
    bool wanted = whole || balance.of_ranks || json_array_size(findings);
    json_array_extend(findings, json_object_get(answer, "findings"));
    dfp_json_set(answer, "findings", findings);
    dfp_json_set(answer, "balance", wanted ? balance_json(&balance, 0, whole) : json_null());
    dfp_balance_deinit(&balance);
}

json_t *dfp_scope_balance_json(const struct dfp_rollup *rollup, uint32_t path)
{
    struct dfp_balance balance;

    dfp_balance_init(&balance, rollup);
    json_t *json = balance_json(&balance, path, true);
    dfp_balance_deinit(&balance);
    return json;
}
