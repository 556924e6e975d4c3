#include "analysis/scopes/live.h"

#include "analysis/calls/calls.h"
#include "analysis/scopes/durations.h"
#include "base/clock.h"
#include "base/memory.h"
#include "profile/code.h"
#include "profile/wall_clock.h"

#include <string.h>

const char *const dfp_live_order_names[DFP_LIVE_ORDERS] = {"weight", "rate", "p50", "p99", "blocked", "name"};

/* By row, with its descendants. */
struct row_sums {
    uint64_t key;
    int64_t running_ns, runnable_ns, blocked_ns, open_calls;
};

/* ---- Sums ---- */

static int64_t sum_in_scope(const struct dfp_rollup *s, const struct dfp_series *series, uint32_t scope)
{
    int64_t sum = 0;

    if (series)
        dfp_each_member (i, &s->samples[series - s->profile->series.items], scope)
            sum += series->samples.items[*i].weight;
    return sum;
}

/* A call that reaches out of the stretch has active time that its waits here do not divide, so its running
 * time is estimated from its samples. */
static int64_t running_ns_of(const struct dfp_rollup *s, uint32_t id, int64_t waiting_ns)
{
    const struct dfp_scope *scope = &s->profile->scopes.items[id];
    int64_t sampled_ns = s->cpu ? sum_in_scope(s, s->cpu, id) * (int64_t)s->cpu->period_ns : 0;

    if (!id || scope->flags & (DFP_SCOPE_PARTIAL | DFP_SCOPE_OPEN | DFP_SCOPE_IMPLICIT) ||
        scope->start_ns < s->profile->capture.from_ns)
        return sampled_ns;
    int64_t exact_ns = (int64_t)scope->self_active_ns - waiting_ns;
    /* Threads that only inherited the scope have waits and samples, but no active time. */
    return exact_ns < 0 ? sampled_ns : exact_ns;
}

static void add_scope(struct row_sums *sums, const struct dfp_rollup *s, uint32_t id)
{
    int64_t runnable_ns = sum_in_scope(s, s->runnable, id), blocked_ns = sum_in_scope(s, s->blocked, id);

    sums->running_ns += running_ns_of(s, id, runnable_ns + blocked_ns);
    sums->runnable_ns += runnable_ns;
    sums->blocked_ns += blocked_ns;
}

static struct row_sums *sum_rows(struct dfp_arena *arena, const struct dfp_rollup *s)
{
    const struct dfp_profile *p = s->profile;
    struct row_sums *sums = dfp_arena_alloc(arena, s->rows.len, sizeof *sums);

    for (uint32_t row = 1; row < s->rows.len; row++) {
        const char *name = dfp_row_name(s, row);
        sums[row].key =
            dfp_hash_pair(sums[s->rows.items[row].parent].key + 1, dfp_hash_bytes(name, strlen(name)));
    }
    for (uint32_t id = 0; id < p->scopes.len; id++) {
        const struct dfp_scope *scope = &p->scopes.items[id];
        sums[scope->path].open_calls += (scope->flags & DFP_SCOPE_OPEN) != 0;
        if (s->blocked)
            add_scope(&sums[scope->path], s, id);
    }
    for (uint32_t row = s->rows.len - 1; row > 0; row--) {
        struct row_sums *parent = &sums[s->rows.items[row].parent];
        parent->running_ns += sums[row].running_ns;
        parent->runnable_ns += sums[row].runnable_ns;
        parent->blocked_ns += sums[row].blocked_ns;
    }
    return sums;
}

/* ---- Rows ---- */

