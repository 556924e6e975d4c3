/* The figures that need hindsight: the reader's half of the attribution rules in man 7 dfprof. */
#include "profile/profile.h"

#include "base/memory.h"
#include "base/sort.h"
#include "profile/append.h"
#include "profile/code.h"
#include "profile/heap.h"
#include "profile/holders.h"

#include <string.h>

/* What a filter kept has had its implicit operations already, if it needed any. */
static bool has_markers(const struct dfp_profile *p)
{
    return p->scopes.len > 1 || p->narrowed || p->capture.stats[DFP_STAT_DROPPED_SCOPES] > 0;
}

/* A forked process counts towards the operation of the program that it still runs. */
static void add_implicit_operations(struct dfp_profile *p)
{
    uint32_t *operation = dfp_alloc(p->processes.len, sizeof *operation);

    for (uint32_t i = 1; i < p->processes.len; i++) {
        const struct dfp_process *process = &p->processes.items[i];
        uint64_t start_ns = DFP_MAX(process->start_ns, p->capture.from_ns);
        if (process->flags & DFP_PROCESS_FORKED && process->parent)
            operation[i] = operation[process->parent];
        else
            operation[i] = dfp_push(&p->scopes, (struct dfp_scope){.start_ns = start_ns,
                                                                   .end_ns = start_ns,
                                                                   .name = process->name,
                                                                   .flags = DFP_SCOPE_IMPLICIT});
        struct dfp_scope *scope = &p->scopes.items[operation[i]];
        scope->end_ns = DFP_MAX(scope->end_ns, process->end_ns);
    }
    for (uint32_t i = 1; i < p->threads.len; i++) {
        const struct dfp_thread *thread = &p->threads.items[i];
        struct dfp_scope *scope = &p->scopes.items[operation[thread->process]];
        uint64_t start_ns = DFP_MAX(thread->start_ns, p->capture.from_ns);
        if (!thread->process)
            continue;
        scope->thread = scope->thread ? scope->thread : i;
        scope->self_active_ns += DFP_MAX(thread->end_ns, start_ns) - start_ns;
    }
    dfp_each (series, &p->series)
        dfp_each (sample, &series->samples)
            sample->scope = operation[p->threads.items[sample->thread].process];
    dfp_each (block, &p->blocks)
        block->sample.scope = operation[p->threads.items[block->sample.thread].process];
    free(operation);
}

static void derive_tree(struct dfp_profile *p)
{
    for (uint32_t i = 1; i < p->scopes.len; i++) {
        struct dfp_scope *scope = &p->scopes.items[i];
        const struct dfp_scope *parent = &p->scopes.items[scope->parent];
        if (scope->flags & DFP_SCOPE_OPEN) {
            scope->flags |= DFP_SCOPE_UNCLOSED;
            scope->end_ns = DFP_MAX(scope->end_ns, p->capture.to_ns);
        }
        scope->path = dfp_profile_path(p, parent->path, scope->name);
        scope->operation = scope->parent ? parent->operation : i;
        scope->active_ns = scope->self_active_ns;
        if (!(scope->flags & DFP_SCOPE_SUMMARY)) {
            scope->calls = 1;
            scope->duration_ns = scope->own_ns = scope->end_ns - scope->start_ns;
        }
    }
    for (uint32_t i = p->scopes.len - 1; i > 0; i--)
        if (p->scopes.items[i].parent)
            p->scopes.items[p->scopes.items[i].parent].active_ns += p->scopes.items[i].active_ns;
}

/* A scope's active time counts from its start, but a file has only the waits of its own stretch. */
static void flag_partial_waits(struct dfp_profile *p)
{
    if (p->narrowed || !dfp_series_of(p, DFP_WEIGHT_BLOCKED))
        return;
    dfp_each_row (scope, &p->scopes)
        if (scope->start_ns < p->capture.from_ns)
            scope->flags |= DFP_SCOPE_PARTIAL;
}

static bool is_one_call(const struct dfp_scope *scope)
{
    return scope->calls == 1 && scope->duration_ns == scope->end_ns - scope->start_ns;
}

/* The scopes that have parents, with siblings in order of start. They nearly always are already. */
static dfp_keyed_array order_phases(const struct dfp_profile *p)
{
    uint64_t *latest_start_ns = dfp_alloc(p->scopes.len, sizeof *latest_start_ns);
    dfp_keyed_array order = {0};
    bool sorted = true;

    dfp_reserve(&order, p->scopes.len);
    for (uint32_t i = 1; i < p->scopes.len; i++) {
        const struct dfp_scope *scope = &p->scopes.items[i];
        if (!scope->parent)
            continue;
        dfp_push(&order, (struct dfp_keyed){scope->start_ns, i});
        sorted = sorted && latest_start_ns[scope->parent] <= scope->start_ns;
        latest_start_ns[scope->parent] = scope->start_ns;
    }
    if (!sorted)
        dfp_sort_keyed(&order);
    free(latest_start_ns);
    return order;
}

