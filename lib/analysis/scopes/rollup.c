#include "analysis/scopes/rollup.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/names.h"
#include "base/memory.h"
#include "base/sort.h"

static void choose_series(struct dfp_rollup *s)
{
    const struct dfp_profile *p = s->profile;

    s->weight = dfp_weight_series(p);
    s->blocked = dfp_series_of(p, DFP_WEIGHT_BLOCKED);
    s->runnable = dfp_series_of(p, DFP_WEIGHT_RUNNABLE);
    s->cpu = dfp_series_of(p, DFP_WEIGHT_CPU);
    if (!s->cpu && s->weight && dfp_has_unit(p, s->weight, DFP_UNIT_SAMPLES))
        s->cpu = s->weight;
}

static bool is_interpreted(const struct dfp_profile *p, uint32_t function)
{
    return p->functions.items[function].flags & DFP_FUNCTION_INTERPRETED;
}

/* Whether a native function under an interpreted one may be the interpreter's own: it is the first, or is in
 * the same binary as its caller. Such plumbing says less than what it leads to. */
static bool may_be_interpreter(const struct dfp_profile *p, uint32_t function, uint32_t caller)
{
    return !is_interpreted(p, function) &&
           (is_interpreted(p, caller) ||
            p->functions.items[function].module == p->functions.items[caller].module);
}

/* Under the program's interpreted code, all native code counts as a library's. */
static void find_own_code(struct dfp_rollup *s)
{
    const struct dfp_profile *p = s->profile;
    bool *settled = dfp_alloc(p->stacks.len, sizeof *settled); /* its callees have its site */

    s->own_callers = dfp_alloc(p->stacks.len, sizeof *s->own_callers);
    s->site_functions = dfp_alloc(p->stacks.len, sizeof *s->site_functions);
    for (uint32_t i = 1; i < p->stacks.len; i++) {
        uint32_t function = dfp_leaf_function(p, i), parent = p->stacks.items[i].parent,
                 caller = s->own_callers[parent];
        bool interpreted = is_interpreted(p, caller);
        bool own = dfp_is_own_code(p, function) && (!interpreted || is_interpreted(p, function));
        s->own_callers[i] = own ? function : caller;
        s->site_functions[i] = !own && settled[parent] ? s->site_functions[parent] : function;
        settled[i] = !own && caller &&
                     (settled[parent] || !interpreted ||
                      !may_be_interpreter(p, function, dfp_leaf_function(p, parent)));
    }
    free(settled);
}

uint32_t dfp_sample_row(const struct dfp_rollup *s, const struct dfp_sample *sample)
{
    if (sample->scope || s->profile->paths.len == 1)
        return s->profile->scopes.items[sample->scope].path;
    return sample->flags & DFP_SAMPLE_AMBIGUOUS ? s->ambiguous : s->unattributed;
}

static void add_scope(struct dfp_row *row, const struct dfp_scope *scope)
{
    int64_t calls = (int64_t)scope->calls, start_ns = (int64_t)scope->start_ns;

    row->start_ns = row->calls ? DFP_MIN(row->start_ns, start_ns) : start_ns;
    row->calls += calls;
    row->unclosed += scope->flags & DFP_SCOPE_UNCLOSED ? calls : 0;
    row->crossed += scope->flags & DFP_SCOPE_CROSSED ? calls : 0;
    row->summarised += scope->flags & DFP_SCOPE_SUMMARY ? calls : 0;
    row->total_ns += (int64_t)scope->duration_ns;
    row->own_ns += (int64_t)DFP_MIN(scope->own_ns, scope->duration_ns);
    row->own_waits.active_ns += (int64_t)scope->self_active_ns;
    row->own_waits.partial |= (scope->flags & DFP_SCOPE_PARTIAL) != 0;
    row->flags |= scope->flags;
    row->present = true;
}

static void add_series(struct dfp_rollup *s, const struct dfp_series *series)
{
    int64_t *events = NULL;

    if (series->flags & DFP_SERIES_COUNTER)
        events = s->events[series - s->profile->series.items] = dfp_alloc(s->rows.len, sizeof *events);
    dfp_each (sample, &series->samples) {
        uint32_t id = dfp_sample_row(s, sample);
        struct dfp_row *row = &s->rows.items[id];
        if (events)
            events[id] += sample->weight;
        if (series == s->weight) {
            row->self += sample->weight;
            row->samples++;
            row->present = true;
        }
        s->has_inherited |= (sample->flags & DFP_SAMPLE_INHERITED) != 0;
        if (!sample->scope || sample->flags & DFP_SAMPLE_INHERITED)
            continue;
        if (series == s->blocked)
            row->own_waits.blocked_by[dfp_category_of(sample)] += sample->weight;
        if (series == s->cpu)
            row->own_waits.sampled_ns += sample->weight * (int64_t)series->period_ns;
        else if (series == s->blocked)
            row->own_waits.blocked_ns += sample->weight;
        else if (series == s->runnable)
            row->own_waits.runnable_ns += sample->weight;
    }
    for (uint32_t i = s->rows.len - 1; events && i > 0; i--)
        events[s->rows.items[i].parent] += events[i];
}

