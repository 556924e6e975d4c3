#include "analysis/scopes/waits.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/names.h"
#include "base/memory.h"

#include <string.h>

const struct dfp_time_split *dfp_split_time(struct dfp_arena *arena, const struct dfp_rollup *s,
                                            const struct dfp_waits *waits)
{
    if (!s->blocked)
        return NULL;
    const char *kernel_samples = dfp_profile_meta(s->profile, "kernel_samples", false);
    /* Polled waits are estimates, and can overshoot. */
    int64_t blocked_ns = DFP_MIN(waits->blocked_ns, waits->active_ns);
    int64_t runnable_ns = DFP_MIN(waits->runnable_ns, waits->active_ns - blocked_ns);
    int64_t running_ns = waits->active_ns - runnable_ns - blocked_ns;
    bool all_samples = s->cpu && dfp_has_all_samples(s->profile);
    bool user_only = kernel_samples && !strcmp(kernel_samples, "no");

    struct dfp_time_split split = {.running_ns = dfp_measured_if(!waits->partial, running_ns),
                                   .runnable_ns = dfp_measured_if(s->runnable, runnable_ns),
                                   .blocked_ns = blocked_ns,
                                   .unsampled_ns =
                                       dfp_measured_if(!waits->partial && all_samples && user_only,
                                                       DFP_MAX(running_ns - waits->sampled_ns, 0))};
    memcpy(split.blocked_by, waits->blocked_by, sizeof split.blocked_by);
    dfp_fit_categories(split.blocked_by, blocked_ns);
    return dfp_keep(arena, split);
}

static uint32_t label_text(const struct dfp_profile *p, uint32_t labels, const char *key)
{
    const struct dfp_label *label = dfp_profile_find_label(p, labels, key);
    return label ? label->text : 0;
}

struct dfp_wait_key dfp_wait_key_of(const struct dfp_rollup *s, const struct dfp_sample *wait, bool runnable)
{
    const struct dfp_profile *p = s->profile;
    uint32_t stack = wait->stack, labels = wait->labels;

    /* Where a thread was when it lost its CPU is chance; who took the CPU is not. */
    if (runnable)
        return (struct dfp_wait_key){.runnable = true, .other = label_text(p, labels, "preempted_by")};
    uint32_t function = dfp_user_function(p, stack);
    return (struct dfp_wait_key){.function = function,
                                 .from = s->own_callers[stack] == function ? 0 : s->own_callers[stack],
                                 .kind = label_text(p, labels, "kind"),
                                 .syscall = label_text(p, labels, "syscall"),
                                 .other = label_text(p, labels, "waker"),
                                 .category = dfp_category_of(wait)};
}

static bool is_caught(const struct dfp_profile *p, uint32_t function)
{
    return strcmp(dfp_function_name(p, function), DFP_NO_STACK_NAME) != 0;
}

struct dfp_wait_place dfp_wait_place_of_key(const struct dfp_profile *p, struct dfp_wait_key key)
{
    return (struct dfp_wait_place){.runnable = key.runnable,
                                   .caught = !key.runnable && is_caught(p, key.function),
                                   .function = key.function,
                                   .from = key.from,
                                   .kind = dfp_text_or_null(p, key.kind),
                                   .syscall = dfp_text_or_null(p, key.syscall),
                                   .other = dfp_text_or_null(p, key.other),
                                   .category = (enum dfp_category)key.category,
                                   .share = NAN};
}

const char *dfp_kind_label(const char *kind, enum dfp_category category)
{
    return kind && (category == DFP_BY_IDLE || !strcmp(kind, "lock")) ? dfp_category_names[category] : kind;
}

const char *dfp_wait_label(struct dfp_arena *arena, const struct dfp_profile *p, uint32_t function,
                           uint32_t from)
{
    const char *name = is_caught(p, function) ? dfp_function_label(p, function) : DFP_UNCAUGHT_LABEL;
    return from ? dfp_arena_format(arena, "%s, from %s", name, dfp_function_label(p, from)) : name;
}

static uint32_t target_of(const struct dfp_profile *p, uint32_t labels)
{
    uint32_t target = label_text(p, labels, DFP_LABEL_LOCK);

    target = target ? target : label_text(p, labels, DFP_LABEL_FILE);
    return target ? target : label_text(p, labels, DFP_LABEL_SOCKET);
}

/* Sums the time by place, and by place and target. */
static void tally_places(const struct dfp_rollup *s, const dfp_sample_list *waits, bool runnable,
                         struct dfp_interner *places, struct dfp_tally *times, struct dfp_tally *targets)
{
    struct dfp_tally by_stack = {0};

    dfp_each (wait, waits) {
        struct dfp_sum *sum =
            dfp_tally_at(&by_stack, (*wait)->stack, (uint64_t)dfp_category_of(*wait) << 32 | (*wait)->labels);
        sum->amount += (*wait)->weight;
        sum->other = wait - waits->items;
    }
    dfp_each (sum, &by_stack.sums) {
        const struct dfp_sample *wait = waits->items[sum->other];
        struct dfp_wait_key key = dfp_wait_key_of(s, wait, runnable);
        uint32_t place = dfp_intern(places, &key, sizeof key), target = target_of(s->profile, wait->labels);
        dfp_tally_at(times, place, 0)->amount += sum->amount;
        if (target)
            dfp_tally_at(targets, place, target)->amount += sum->amount;
    }
    dfp_tally_free(&by_stack);
}