/* With children in order of start, their union grows only at its far end. The calls of a summary lie
 * among the others, and are taken not to overlap them. */
static void derive_own_time(struct dfp_profile *p)
{
    uint64_t *covered_to = dfp_alloc(p->scopes.len, sizeof *covered_to);
    dfp_keyed_array order = order_phases(p);

    dfp_each (phase, &order) {
        const struct dfp_scope *child = &p->scopes.items[phase->id];
        struct dfp_scope *parent = &p->scopes.items[child->parent];
        if (parent->flags & DFP_SCOPE_SUMMARY)
            continue;
        if (!is_one_call(child)) {
            parent->own_ns -= DFP_MIN(child->duration_ns, parent->own_ns);
            continue;
        }
        uint64_t from = DFP_MAX(DFP_MAX(child->start_ns, parent->start_ns), covered_to[child->parent]);
        uint64_t to = DFP_MIN(child->end_ns, parent->end_ns);
        if (to > from) {
            parent->own_ns -= DFP_MIN(to - from, parent->own_ns);
            covered_to[child->parent] = to;
        }
    }
    dfp_array_free(&order);
    free(covered_to);
}

/* A crossed operation, and the stretch in which another on its thread was open without nesting. */
struct crossing {
    uint32_t thread, scope;
    uint64_t start_ns, end_ns;
};

static int by_thread_and_start(const void *a, const void *b)
{
    const struct crossing *x = a, *y = b;
    return x->thread != y->thread       ? DFP_ORDER(x->thread, y->thread)
           : x->start_ns != y->start_ns ? DFP_ORDER(x->start_ns, y->start_ns)
                                        : DFP_ORDER(x->scope, y->scope);
}

/* Samples in an overlap were seen in the later operation. The overlap runs from its start to the last end,
 * within it, of an operation that began before it. Gives that end for each scope, or NULL when nothing
 * crossed. */
static uint64_t *find_overlaps(const struct dfp_profile *p)
{
    DFP_ARRAY(struct crossing) crossed = {0};
    dfp_u64_array open_ends = {0}; /* of the earlier operations still open, latest first */

    for (uint32_t i = 1; i < p->scopes.len; i++) {
        const struct dfp_scope *scope = &p->scopes.items[i];
        if (scope->flags & DFP_SCOPE_CROSSED && is_one_call(scope))
            dfp_push(&crossed, (struct crossing){scope->thread, i, scope->start_ns, scope->end_ns});
    }
    dfp_sort(&crossed, by_thread_and_start);
    uint64_t *overlap_end = crossed.len ? dfp_alloc(p->scopes.len, sizeof *overlap_end) : NULL;
    dfp_each (later, &crossed) {
        if (later > crossed.items && later[-1].thread != later->thread)
            open_ends.len = 0;
        while (open_ends.len && *dfp_last(&open_ends) <= later->start_ns)
            open_ends.len--;
        uint32_t at = dfp_push(&open_ends, 0);
        for (; at > 0 && open_ends.items[at - 1] < later->end_ns; at--)
            open_ends.items[at] = open_ends.items[at - 1];
        open_ends.items[at] = later->end_ns;
        overlap_end[later->scope] = at + 1 < open_ends.len ? open_ends.items[at + 1] : 0;
    }
    dfp_array_free(&crossed);
    dfp_array_free(&open_ends);
    return overlap_end;
}

static uint8_t *derive_stack_flags(const struct dfp_profile *p)
{
    uint8_t *flags = dfp_alloc(p->stacks.len, 1);

    for (uint32_t i = 1; i < p->stacks.len; i++) {
        const struct dfp_function *function = dfp_stack_function(p, i);
        uint32_t parent = p->stacks.items[i].parent;
        flags[i] = flags[parent];
        if (!parent && !strcmp(dfp_text(p, function->name), DFP_TRUNCATED_NAME))
            flags[i] = DFP_SAMPLE_TRUNCATED;
        else if (!(function->flags & (DFP_FUNCTION_KERNEL | DFP_FUNCTION_SYNTHETIC)))
            flags[i] = (uint8_t)((flags[i] & DFP_SAMPLE_TRUNCATED) |
                                 (function->flags & DFP_FUNCTION_UNRESOLVED ? DFP_SAMPLE_UNRESOLVED : 0));
    }
    return flags;
}

static inline void derive_sample(const struct dfp_profile *p, struct dfp_sample *sample,
                                 const uint8_t *stack_flags, const uint64_t *overlap_end)
{
    const struct dfp_scope *scope = &p->scopes.items[sample->scope];

    sample->flags &= (uint8_t) ~(DFP_SAMPLE_TRUNCATED | DFP_SAMPLE_UNRESOLVED);
    sample->flags |= stack_flags[sample->stack];
    if (overlap_end && sample->time_ns < overlap_end[scope->operation] &&
        sample->thread == p->scopes.items[scope->operation].thread) {
        sample->scope = 0;
        sample->flags = (sample->flags & (uint8_t)~DFP_SAMPLE_INHERITED) | DFP_SAMPLE_AMBIGUOUS;
    }
}

