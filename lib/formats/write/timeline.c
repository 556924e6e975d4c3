#include "formats/write/timeline.h"

#include "base/memory.h"
#include "base/text.h"

enum { FIRST_MADE_UP_ID = 1000000000 };

/* ---- Bars ---- */

static void add_scopes(struct dfp_timeline *t, const struct dfp_export_options *options)
{
    const struct dfp_profile *p = t->profile;
    int64_t left_out = 0;

    for (uint32_t i = 1; i < p->scopes.len; i++) {
        const struct dfp_scope *scope = &p->scopes.items[i];
        if (scope->flags & (DFP_SCOPE_SUMMARY | DFP_SCOPE_UNTIMED))
            left_out += (int64_t)scope->calls;
        else
            dfp_push(&t->bars, (struct dfp_bar){scope->start_ns, scope->end_ns, scope->thread, i, t->bars.len,
                                                .aside = scope->flags & DFP_SCOPE_DETACHED});
    }
    dfp_each (visit, &p->visits)
        dfp_push(&t->bars, (struct dfp_bar){visit->start_ns, visit->end_ns, visit->thread, visit->scope,
                                            t->bars.len, .kind = DFP_BAR_VISIT});
    if (left_out)
        dfp_export_note(options, "scopes that have no start and end of their own are left out: %s",
                        dfp_count_text(left_out).text);
}

static const struct dfp_series *waits_of(const struct dfp_profile *p, enum dfp_bar_kind kind)
{
    return dfp_series_of(p, kind == DFP_BAR_BLOCKED ? DFP_WEIGHT_BLOCKED : DFP_WEIGHT_RUNNABLE);
}

static void add_waits(struct dfp_timeline *t, enum dfp_bar_kind kind)
{
    const struct dfp_series *series = waits_of(t->profile, kind);

    for (uint32_t i = 0; series && i < series->samples.len; i++) {
        const struct dfp_sample *wait = &series->samples.items[i];
        dfp_push(&t->bars, (struct dfp_bar){wait->time_ns, wait->time_ns + (uint64_t)wait->weight,
                                            wait->thread, wait->scope, i, .kind = kind});
    }
}

static uint64_t track_of(const struct dfp_bar *bar)
{
    return (uint64_t)bar->thread << 1 | dfp_bar_is_wait(bar);
}

static int by_nesting(const void *a, const void *b)
{
    const struct dfp_bar *x = a, *y = b;
    return track_of(x) != track_of(y)   ? DFP_ORDER(track_of(x), track_of(y))
           : x->start_ns != y->start_ns ? DFP_ORDER(x->start_ns, y->start_ns)
           : x->end_ns != y->end_ns     ? DFP_ORDER(y->end_ns, x->end_ns)
           : x->order != y->order       ? DFP_ORDER(x->order, y->order)
                                        : DFP_ORDER(x->kind, y->kind);
}

static void nest(struct dfp_timeline *t)
{
    DFP_ARRAY(const struct dfp_bar *) open = {0};

    dfp_sort(&t->bars, by_nesting);
    dfp_each (bar, &t->bars) {
        while (open.len &&
               (track_of(*dfp_last(&open)) != track_of(bar) || (*dfp_last(&open))->end_ns <= bar->start_ns))
            open.len--;
        const struct dfp_bar *holder = open.len ? *dfp_last(&open) : NULL;
        bar->aside = bar->aside || (holder && holder->end_ns < bar->end_ns);
        bar->adopted = bar->aside || !holder || holder->scope != t->profile->scopes.items[bar->scope].parent;
        if (!bar->aside)
            bar->depth = dfp_push(&open, bar);
    }
    dfp_array_free(&open);
}

/* ---- Threads ---- */

static uint32_t unique_id(struct dfp_map *taken, uint64_t id, uint32_t row)
{
    return id && id < FIRST_MADE_UP_ID && !(*dfp_map_slot(taken, id, 0))++ ? (uint32_t)id
                                                                           : FIRST_MADE_UP_ID + row;
}

/* From the last row back, so that after an exec the new program keeps the real ids. */
static void number_threads(struct dfp_timeline *t)
{
    const struct dfp_profile *p = t->profile;
    struct dfp_map pids = {0}, tids = {0};

    t->pids = dfp_alloc(p->processes.len, sizeof *t->pids);
    t->tids = dfp_alloc(p->threads.len, sizeof *t->tids);
    dfp_each (bar, &t->bars)
        t->tids[bar->thread] = 1;
    dfp_each (sample, &t->series->samples)
        t->tids[sample->thread] = 1;
    for (uint32_t i = p->threads.len; i-- > 0;) {
        uint32_t process = p->threads.items[i].process;
        if (t->tids[i])
            t->tids[i] = unique_id(&tids, p->threads.items[i].tid, i);
        if (t->tids[i] && !t->pids[process])
            t->pids[process] = unique_id(&pids, p->processes.items[process].pid, process);
    }
    dfp_map_free(&pids);
    dfp_map_free(&tids);
}