dfp_wait_places dfp_rank_wait_places(struct dfp_arena *arena, const struct dfp_rollup *s,
                                     const dfp_sample_list *blocked, const dfp_sample_list *runnable,
                                     int64_t whole_ns, uint32_t limit)
{
    const struct dfp_profile *p = s->profile;
    struct dfp_interner places = {0};
    struct dfp_tally times = {0}, targets = {0};
    dfp_wait_places list = {0};

    tally_places(s, blocked, false, &places, &times, &targets);
    tally_places(s, runnable, true, &places, &times, &targets);
    dfp_tally_rank(&times);
    dfp_tally_rank(&targets);
    for (uint32_t i = 0; i < places.entries.len && i < limit; i++) {
        const struct dfp_sum *sum = &times.sums.items[i];
        struct dfp_wait_key key;
        memcpy(&key, dfp_interned(&places, (uint32_t)sum->a).text, sizeof key);
        struct dfp_wait_place *place = dfp_add(arena, &list, dfp_wait_place_of_key(p, key));
        place->time_ns = sum->amount;
        place->share = dfp_ratio((double)sum->amount, (double)whole_ns);
        dfp_each (target, &targets.sums)
            if (target->a == sum->a && !place->targets++)
                place->target = dfp_text(p, (uint32_t)target->b);
    }
    dfp_tally_free(&targets);
    dfp_tally_free(&times);
    dfp_interner_free(&places);
    return list;
}

/* What a scope only inherited is outside its active time. */
static void drop_inherited_and_idle(dfp_sample_list *waits)
{
    uint32_t kept = 0;

    dfp_each (wait, waits)
        if (!((*wait)->flags & DFP_SAMPLE_INHERITED) && dfp_category_of(*wait) != DFP_BY_IDLE)
            waits->items[kept++] = *wait;
    waits->len = kept;
}

dfp_wait_places dfp_row_wait_places(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t row,
                                    bool own, uint32_t limit)
{
    dfp_sample_list blocked = {0}, runnable = {0};
    dfp_u32_array rows = {0};

    dfp_push(&rows, row);
    for (uint32_t i = 0; s->blocked && i < rows.len; i++) {
        dfp_row_samples(s, s->blocked, rows.items[i], &blocked);
        dfp_row_samples(s, s->runnable, rows.items[i], &runnable);
        dfp_each_member (subrow, &s->subrows, rows.items[i])
            if (!own && *subrow)
                dfp_push(&rows, *subrow);
    }
    drop_inherited_and_idle(&blocked);
    drop_inherited_and_idle(&runnable);
    const struct dfp_waits *waits = own ? &s->rows.items[row].own_waits : &s->rows.items[row].waits;
    dfp_wait_places places = dfp_rank_wait_places(arena, s, &blocked, &runnable, waits->active_ns, limit);
    dfp_array_free(&blocked);
    dfp_array_free(&runnable);
    dfp_array_free(&rows);
    return places;
}

const struct dfp_wait_place *dfp_main_wait(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t row)
{
    const struct dfp_waits *waits = &s->rows.items[row].own_waits;

    int64_t idle_ns = waits->blocked_by[DFP_BY_IDLE];

    if (waits->blocked_ns - idle_ns + waits->runnable_ns <= (waits->active_ns - idle_ns) / 2)
        return NULL;
    return dfp_row_wait_places(arena, s, row, true, 1).items;
}

static dfp_sample_list list_waits(const struct dfp_series *series, bool idle, int64_t *sum_ns)
{
    dfp_sample_list waits = {0};

    for (uint32_t i = 0; series && i < series->samples.len; i++) {
        if ((dfp_category_of(&series->samples.items[i]) == DFP_BY_IDLE) != idle)
            continue;
        dfp_push(&waits, &series->samples.items[i]);
        *sum_ns += series->samples.items[i].weight;
    }
    return waits;
}

dfp_wait_places dfp_weight_wait_places(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t limit)
{
    const struct dfp_profile *p = s->profile;
    bool wall = dfp_weighs(p, DFP_WEIGHT_WALL), idle = dfp_weighs(p, DFP_WEIGHT_IDLE);
    int64_t sum_ns = 0;
    dfp_sample_list blocked =
        list_waits(wall || idle || dfp_weighs(p, DFP_WEIGHT_BLOCKED) ? s->blocked : NULL, idle, &sum_ns);
    dfp_sample_list runnable =
        list_waits(wall || dfp_weighs(p, DFP_WEIGHT_RUNNABLE) ? s->runnable : NULL, false, &sum_ns);
    dfp_wait_places places = dfp_rank_wait_places(arena, s, &blocked, &runnable, sum_ns, limit);

    dfp_array_free(&blocked);
    dfp_array_free(&runnable);
    return places;
}

struct dfp_event_counts dfp_count_events(struct dfp_arena *arena, const struct dfp_profile *p,
                                         int64_t *const *sums, uint32_t index)
{
    struct dfp_event_counts events = {.ipc = NAN};
    int64_t instructions = DFP_NO_AMOUNT, cycles = 0;

    for (uint32_t i = 0; i < p->series.len; i++) {
        if (!sums[i])
            continue;
        const char *name = dfp_text(p, p->series.items[i].name);
        int64_t amount = dfp_amount_if(!(p->series.items[i].flags & DFP_SERIES_MISSING), sums[i][index]);
        dfp_add(arena, &events.counts, (struct dfp_named_amount){name, amount});
        instructions = strcmp(name, "instructions") ? instructions : amount;
        cycles = strcmp(name, "cycles") ? cycles : amount;
    }
    if (instructions != DFP_NO_AMOUNT)
        events.ipc = dfp_ratio((double)instructions, (double)cycles);
    return events;
}