static void derive_samples(struct dfp_profile *p, struct dfp_series *series, const uint8_t *stack_flags,
                           const uint64_t *overlap_end)
{
    bool sorted = true;

    dfp_each (sample, &series->samples) {
        sorted = sorted && (sample == series->samples.items || sample[-1].time_ns <= sample->time_ns);
        /* Waits stay with the scope observed, like the active time that they divide. */
        derive_sample(p, sample, stack_flags, series->flags & DFP_SERIES_INTERVAL ? NULL : overlap_end);
    }
    if (!sorted && series->flags & DFP_SERIES_TIMED)
        dfp_series_sort(series);
}

/* Groups rows by scope and keeps their order within one, in linear time. */
static void group_by_scope(void *rows, uint32_t len, size_t size, size_t scope_offset, uint32_t scopes)
{
    uint32_t *next = dfp_alloc((size_t)scopes + 1, sizeof *next), scope;
    char *copy = memcpy(dfp_alloc(len, size), rows, len * size);

    for (uint32_t i = 0; i < len; i++) {
        memcpy(&scope, copy + i * size + scope_offset, sizeof scope);
        next[scope + 1]++;
    }
    for (uint32_t i = 1; i < scopes; i++)
        next[i] += next[i - 1];
    for (uint32_t i = 0; i < len; i++) {
        memcpy(&scope, copy + i * size + scope_offset, sizeof scope);
        memcpy((char *)rows + next[scope]++ * size, copy + i * size, size);
    }
    free(copy);
    free(next);
}

/* In both merges, kept_at holds for each name one more than the index of its latest kept row. */
static void merge_tags(struct dfp_profile *p)
{
    uint32_t *kept_at = dfp_alloc((size_t)p->strings.entries.len + 1, sizeof *kept_at), kept = 0;

    group_by_scope(p->tags.items, p->tags.len, sizeof *p->tags.items, offsetof(struct dfp_tag, scope),
                   p->scopes.len);
    dfp_each (tag, &p->tags) {
        if (!kept_at[tag->key] || p->tags.items[kept_at[tag->key] - 1].scope != tag->scope)
            kept_at[tag->key] = ++kept;
        p->tags.items[kept_at[tag->key] - 1] = *tag;
    }
    p->tags.len = kept;
    free(kept_at);
}

static void merge_counters(struct dfp_profile *p)
{
    uint32_t *kept_at = dfp_alloc((size_t)p->strings.entries.len + 1, sizeof *kept_at), kept = 0;

    group_by_scope(p->counters.items, p->counters.len, sizeof *p->counters.items,
                   offsetof(struct dfp_counter, scope), p->scopes.len);
    dfp_each (counter, &p->counters) {
        struct dfp_counter *sum =
            kept_at[counter->name] ? &p->counters.items[kept_at[counter->name] - 1] : NULL;
        if (sum && sum->scope == counter->scope) {
            sum->amount = dfp_add_saturating(sum->amount, counter->amount);
        } else {
            p->counters.items[kept] = *counter;
            kept_at[counter->name] = ++kept;
        }
    }
    p->counters.len = kept;
    free(kept_at);
}

static int by_scope_and_duration(const void *a, const void *b)
{
    const struct dfp_bucket *x = a, *y = b;
    return x->scope != y->scope ? DFP_ORDER(x->scope, y->scope) : DFP_ORDER(x->min_ns, y->min_ns);
}

void dfp_profile_finish(struct dfp_profile *profile)
{
    dfp_heap_restore_scopes(profile, NULL);
    if (profile->capture.sampler != DFP_SAMPLER_IMPORTED && !has_markers(profile))
        add_implicit_operations(profile);
    derive_tree(profile);
    derive_own_time(profile);
    flag_partial_waits(profile);

    uint8_t *stack_flags = derive_stack_flags(profile);
    uint64_t *overlap_end = find_overlaps(profile);
    dfp_each (series, &profile->series)
        derive_samples(profile, series, stack_flags, overlap_end);
    dfp_each (block, &profile->blocks)
        derive_sample(profile, &block->sample, stack_flags, overlap_end);
    dfp_heap_derive(profile);
    dfp_derive_waits(profile);
    free(overlap_end);
    free(stack_flags);

    if (profile->tags.len)
        merge_tags(profile);
    if (profile->counters.len)
        merge_counters(profile);
    dfp_sort(&profile->buckets, by_scope_and_duration);
    dfp_profile_shorten_names(profile);
    dfp_profile_guess_own_code(profile);
}