void dfp_timeline_init(struct dfp_timeline *t, const struct dfp_profile *profile,
                       const struct dfp_export_options *options, bool with_waits)
{
    static const struct dfp_series no_samples = {.flags = DFP_SERIES_TIMED};

    *t = (struct dfp_timeline){.profile = profile};
    t->series = profile->series.len ? &profile->series.items[profile->default_series] : &no_samples;
    t->timed = t->series->flags & DFP_SERIES_TIMED || profile->capture.sampler != DFP_SAMPLER_IMPORTED;
    add_scopes(t, options);
    if (with_waits) {
        add_waits(t, DFP_BAR_BLOCKED);
        add_waits(t, DFP_BAR_RUNNABLE);
    }
    nest(t);
    number_threads(t);
    t->first_tag = dfp_first_rows(profile, &profile->tags);
    t->first_counter = dfp_first_rows(profile, &profile->counters);
}

void dfp_timeline_deinit(struct dfp_timeline *t)
{
    dfp_array_free(&t->bars);
    free(t->pids);
    free(t->tids);
    free(t->first_tag);
    free(t->first_counter);
}

/* ---- What a bar says ---- */

char *dfp_bar_name(const struct dfp_timeline *t, const struct dfp_bar *bar)
{
    if (dfp_bar_is_wait(bar))
        return dfp_format("%s", dfp_text(t->profile, waits_of(t->profile, bar->kind)->name));
    return dfp_format("%s%s", dfp_text(t->profile, t->profile->scopes.items[bar->scope].name),
                      bar->kind == DFP_BAR_VISIT ? " (entered)" : "");
}

const char *dfp_bar_category(const struct dfp_timeline *t, const struct dfp_bar *bar)
{
    return dfp_bar_is_wait(bar)                          ? "wait"
           : bar->kind == DFP_BAR_VISIT                  ? "visit"
           : t->profile->scopes.items[bar->scope].parent ? "phase"
                                                         : "operation";
}

/* A key that is taken gets underscores after it. */
static void add_detail(json_t *details, const char *key, json_t *value)
{
    struct dfp_buffer free_key = {0};

    dfp_buffer_printf(&free_key, "%s", key);
    while (json_object_get(details, dfp_buffer_text(&free_key)))
        dfp_buffer_append(&free_key, "_", 1);
    json_object_set_new(details, dfp_buffer_text(&free_key), value);
    dfp_buffer_free(&free_key);
}

static void add_wait_details(json_t *details, const struct dfp_profile *p, const struct dfp_sample *wait)
{
    if (wait->stack)
        add_detail(details, "function", json_string(dfp_text(p, dfp_stack_function(p, wait->stack)->name)));
    for (uint32_t i = wait->labels; i; i = p->labels.items[i].parent) {
        const struct dfp_label *label = &p->labels.items[i];
        add_detail(details, dfp_text(p, label->key),
                   label->text ? json_string(dfp_text(p, label->text)) : json_integer(label->number));
    }
}

static void add_scope_details(json_t *details, const struct dfp_timeline *t, const struct dfp_bar *bar)
{
    const struct dfp_profile *p = t->profile;
    const struct dfp_scope *scope = &p->scopes.items[bar->scope];

    if (scope->result)
        add_detail(details, "result", json_string(dfp_text(p, scope->result)));
    if (scope->flags & DFP_SCOPE_UNCLOSED)
        add_detail(details, "unclosed", json_string("yes"));
    if (bar->adopted && scope->parent)
        add_detail(details, "parent", json_string(dfp_text(p, p->scopes.items[scope->parent].name)));
    for (uint32_t i = t->first_tag[bar->scope]; i < t->first_tag[bar->scope + 1]; i++)
        add_detail(details, dfp_text(p, p->tags.items[i].key),
                   json_string(dfp_text(p, p->tags.items[i].value)));
    for (uint32_t i = t->first_counter[bar->scope]; i < t->first_counter[bar->scope + 1]; i++)
        add_detail(details, dfp_text(p, p->counters.items[i].name),
                   json_integer(p->counters.items[i].amount));
}

json_t *dfp_bar_details(const struct dfp_timeline *t, const struct dfp_bar *bar)
{
    json_t *details = json_object();

    if (bar->kind == DFP_BAR_SCOPE)
        add_scope_details(details, t, bar);
    else if (dfp_bar_is_wait(bar))
        add_wait_details(details, t->profile, &waits_of(t->profile, bar->kind)->samples.items[bar->order]);
    return details;
}