static void add_waits(struct dfp_waits *sum, const struct dfp_waits *part)
{
    sum->active_ns += part->active_ns;
    sum->runnable_ns += part->runnable_ns;
    sum->blocked_ns += part->blocked_ns;
    for (int category = 0; category < DFP_CATEGORIES; category++)
        sum->blocked_by[category] += part->blocked_by[category];
    sum->sampled_ns += part->sampled_ns;
    sum->partial |= part->partial;
}

static void sum_upwards(struct dfp_rollup *s)
{
    for (uint32_t i = s->rows.len - 1; i > 0; i--) {
        struct dfp_row *row = &s->rows.items[i], *parent = &s->rows.items[row->parent];
        row->inclusive += row->self;
        add_waits(&row->waits, &row->own_waits);
        parent->inclusive += row->inclusive;
        add_waits(&parent->waits, &row->waits);
        parent->present |= row->present;
        parent->has_phases |= row->present;
    }
    s->rows.items[0].inclusive += s->rows.items[0].self;
}

void dfp_rollup_init(struct dfp_rollup *s, const struct dfp_profile *p)
{
    *s = (struct dfp_rollup){.profile = p,
                             .ambiguous = p->paths.len,
                             .unattributed = p->paths.len + 1,
                             .instances = dfp_group_by(&p->scopes, path, p->paths.len + 2),
                             .children = dfp_group_by(&p->scopes, parent, p->scopes.len),
                             .tags = dfp_group_by(&p->tags, scope, p->scopes.len),
                             .counters = dfp_group_by(&p->counters, scope, p->scopes.len),
                             .buckets = dfp_group_by(&p->buckets, scope, p->scopes.len),
                             .samples = dfp_alloc(p->series.len, sizeof *s->samples),
                             .events = dfp_alloc(p->series.len, sizeof *s->events),
                             .visits = dfp_group_by(&p->visits, scope, p->scopes.len),
                             .durations = dfp_alloc((size_t)p->paths.len + 2, sizeof *s->durations),
                             .by_row = dfp_alloc(1, sizeof *s->by_row),
                             .place_of_stack = dfp_alloc(p->stacks.len, sizeof *s->place_of_stack)};
    choose_series(s);
    find_own_code(s);
    dfp_resize(&s->rows, (size_t)p->paths.len + 2);
    for (uint32_t i = 1; i < p->paths.len; i++)
        s->rows.items[i].parent = p->paths.items[i].parent;
    s->subrows = dfp_group_by(&s->rows, parent, s->rows.len);
    dfp_each_row (scope, &p->scopes) {
        add_scope(&s->rows.items[scope->path], scope);
        s->rows.items[0].total_ns += scope->parent ? 0 : (int64_t)scope->duration_ns;
    }
    for (uint32_t i = 0; i < p->series.len; i++) {
        s->samples[i] = dfp_group_by(&p->series.items[i].samples, scope, p->scopes.len);
        add_series(s, &p->series.items[i]);
    }
    sum_upwards(s);
}

void dfp_rollup_deinit(struct dfp_rollup *s)
{
    struct dfp_groups *indexes[] = {&s->subrows,  &s->instances, &s->children, &s->tags,
                                    &s->counters, &s->buckets,   &s->visits};

    for (size_t i = 0; i < DFP_COUNT(indexes); i++)
        dfp_groups_free(indexes[i]);
    for (uint32_t i = 0; i < s->profile->series.len; i++) {
        dfp_groups_free(&s->samples[i]);
        free(s->events[i]);
    }
    for (uint32_t i = 0; i < s->rows.len; i++)
        dfp_array_free(&s->durations[i].buckets);
    free(s->durations);
    free(s->by_row->starts);
    free(s->by_row->stacks);
    free(s->by_row->weights);
    free(s->by_row);
    free(s->samples);
    free(s->events);
    free(s->own_callers);
    free(s->site_functions);
    free(s->place_of_stack);
    dfp_array_free(&s->rows);
}

void dfp_scope_samples(const struct dfp_rollup *s, const struct dfp_series *series, uint32_t scope,
                       dfp_sample_list *samples)
{
    const struct dfp_groups *groups = &s->samples[series - s->profile->series.items];
    uint32_t first = groups->starts[scope], count = groups->starts[scope + 1] - first;

    dfp_reserve(samples, (size_t)samples->len + count);
    for (uint32_t i = 0; i < count; i++)
        samples->items[samples->len + i] = &series->samples.items[groups->members[first + i]];
    samples->len += count;
}

void dfp_row_samples(const struct dfp_rollup *s, const struct dfp_series *series, uint32_t row,
                     dfp_sample_list *samples)
{
    if (!series)
        return;
    if (row && row < s->ambiguous) {
        dfp_each_member (scope, &s->instances, row)
            dfp_scope_samples(s, series, *scope, samples);
        return;
    }
    dfp_each_member (i, &s->samples[series - s->profile->series.items], 0)
        if (dfp_sample_row(s, &series->samples.items[*i]) == row)
            dfp_push(samples, &series->samples.items[*i]);
}

