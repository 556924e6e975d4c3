#include "collector/follow/sums.h"

#include "collector/scopes/stretch.h"

/* ---- Gathering. A record that refers to none before it is left out. ---- */

static uint32_t number_of(const struct dfp_stretch *s, enum dfp_sum_record record, uint32_t place)
{
    return dfp_map_get(&s->numbers, record, place);
}

static struct dfp_summed_path *path_at(const struct dfp_stretch *s, uint32_t place)
{
    uint32_t number = number_of(s, DFP_SUM_PATH, place);
    return number ? &s->paths.items[number - 1] : NULL;
}

static struct dfp_slot_name text_at(const struct dfp_stretch *s, uint32_t place)
{
    uint32_t number = number_of(s, DFP_SUM_TEXT, place);
    return number ? s->texts.items[number - 1] : (struct dfp_slot_name){0};
}

static void gather_text(struct dfp_markers *m, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    struct dfp_slot_name text =
        event->sums.site ? dfp_learn_name(m, thread, event->sums.text, event->sums.site)
                         : (struct dfp_slot_name){.text = dfp_emit_name(m->emitter, event->sums.text)};
    uint32_t number = dfp_push(&thread->stretch->texts, text) + 1;

    *dfp_map_slot(&thread->stretch->numbers, DFP_SUM_TEXT, event->sums.place) = number;
}

static void gather_path(struct dfp_stretch *s, uint32_t place, uint64_t key)
{
    struct dfp_summed_path path = {.parent = number_of(s, DFP_SUM_PATH, dfp_sum_key_part(key, 0)),
                                   .name = text_at(s, dfp_sum_key_part(key, 1)),
                                   .is_operation = dfp_sum_key_part(key, 2)};

    if (path.parent || !dfp_sum_key_part(key, 0))
        *dfp_map_slot(&s->numbers, DFP_SUM_PATH, place) = dfp_push(&s->paths, path) + 1;
}

/* No sum is believed beyond what the stretch has time for, so none can overflow. */
static void gather_cell(struct dfp_stretch *s, struct dfp_sum_cell cell)
{
    uint32_t path = number_of(s, DFP_SUM_PATH, dfp_sum_key_part(cell.key, 0)),
             outcome = dfp_sum_key_part(cell.key, 1);
    uint64_t most = s->end_ns - s->start_ns + DFP_MS;

    if (!path || !cell.count || cell.count > most)
        return;
    uint32_t *number = dfp_map_slot(&s->numbers, DFP_SUM_CELL, (uint64_t)path << 32 | outcome);
    if (!*number) {
        *number = dfp_push(&s->calls, (struct dfp_summed_calls){.path = path, .outcome = outcome}) + 1;
        s->paths.items[path - 1].outcomes++;
        s->paths.items[path - 1].calls = *number;
    }
    struct dfp_summed_calls *calls = &s->calls.items[*number - 1];
    calls->count += cell.count;
    calls->total += cell.total;
    calls->own += cell.own;
    cell.key = *number;
    dfp_push(&s->cells, cell);
}

/* ---- Writing ---- */

struct writing {
    struct dfp_markers *m;
    struct dfp_live_thread *thread;
    struct dfp_stretch *s;
    struct dfp_live_scope *outer; /* the parent of its outermost phases */
    uint32_t flags;               /* for all of its scopes */
};

static uint64_t ns_of(const struct writing *w, uint64_t ticks)
{
    double ns = (double)ticks * w->m->consumers->ticks.ns_per_tick + 0.5;
    return (uint64_t)DFP_MIN(ns, (double)(w->s->end_ns - w->s->start_ns));
}

static uint32_t flags_of(const struct writing *w, uint32_t outcome)
{
    return w->flags | (outcome & DFP_OUTCOME_LOST_MARKER ? DFP_SCOPE_LOST_EVENTS : 0);
}

