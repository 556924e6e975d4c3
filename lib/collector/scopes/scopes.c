#include "collector/scopes/scopes.h"

/* ---- Rows ---- */

/* Readers derive nothing for a summary, so one that is open is out of date as soon as it is written. */
static void emit_summary(struct dfp_scopes *s, struct dfp_live_scope *scope, dfp_outputs outputs)
{
    uint64_t end_ns = scope->open ? DFP_MAX(s->capture->now_ns, scope->start_ns) : scope->end_ns;
    uint64_t duration_ns = scope->handle ? end_ns - scope->start_ns : scope->summed_ns,
             covered_ns = scope->covered_ns;

    if (scope->open && scope->open_children)
        covered_ns += end_ns - DFP_MIN(scope->covered_since_ns, end_ns);
    struct dfp_summary_job summary = {scope->serial,
                                      scope->parent ? scope->parent->serial : 0,
                                      {.start_ns = scope->start_ns,
                                       .end_ns = end_ns,
                                       .self_active_ns = scope->self_active_ns,
                                       .calls = scope->handle ? 1 : scope->summed_calls,
                                       .duration_ns = duration_ns,
                                       .own_ns = duration_ns - DFP_MIN(covered_ns, duration_ns),
                                       .thread = scope->thread,
                                       .name = scope->name,
                                       .result = scope->result,
                                       .site = scope->site,
                                       .flags = scope->flags | (scope->open ? DFP_SCOPE_OPEN : 0)}};
    scope->written |= scope->open ? 0 : outputs;
    dfp_file_under(s, scope, dfp_emit_value(s->emitter, DFP_JOB_SUMMARY, outputs, summary));
}

static void emit_scope(struct dfp_scopes *s, struct dfp_live_scope *scope, dfp_outputs outputs)
{
    if (scope->flags & DFP_SCOPE_SUMMARY) {
        emit_summary(s, scope, outputs);
        return;
    }
    uint64_t end_ns = scope->open ? scope->start_ns : scope->end_ns, duration_ns = end_ns - scope->start_ns;
    struct dfp_job *job = dfp_emit(s->emitter, DFP_JOB_SCOPE, outputs, sizeof(struct dfp_scope_job));

    *(struct dfp_scope_job *)job->payload =
        (struct dfp_scope_job){.serial = scope->serial,
                               .parent = scope->parent ? scope->parent->serial : 0,
                               .start_ns = scope->start_ns,
                               .end_ns = end_ns,
                               .self_active_ns = scope->self_active_ns,
                               .own_ns = duration_ns - DFP_MIN(scope->covered_ns, duration_ns),
                               .thread = scope->thread,
                               .name = scope->name,
                               .result = scope->result,
                               .site = scope->site,
                               .flags = scope->flags | (scope->open ? DFP_SCOPE_OPEN : 0)};
    scope->written |= outputs;
    dfp_file_under(s, scope, job);
}

void dfp_scope_include(struct dfp_scopes *s, struct dfp_live_scope *scope, dfp_outputs outputs)
{
    for (; scope && outputs & ~scope->outputs; scope = scope->parent) {
        dfp_outputs added = outputs & ~scope->outputs;
        scope->outputs |= added;
        if (!scope->open) /* it may be gone by the next flush */
            emit_scope(s, scope, added);
    }
}

/* ---- Begin and end ---- */

struct dfp_live_scope *dfp_scope_begin(struct dfp_scopes *s, struct dfp_live_thread *thread,
                                       struct dfp_live_scope *parent, uint64_t handle)
{
    struct dfp_live_scope *scope = s->unused.len ? s->unused.items[--s->unused.len] : NULL;

    if (!scope)
        dfp_push(&s->all, scope = dfp_alloc(1, sizeof *scope));
    scope->handle = handle;
    scope->serial = ++s->last_serial;
    scope->start_ns = thread->clock_ns;
    scope->self_active_ns = scope->covered_ns = scope->written = 0;
    scope->parent = parent;
    scope->operation = parent ? parent->operation : scope;
    scope->depth = parent ? parent->depth + 1 : 0;
    scope->thread = thread->id;
    scope->result = scope->site = scope->flags = scope->open_children = 0;
    scope->references = 1;
    scope->open = true;
    scope->outputs = thread->process->outputs;
    scope->holding = !parent && s->summaries && scope->outputs & s->capture->first;
    /* An operation that is begun inside a profiled one goes in its files too. */
    if (parent || thread->current)
        scope->outputs |= (parent ? parent : thread->current)->outputs & s->capture->of_operations;
    if (parent) {
        parent->references++;
        if (!parent->open_children++)
            parent->covered_since_ns = DFP_MAX(scope->start_ns, parent->start_ns);
        if (scope->outputs & ~parent->outputs)
            dfp_scope_include(s, parent, scope->outputs);
    }
    s->capture->figures.scopes++;
    return scope;
}

void dfp_scope_start_at(struct dfp_live_scope *scope, uint64_t start_ns)
{
    scope->start_ns = start_ns;
    if (scope->parent && scope->parent->open_children == 1)
        scope->parent->covered_since_ns = DFP_MAX(start_ns, scope->parent->start_ns);
}