static struct dfp_live_row make_row(const struct dfp_live *live, const struct dfp_rollup *s,
                                    const struct row_sums *sums, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];
    const struct dfp_durations *durations = dfp_row_durations(s, id);
    /* A program's implicit operation only seems to begin and end with the stretch. */
    bool timed = dfp_row_timed(row) && !(row->flags & DFP_SCOPE_IMPLICIT);
    /* Without samples, the running time of calls that are still open is not known. */
    double thread_ns =
        s->cpu || !sums->open_calls ? (double)(sums->running_ns + sums->runnable_ns + sums->blocked_ns) : 0;

    return (struct dfp_live_row){
        .key = sums->key,
        .id = id,
        .name = dfp_row_name(s, id),
        .has_phases = row->has_phases,
        .calls = dfp_measured_if(timed, (int64_t)durations->calls),
        .open_calls = dfp_measured_if(timed, sums->open_calls),
        .per_second = timed ? dfp_ratio((double)durations->calls, (double)live->span_ns / DFP_SECOND) : NAN,
        .p50_ns = dfp_measured_if(timed, dfp_percentile_ns(durations, 50)),
        .p99_ns = dfp_measured_if(timed, dfp_percentile_ns(durations, 99)),
        .max_ns = dfp_measured_if(timed, dfp_percentile_ns(durations, 100)),
        .running = dfp_ratio((double)sums->running_ns, thread_ns),
        .runnable = dfp_ratio((double)sums->runnable_ns, thread_ns),
        .blocked = dfp_ratio((double)sums->blocked_ns, thread_ns),
        .weight = dfp_amount_if(s->weight, row->inclusive),
        .share = dfp_ratio((double)row->inclusive, (double)s->rows.items[0].inclusive)};
}

/* What is not measured comes last. */
static double sort_figure(const struct dfp_live_row *row, enum dfp_live_order order)
{
    const double figures[DFP_LIVE_ORDERS] = {(double)row->weight, row->per_second, (double)row->p50_ns,
                                             (double)row->p99_ns, row->blocked};
    return isnan(figures[order]) ? -INFINITY : figures[order];
}

static int in_order(const void *a, const void *b, void *request)
{
    const struct dfp_live_row *x = a, *y = b;
    enum dfp_live_order by = ((const struct dfp_live_request *)request)->order;
    int order = DFP_ORDER(sort_figure(y, by), sort_figure(x, by));

    return order ? order : strcmp(x->name, y->name);
}

static void list_rows(struct dfp_live *live, struct dfp_arena *arena, const struct dfp_rollup *s)
{
    const struct dfp_live_request *request = &live->request;
    const struct row_sums *sums = sum_rows(arena, s);
    uint32_t opened = 0;

    while (opened < s->rows.len &&
           (sums[opened].key != request->opened || (opened && !s->rows.items[opened].present)))
        opened++;
    if (opened == s->rows.len)
        return;
    dfp_add(arena, &live->rows, make_row(live, s, &sums[opened], opened));
    dfp_each_member (child, &s->subrows, opened)
        if (*child && s->rows.items[*child].present &&
            (!request->filter || strcasestr(dfp_row_name(s, *child), request->filter)))
            dfp_add(arena, &live->rows, make_row(live, s, &sums[*child], *child));
    live->children = live->rows.len - 1;
    qsort_r(live->rows.items + 1, live->children, sizeof *live->rows.items, in_order, &live->request);
    live->rows.len = 1 + DFP_MIN(live->children, request->most_rows);
    live->selected = live->rows.len > 1;
    for (uint32_t i = 0; i < live->rows.len; i++) {
        live->rows.items[i].path = dfp_row_path(arena, s, live->rows.items[i].id);
        live->selected =
            request->has_selection && live->rows.items[i].key == request->selected ? i : live->selected;
    }
}

/* ---- Functions ---- */

static dfp_sample_array stacks_under(const struct dfp_rollup *s, uint32_t row)
{
    dfp_sample_list samples = {0};
    dfp_u32_array rows = {0};

    dfp_push(&rows, row);
    for (uint32_t i = 0; i < rows.len; i++) {
        dfp_row_samples(s, s->weight, rows.items[i], &samples);
        dfp_each_member (subrow, &s->subrows, rows.items[i])
            if (*subrow)
                dfp_push(&rows, *subrow);
    }
    dfp_sample_array stacks = dfp_merge_stacks(s, &samples);
    dfp_array_free(&samples);
    dfp_array_free(&rows);
    return stacks;
}