static struct dfp_live_scope *write_summary(struct writing *w, const struct dfp_summed_path *path,
                                            const struct dfp_summed_calls *calls)
{
    struct dfp_stretch *s = w->s;
    struct dfp_live_scope *parent = path->parent         ? s->paths.items[path->parent - 1].scope
                                    : path->is_operation ? NULL
                                                         : w->outer;
    uint64_t *stats = w->m->capture->figures.stats;

    if (parent ? parent->depth >= DFP_NESTING_LIMIT : path->parent != 0) {
        stats[DFP_STAT_DROPPED_SCOPES] += calls->count;
        return NULL;
    }
    struct dfp_live_scope *scope =
        dfp_scope_summary(w->m->scopes, w->thread, parent,
                          &(struct dfp_scope){.start_ns = s->start_ns,
                                              .end_ns = s->end_ns,
                                              .calls = calls->count,
                                              .duration_ns = ns_of(w, calls->total),
                                              .own_ns = ns_of(w, calls->own),
                                              .name = path->name.text,
                                              .site = path->name.site,
                                              .result = text_at(s, calls->outcome / 2).text,
                                              .flags = flags_of(w, calls->outcome)});
    stats[DFP_STAT_SUMMED_SCOPES] += calls->count;
    s->has_operations |= !parent;
    w->thread->outputs |= scope->outputs;
    dfp_push(&s->kept, scope);
    return scope;
}

/* Which of a path's calls a child or a sample was in is not known. So where they had several outcomes, those
 * go to a summary of no calls. */
static void write_summaries(struct writing *w)
{
    struct dfp_stretch *s = w->s;

    dfp_each (path, &s->paths)
        path->scope = write_summary(
            w, path, path->outcomes == 1 ? &s->calls.items[path->calls - 1] : &(struct dfp_summed_calls){0});
    dfp_each (calls, &s->calls) {
        const struct dfp_summed_path *path = &s->paths.items[calls->path - 1];
        calls->scope = path->outcomes == 1 ? path->scope : write_summary(w, path, calls);
    }
    dfp_each (cell, &s->cells) {
        struct dfp_live_scope *scope = s->calls.items[cell->key - 1].scope;
        uint64_t max_ns = ns_of(w, cell->max);
        if (!scope)
            continue;
        struct dfp_bucket_job bucket = {scope->serial,
                                        {DFP_MIN(ns_of(w, cell->min), max_ns), max_ns, .count = cell->count}};
        dfp_file_under(w->m->scopes, scope,
                       dfp_emit_value(w->m->emitter, DFP_JOB_BUCKET, scope->outputs, bucket));
    }
}

static void write_counters(struct writing *w)
{
    dfp_each (cell, &w->s->counters) {
        const struct dfp_summed_path *path = path_at(w->s, dfp_sum_key_part(cell->key, 0));
        struct dfp_live_scope *scope = path ? path->scope : dfp_find_scope(w->m, cell->scope);
        if (!scope) {
            w->m->capture->figures.stats[DFP_STAT_INVALID_MARKERS]++;
            continue;
        }
        struct dfp_counter_job counter = {
            scope->serial,
            {.amount = cell->amount, .name = text_at(w->s, dfp_sum_key_part(cell->key, 1)).text}};
        dfp_file_under(w->m->scopes, scope,
                       dfp_emit_value(w->m->emitter, DFP_JOB_COUNTER, scope->outputs, counter));
    }
}

/* Begins the scopes that are open at the stretch's end. One that has left children or counters in the sums is
 * not whole, and becomes a summary of one call. */
