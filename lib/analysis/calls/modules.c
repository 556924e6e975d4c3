#include "analysis/calls/modules.h"

#include "analysis/calls/runtimes.h"
#include "base/memory.h"

#include <string.h>

static const char *remedy_for(const struct dfp_profile *p, const struct dfp_module *module, bool unresolved)
{
    const char *path = dfp_text(p, module->path);

    if (module->symbols == DFP_SYMBOLS_MISMATCH)
        return "Give the build that ran: 'dfprof symbolize FILE --binary PATH'.";
    if (!strcmp(path, "[anonymous code]"))
        return dfp_generated_code_of(p).runtime.naming_remedy;
    if (module->symbols == DFP_SYMBOLS_MISSING &&
        (*path != '/' || strstr(path, "//anon") || strstr(path, "/memfd:")))
        return unresolved ? "This code is in no file. Have its JIT write /tmp/perf-PID.map." : NULL;
    if (module->symbols == DFP_SYMBOLS_DEBUG && strstr(dfp_text(p, module->note), ".dwp holds it"))
        return "Put its .dwo files or its .dwp package beside it, or in a --symbol-dir, and record again.";
    if (module->symbols == DFP_SYMBOLS_MISSING || (module->symbols == DFP_SYMBOLS_UNKNOWN && unresolved))
        return "Give a copy of the file: 'dfprof symbolize FILE --binary PATH'.";
    if (!unresolved || *path != '/')
        return NULL;
    if (module->symbols == DFP_SYMBOLS_EXPORTED)
        return "It is stripped. Install its debug package (-dbgsym or -dbg) or keep the unstripped build, "
               "then run "
               "'dfprof symbolize FILE'.";
    return "Some of its code has no symbol, such as hand-written assembly without .type and .size.";
}

static struct dfp_module_row row_of(const struct dfp_profile *p, const struct dfp_rank *rank,
                                    int64_t unresolved, int64_t whole)
{
    static const char *const statuses[] = {"unknown", "debug", "table", "exported", "missing", "mismatch"};
    const struct dfp_module *module = &p->modules.items[rank->key];

    return (struct dfp_module_row){.module = rank->key,
                                   .weight = dfp_weight_of_rank(rank, whole),
                                   .unresolved = unresolved,
                                   .unresolved_share = dfp_ratio((double)unresolved, (double)whole),
                                   .symbols =
                                       statuses[module->symbols < DFP_COUNT(statuses) ? module->symbols : 0],
                                   .remedy = remedy_for(p, module, unresolved != 0)};
}

/* A sample is unresolved in the module of its deepest user frame. */
static int64_t *unresolved_weights(const struct dfp_profile *p, const int64_t *weights)
{
    int64_t *unresolved = dfp_alloc(p->modules.len, sizeof *unresolved);
    uint32_t *deepest = dfp_alloc(p->stacks.len, sizeof *deepest);

    for (uint32_t i = 1; i < p->stacks.len; i++) {
        bool user = !(dfp_stack_function(p, i)->flags & (DFP_FUNCTION_KERNEL | DFP_FUNCTION_SYNTHETIC));
        deepest[i] = user ? dfp_leaf_function(p, i) : deepest[p->stacks.items[i].parent];
        const struct dfp_function *function = &p->functions.items[deepest[i]];
        unresolved[function->module] += function->flags & DFP_FUNCTION_UNRESOLVED ? weights[i] : 0;
    }
    free(deepest);
    return unresolved;
}

const struct dfp_modules *dfp_modules_of(struct dfp_arena *arena, const struct dfp_profile *p, uint64_t limit)
{
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p)),
            *unresolved = unresolved_weights(p, weights);
    int64_t whole = dfp_whole_weight(p);
    uint32_t *keys = dfp_alloc(p->stacks.len, sizeof *keys);
    struct dfp_modules *modules = dfp_arena_alloc(arena, 1, sizeof *modules);

    for (uint32_t i = 1; i < p->stacks.len; i++)
        keys[i] = dfp_stack_function(p, i)->module;
    dfp_ranking ranking = dfp_rank_weight(p, keys, p->modules.len);
    dfp_each (rank, &ranking)
        if (rank->key && ((uint64_t)modules->count++ < limit || !limit))
            dfp_add(arena, &modules->rows, row_of(p, rank, unresolved[rank->key], whole));
    dfp_array_free(&ranking);
    free(keys);
    free(unresolved);
    free(weights);
    return modules;
}