static inline void merge_stack(const struct dfp_rollup *s, dfp_sample_array *merged, uint32_t stack,
                               int64_t weight)
{
    uint32_t *place = &s->place_of_stack[stack];

    if (*place)
        merged->items[*place - 1].weight += weight;
    else
        *place = dfp_push(merged, (struct dfp_sample){.stack = stack, .weight = weight}) + 1;
}

/* The samples lie scattered among all the others, so they are fetched well ahead. */
dfp_sample_array dfp_merge_stacks(const struct dfp_rollup *s, const dfp_sample_list *samples)
{
    enum { AHEAD = 16 };
    dfp_sample_array merged = {0};

    dfp_reserve(&merged, DFP_MIN(samples->len, s->profile->stacks.len));
    for (uint32_t i = 0; i < samples->len; i++) {
        if (samples->len - i > 2 * AHEAD) {
            __builtin_prefetch(&samples->items[i + 2 * AHEAD]->weight);
            __builtin_prefetch(&s->place_of_stack[samples->items[i + AHEAD]->stack]);
        }
        merge_stack(s, &merged, samples->items[i]->stack, samples->items[i]->weight);
    }
    dfp_each (sample, &merged)
        s->place_of_stack[sample->stack] = 0;
    return merged;
}

/* A counting sort. Each start sits one place on while it is being filled, and so ends in its own. */
static void sort_weights_by_row(struct dfp_row_weights *by_row, const struct dfp_rollup *s)
{
    by_row->starts = dfp_alloc((size_t)s->rows.len + 2, sizeof *by_row->starts);
    by_row->stacks = dfp_alloc(s->weight->samples.len, sizeof *by_row->stacks);
    by_row->weights = dfp_alloc(s->weight->samples.len, sizeof *by_row->weights);
    for (uint32_t row = 0; row < s->rows.len; row++)
        by_row->starts[row + 2] = by_row->starts[row + 1] + s->rows.items[row].samples;
    dfp_each (sample, &s->weight->samples) {
        uint32_t place = by_row->starts[dfp_sample_row(s, sample) + 1]++;
        bool fits = sample->weight > 0 && sample->weight <= UINT8_MAX;
        by_row->stacks[place] = fits ? sample->stack : (uint32_t)(sample - s->weight->samples.items);
        by_row->weights[place] = fits ? (uint8_t)sample->weight : 0;
    }
}

dfp_sample_array dfp_row_stacks(const struct dfp_rollup *s, uint32_t row)
{
    struct dfp_row_weights *by_row = s->by_row;
    dfp_sample_array merged = {0};

    if (!s->rows.items[row].samples)
        return merged;
    if (!by_row->starts)
        sort_weights_by_row(by_row, s);
    dfp_reserve(&merged, DFP_MIN(s->rows.items[row].samples, s->profile->stacks.len));
    for (uint32_t i = by_row->starts[row]; i < by_row->starts[row + 1]; i++) {
        uint32_t id = by_row->stacks[i];
        if (by_row->weights[i])
            merge_stack(s, &merged, id, by_row->weights[i]);
        else
            merge_stack(s, &merged, s->weight->samples.items[id].stack, s->weight->samples.items[id].weight);
    }
    dfp_each (sample, &merged)
        s->place_of_stack[sample->stack] = 0;
    return merged;
}

void dfp_add_descendants(const struct dfp_rollup *s, dfp_u32_array *scopes)
{
    for (uint32_t i = 0; i < scopes->len; i++)
        dfp_each_member (child, &s->children, scopes->items[i])
            dfp_push(scopes, *child);
}

const char *dfp_row_name(const struct dfp_rollup *s, uint32_t row)
{
    if (row >= s->ambiguous)
        return row == s->ambiguous ? "(ambiguous)" : "(unattributed)";
    return row ? dfp_text(s->profile, s->profile->paths.items[row].name) : "(all)";
}

const char *dfp_row_path(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t row)
{
    return row && row < s->ambiguous ? dfp_path_text(arena, s->profile, row) : dfp_row_name(s, row);
}

/* A key that puts larger amounts first. */
static uint64_t falling(int64_t amount)
{
    return (uint64_t)INT64_MAX - (uint64_t)amount;
}

dfp_u32_array dfp_rows_by_time(const struct dfp_rollup *s)
{
    dfp_keyed_array order = {0};
    dfp_u32_array ids = {0};

    for (uint32_t i = 1; i < s->rows.len; i++)
        if (s->rows.items[i].present)
            dfp_push(&order, (struct dfp_keyed){falling(s->rows.items[i].inclusive), i});
    dfp_sort_keyed(&order);
    if (!dfp_ranks_by_weight(s)) {
        dfp_each (row, &order)
            row->key = falling(s->rows.items[row->id].total_ns);
        dfp_sort_keyed(&order);
    }
    dfp_each (row, &order)
        dfp_push(&ids, row->id);
    dfp_array_free(&order);
    return ids;
}