struct dfp_live_scope *dfp_scope_summary(struct dfp_scopes *s, struct dfp_live_thread *thread,
                                         struct dfp_live_scope *parent, const struct dfp_scope *row)
{
    struct dfp_live_scope *scope = dfp_scope_begin(s, thread, parent, 0);

    if (parent && --parent->open_children == 0 && parent->open)
        parent->covered_ns += row->duration_ns;
    s->capture->figures.scopes += row->calls - 1;
    scope->open = false;
    scope->start_ns = row->start_ns;
    scope->end_ns = row->end_ns;
    scope->summed_calls = row->calls;
    scope->summed_ns = row->duration_ns;
    scope->self_active_ns = DFP_MIN(row->own_ns, row->duration_ns);
    scope->covered_ns = row->duration_ns - scope->self_active_ns;
    scope->name = row->name;
    scope->result = row->result;
    scope->site = row->site;
    scope->flags = row->flags | DFP_SCOPE_SUMMARY;
    emit_scope(s, scope, scope->outputs);
    return scope;
}

void dfp_scope_release(struct dfp_scopes *s, struct dfp_live_scope *scope)
{
    for (; scope && --scope->references == 0; scope = scope->parent) {
        if (scope->holding)
            dfp_judge_held(s->summaries, scope);
        dfp_push(&s->unused, scope);
    }
}

static void cover_until(struct dfp_live_scope *scope, uint64_t time_ns)
{
    scope->covered_ns += DFP_MAX(time_ns, scope->covered_since_ns) - scope->covered_since_ns;
}

void dfp_scope_end(struct dfp_scopes *s, struct dfp_live_scope *scope, uint64_t time_ns)
{
    scope->open = false;
    scope->end_ns = DFP_MAX(time_ns, scope->start_ns);
    if (scope->open_children)
        cover_until(scope, scope->end_ns);
    if (scope->parent && --scope->parent->open_children == 0 && scope->parent->open)
        cover_until(scope->parent, scope->end_ns);
    emit_scope(s, scope, scope->outputs);
    if (scope->flags & DFP_SCOPE_SUMMARY) {
        uint64_t ns = scope->end_ns - scope->start_ns;
        struct dfp_bucket_job bucket = {scope->serial, {ns, ns, .count = 1}};
        dfp_file_under(s, scope, dfp_emit_value(s->emitter, DFP_JOB_BUCKET, scope->outputs, bucket));
    }
    dfp_scope_release(s, scope);
}

void dfp_scopes_doubt(struct dfp_scopes *s)
{
    dfp_each (scope, &s->all)
        if ((*scope)->open)
            (*scope)->flags |= DFP_SCOPE_LOST_EVENTS;
}

/* ---- Files ---- */

static void release_slow_operations(struct dfp_scopes *s, bool all)
{
    dfp_each (scope, &s->all)
        if ((*scope)->holding && (all || ((*scope)->open && s->capture->now_ns - (*scope)->start_ns >=
                                                                s->capture->settings.keep_slower_than_ns)))
            dfp_release_held(s->summaries, *scope);
}

void dfp_scopes_flush(struct dfp_scopes *s, dfp_outputs outputs, enum dfp_flush kind)
{
    if (s->summaries && outputs & s->capture->first) {
        release_slow_operations(s, kind == DFP_FLUSH_LAST);
        dfp_summaries_flush(s->summaries);
    }
    dfp_each (kept, &s->all) {
        struct dfp_live_scope *scope = *kept;
        if (!scope->references)
            continue;
        dfp_outputs lacking =
            scope->outputs & outputs & ~scope->written & ~(scope->operation->holding ? s->capture->first : 0);
        if (lacking)
            emit_scope(s, scope, lacking);
    }
}

void dfp_scopes_start_piece(struct dfp_scopes *s, dfp_outputs outputs)
{
    dfp_each (scope, &s->all)
        (*scope)->written &= ~outputs;
    /* A scope that has ended is in a piece only if something there refers to it. */
    dfp_each (scope, &s->all)
        if ((*scope)->references && !(*scope)->open && !(*scope)->operation->holding)
            (*scope)->outputs &= ~outputs;
    dfp_each (scope, &s->all)
        if ((*scope)->open)
            dfp_scope_include(s, (*scope)->parent, (*scope)->outputs);
}

void dfp_scopes_forget(struct dfp_scopes *s, dfp_outputs outputs)
{
    dfp_each (scope, &s->all) {
        (*scope)->outputs &= ~outputs;
        (*scope)->written &= ~outputs;
    }
}

void dfp_scopes_list_threads(const struct dfp_scopes *s, dfp_u32_array *ids)
{
    dfp_each (scope, &s->all) {
        if ((*scope)->references)
            dfp_push(ids, (*scope)->thread);
        dfp_each_job (job, &(*scope)->held)
            dfp_push(ids, dfp_job_thread(job));
    }
}

void dfp_scopes_deinit(struct dfp_scopes *s)
{
    dfp_each (scope, &s->all) {
        dfp_array_free(&(*scope)->visitors);
        dfp_buffer_free(&(*scope)->held);
        free(*scope);
    }
    dfp_array_free(&s->all);
    dfp_array_free(&s->unused);
    dfp_summaries_close(s->summaries);
}