static void add_variances(struct dfp_tally *weights, const struct dfp_rollup *s, uint32_t under)
{
    enum dfp_weight_id weight = dfp_heap_weight_of(s->profile, s->weight);

    dfp_each_block_of (block, s->profile, weight) {
        uint32_t row = dfp_sample_row(s, &block->sample), own = s->own_callers[block->sample.stack],
                 function = dfp_leaf_function(s->profile, block->sample.stack);
        while (row > under)
            row = s->rows.items[row].parent;
        if (row == under)
            dfp_tally_at(weights, function, own == function ? 0 : own)->other +=
                dfp_variance_units(s->profile, block);
    }
}

/* Every wait ends in the kernel's scheduler, so waits go by their deepest user function. */
static void list_functions(struct dfp_live_row *row, struct dfp_arena *arena, const struct dfp_rollup *s,
                           uint32_t most)
{
    dfp_sample_array stacks = stacks_under(s, row->id);
    bool waits = dfp_counts_waits(s->profile, s->weight);
    struct dfp_tally weights = {0};

    dfp_each (sample, &stacks) {
        uint32_t function = (waits ? dfp_user_function : dfp_leaf_function)(s->profile, sample->stack),
                 own = s->own_callers[sample->stack];
        dfp_tally_at(&weights, function, own == function ? 0 : own)->amount += sample->weight;
    }
    if (dfp_weighs_heap(s->profile))
        add_variances(&weights, s, row->id);
    dfp_tally_rank(&weights);
    for (uint32_t i = 0; i < DFP_MIN(weights.sums.len, most); i++) {
        const struct dfp_sum *sum = &weights.sums.items[i];
        dfp_add(arena, &row->functions,
                (struct dfp_live_function){(uint32_t)sum->a, (uint32_t)sum->b, sum->amount,
                                           dfp_ratio((double)sum->amount, (double)row->weight),
                                           dfp_margin_of_units(s->profile, sum->other)});
    }
    dfp_tally_free(&weights);
    dfp_array_free(&stacks);
}

/* Calls that are still going on are not unclosed, and the unattributed samples have a row. */
static void list_warnings(struct dfp_live *live, const struct dfp_header *header)
{
    dfp_each (warning, &header->warnings)
        if (warning->severity == DFP_WARNING && !dfp_name_is_one_of(warning->kind, "unclosed|unattributed"))
            dfp_add(live->warnings.arena, &live->warnings, *warning);
}

const struct dfp_live *dfp_live_of(struct dfp_arena *arena, const struct dfp_header *header,
                                   const struct dfp_rollup *s, const struct dfp_live_request *request)
{
    const struct dfp_capture *capture = &s->profile->capture;
    struct dfp_live live = {.request = *request,
                            .to_ns = (int64_t)capture->to_ns,
                            .to_unix_ns = dfp_unix_ns_at(s->profile, capture->to_ns),
                            .span_ns =
                                (int64_t)(capture->to_ns - DFP_MAX(capture->from_ns, request->from_ns)),
                            .busy_cpus = NAN,
                            .warnings.arena = arena};

    if (s->cpu)
        live.busy_cpus = dfp_ratio((double)dfp_series_totals(s->cpu).total * (double)s->cpu->period_ns,
                                   (double)live.span_ns);
    list_rows(&live, arena, s);
    for (uint32_t i = 0; i < live.rows.len; i++)
        if (request->all_functions || i == live.selected)
            list_functions(&live.rows.items[i], arena, s, request->most_functions);
    list_warnings(&live, header);
    return dfp_keep(arena, live);
}
