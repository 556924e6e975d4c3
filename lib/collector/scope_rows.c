/* A scope's row is written when it ends. One that is open at a flush gets a provisional row, since the rows
 * of its samples and children must be able to name it. */
#include "collector/collector.h"

void dfp_scope_include(struct dfp_collector *c, struct dfp_live_scope *scope, dfp_outputs outputs)
{
    for (; scope && outputs & ~scope->outputs; scope = scope->parent) {
        dfp_outputs added = outputs & ~scope->outputs;
        scope->outputs |= added;
        if (!scope->open) /* it may be gone by the next flush */
            dfp_emit_scope(c, scope, added);
    }
}

void dfp_emit_scope(struct dfp_collector *c, struct dfp_live_scope *scope, dfp_outputs outputs)
{
    uint64_t end_ns = scope->open ? scope->start_ns : scope->end_ns, duration_ns = end_ns - scope->start_ns;
    struct dfp_job *job = dfp_emit(c, DFP_JOB_SCOPE, outputs, sizeof(struct dfp_scope_job));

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
    scope->stated |= outputs;
    dfp_file_under(c, scope, job);
}

void dfp_emit_visit(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_live_stay *stay,
                    uint64_t end_ns)
{
    struct dfp_visit_job visit = {stay->scope->serial, {stay->since_ns, end_ns, .thread = thread->id}};

    thread->outputs |= stay->scope->outputs;
    if (stay->scope != c->run)
        dfp_file_under(c, stay->scope, dfp_emit_value(c, DFP_JOB_VISIT, stay->scope->outputs, visit));
}

void dfp_scopes_state(struct dfp_collector *c, dfp_outputs outputs)
{
    dfp_each (kept, &c->scopes) {
        struct dfp_live_scope *scope = *kept;
        if (!scope->references)
            continue;
        dfp_outputs lacking =
            scope->outputs & outputs & ~scope->stated & ~(scope->operation->holding ? c->first : 0);
        if (lacking)
            dfp_emit_scope(c, scope, lacking);
    }
}
