#include "profile/waits.h"

#include "base/memory.h"

const char *const dfp_category_names[DFP_CATEGORIES] = {"other", "lock", "io", "sleep", "idle"};
const char *const dfp_holder_state_names[DFP_HOLDER_STATES] = {"running", "runnable", "blocked"};
const enum dfp_category dfp_category_order[DFP_CATEGORIES] = {DFP_BY_LOCK, DFP_BY_IO, DFP_BY_SLEEP,
                                                              DFP_BY_IDLE, DFP_BY_OTHER};

void dfp_fit_categories(int64_t ns[DFP_CATEGORIES], int64_t total_ns)
{
    for (int i = 0; i < DFP_CATEGORIES; i++)
        total_ns -= ns[dfp_category_order[i]] = DFP_MIN(ns[dfp_category_order[i]], total_ns);
}

static int by_scope_and_time(const void *a, const void *b)
{
    const struct dfp_lock_wait *x = a, *y = b;
    return x->scope != y->scope       ? DFP_ORDER(x->scope, y->scope)
           : x->time_ns != y->time_ns ? DFP_ORDER(x->time_ns, y->time_ns)
                                      : DFP_ORDER(x->thread, y->thread);
}

void dfp_sort_lock_waits(struct dfp_profile *p)
{
    dfp_sort(&p->lock_waits, by_scope_and_time);
}