static void begin_open_scopes(struct writing *w)
{
    struct dfp_stretch *s = w->s;
    uint64_t since_ns = s->start_ns;

    for (uint32_t depth = 0; depth <= s->last.depth; depth++) {
        const struct dfp_sum_frame *frame = &s->frames[depth];
        const struct dfp_summed_path *path =
            depth < s->last.depth ? path_at(s, frame[1].path) : NULL; /* of the next */
        uint64_t until_ns = path ? DFP_MAX(s->end_ns - ns_of(w, s->last.ticks - frame[1].start), since_ns)
                                 : s->end_ns,
                 covered_ns = DFP_MIN(ns_of(w, frame->covered), until_ns - since_ns);
        struct dfp_live_scope *scope = s->open[depth];

        if (scope) {
            scope->self_active_ns += until_ns - since_ns - covered_ns;
            scope->covered_ns += depth ? covered_ns : 0;
            scope->flags |= w->flags;
            scope->written = 0;
            scope->references++;
            dfp_push(&s->kept, scope);
        }
        if (!path ||
            !(scope = dfp_push_scope(w->m, w->thread,
                                     depth                ? scope
                                     : path->is_operation ? NULL
                                                          : w->outer,
                                     frame[1].scope | (frame[1].scope ? 0 : DFP_HANDLE_DEAD), &path->name)))
            return;
        dfp_scope_start_at(scope, since_ns = until_ns);
        scope->result = text_at(s, frame[1].outcome / 2).text;
        scope->flags = flags_of(w, frame[1].outcome);
        if (frame[1].covered || frame[1].has_counter) {
            scope->flags |= DFP_SCOPE_SUMMARY;
            w->m->capture->figures.stats[DFP_STAT_SUMMED_SCOPES]++;
        }
        s->open[depth + 1] = scope;
    }
}

static void write_stretch(struct dfp_markers *m, struct dfp_live_thread *thread)
{
    struct dfp_stretch *s = thread->stretch;
    struct writing w = {m, thread, s, dfp_phase_parent(thread),
                        thread->waiter && s->has_untold_intervals ? DFP_SCOPE_PARTIAL : 0};

    s->open[0] = thread->current;
    write_summaries(&w);
    write_counters(&w);
    begin_open_scopes(&w);
    thread->process->open_operations += s->has_operations;
    thread->current = NULL;
    thread->had_scope = true;
}

/* ---- Following ---- */

static void open_stretch(struct dfp_markers *m, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    struct dfp_stretch *s = thread->stretch = dfp_alloc(1, sizeof *s);

    s->last = *event->sums.last;
    s->has_untold_intervals = event->sums.header->has_untold_intervals;
    memcpy(s->frames, event->sums.header->frames, sizeof s->frames);
    s->frames[s->last.depth].covered = s->last.covered;
    s->start_ns = thread->clock_ns;
    s->end_ns = DFP_MAX(dfp_capture_ns(m->capture, event->sums.end_ns), s->start_ns);
}

static void enter_interval(struct dfp_stretch *s, const struct dfp_event *event)
{
    const struct dfp_summed_path *path = path_at(s, dfp_sum_key_part(event->sums.cell.key, 0));
    uint32_t depth = dfp_sum_key_part(event->sums.cell.key, 1);
    bool stays_open = depth <= s->last.depth && s->open[depth] &&
                      (int64_t)((event->sums.ticks - s->frames[depth].start) << DFP_TICKS_SHIFT) >= 0;

    s->inside = !depth || stays_open ? s->open[depth] : path ? path->scope : NULL;
    s->seen = s->inside || !depth;
}

void dfp_take_sums(struct dfp_markers *m, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    struct dfp_stretch *s = thread->stretch;
    enum dfp_sum_step step = event->sums.step;
    enum dfp_sum_record record = event->sums.record;

    if (step != DFP_SUMS_ENTRY)
        dfp_thread_settle(m->waits, thread, dfp_capture_ns(m->capture, event->time_ns));
    if (step == DFP_SUMS_START || step == DFP_SUMS_END)
        dfp_end_stretch(m, thread);
    if (step == DFP_SUMS_START)
        open_stretch(m, thread, event);
    else if (!s || step == DFP_SUMS_END)
        return;
    else if (step == DFP_SUMS_COMPLETE)
        write_stretch(m, thread);
    else if (record == DFP_SUM_TEXT)
        gather_text(m, thread, event);
    else if (record == DFP_SUM_PATH)
        gather_path(s, event->sums.place, event->sums.cell.key);
    else if (record == DFP_SUM_CELL)
        gather_cell(s, event->sums.cell);
    else if (record == DFP_SUM_COUNTER && event->sums.cell.count)
        dfp_push(&s->counters, event->sums.cell);
    else if (record == DFP_SUM_INSIDE)
        enter_interval(s, event);
    else if (record == DFP_SUM_UNSEEN)
        s->seen = false;
}
