#include "collector/scopes/attribution.h"

#include "collector/scopes/stretch.h"

bool dfp_scope_is_under(const struct dfp_live_scope *scope, const struct dfp_live_scope *ancestor)
{
    while (scope->depth > ancestor->depth)
        scope = scope->parent;
    return scope == ancestor;
}

struct dfp_attribution dfp_attribute(const struct dfp_live_thread *thread)
{
    const struct dfp_live_process *process = thread->process;
    const struct dfp_attribution ambiguous = {NULL, DFP_SAMPLE_AMBIGUOUS};

    /* A scope that the thread began or entered wins over all else. */
    if (thread->current)
        return (struct dfp_attribution){thread->current, 0};
    if (thread->stretch && (!thread->stretch->seen || thread->stretch->inside))
        return thread->stretch->seen ? (struct dfp_attribution){thread->stretch->inside, 0} : ambiguous;

    /* Otherwise the candidates are the process's claims, and the scope where the thread was made. A thread
     * that has had scopes of its own is a pool's, and no longer works for its maker. */
    bool inherits = thread->origin && thread->origin->open && (!thread->had_scope || thread->forked);
    struct dfp_live_scope *origin = inherits ? thread->origin : NULL, *deepest = origin;
    if (process->open_operations > 1 && (origin || process->claims.len))
        return ambiguous;
    dfp_each (claim, &process->claims)
        deepest = !deepest || (*claim)->depth > deepest->depth ? *claim : deepest;
    if (!deepest)
        return (struct dfp_attribution){0};

    /* The deepest wins only if no other operation is open in the process, and all the others are its
     * ancestors. After a fork its operation is the parent process's, and so is not among this one's. */
    if (process->open_operations > (deepest->operation->process == process) ||
        (origin && !dfp_scope_is_under(deepest, origin)))
        return ambiguous;
    dfp_each (claim, &process->claims)
        if (!dfp_scope_is_under(deepest, *claim))
            return ambiguous;
    return (struct dfp_attribution){deepest, DFP_SAMPLE_INHERITED};
}
