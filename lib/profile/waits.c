#include "profile/waits.h"

#include "base/memory.h"
#include "profile/append.h"
#include "profile/code.h"

#include <string.h>

const char *const dfp_category_names[DFP_CATEGORIES] = {"other", "lock", "io", "sleep", "idle"};
const char *const dfp_holder_state_names[DFP_HOLDER_STATES] = {"running", "runnable", "blocked"};
const enum dfp_category dfp_category_order[DFP_CATEGORIES] = {DFP_BY_LOCK, DFP_BY_IO, DFP_BY_SLEEP,
                                                              DFP_BY_IDLE, DFP_BY_OTHER};

/* A rule is a category with these bits. 0 is a rule that has not been worked out. */
enum {
    CATEGORY_BITS = 7,
    FOR_WORK = 8,       /* it is idle on a thread with no scope */
    ASK_THE_STACK = 16, /* a futex call that the C library did not make, or one in an older file */
    KNOWN = 32,
};
enum { FRAMES_THAT_TELL = 8 };

static bool label_is(const struct dfp_profile *p, uint32_t labels, const char *key, const char *words)
{
    const struct dfp_label *label = dfp_profile_find_label(p, labels, key);
    return label && dfp_name_is_one_of(dfp_text(p, label->text), words);
}

static uint8_t rule_of_labels(const struct dfp_profile *p, uint32_t labels)
{
    static const struct {
        const char *key, *words;
        uint8_t rule;
    } rules[] = {
        {DFP_LABEL_OBJECT, "mutex|rwlock|lock", DFP_BY_LOCK},
        {DFP_LABEL_OBJECT, "semaphore", DFP_BY_LOCK | FOR_WORK},
        {DFP_LABEL_OBJECT, "condition|thread", DFP_BY_OTHER | FOR_WORK},
        {DFP_LABEL_OBJECT, "barrier", DFP_BY_OTHER},
        {"syscall", "futex*", ASK_THE_STACK},
        {"syscall", "accept|accept4", DFP_BY_IO | FOR_WORK},
        {"syscall", "io_uring_enter", DFP_BY_IO},
        {"syscall", "pause|rt_sig*", DFP_BY_SLEEP | FOR_WORK},
        {"kind", "poll", DFP_BY_IO | FOR_WORK},
        {"kind", "file|network|pipe", DFP_BY_IO},
        {"kind", "lock", DFP_BY_LOCK},
        {"kind", "sleep", DFP_BY_SLEEP},
    };

    for (size_t i = 0; i < DFP_COUNT(rules); i++)
        if (label_is(p, labels, rules[i].key, rules[i].words))
            return rules[i].rule | KNOWN;
    return DFP_BY_OTHER | KNOWN;
}

static uint8_t rule_of_stack(const struct dfp_profile *p, uint32_t stack)
{
    static const struct {
        const char *part;
        uint8_t rule;
    } rules[] = {
        {"_contended", DFP_BY_LOCK}, /* Rust's Mutex and RwLock */
        {"lll_lock_wait", DFP_BY_LOCK},
        {"pthread_mutex_", DFP_BY_LOCK},
        {"pthread_rwlock_", DFP_BY_LOCK},
        {"runtime.lock", DFP_BY_LOCK},
        {"raw_mutex::", DFP_BY_LOCK},
        {"raw_rwlock::", DFP_BY_LOCK},
        {"gomp_mutex_lock", DFP_BY_LOCK},
        {"[waiting for the GIL]", DFP_BY_LOCK},
        {"pthread_cond_", DFP_BY_OTHER | FOR_WORK},
        {"pthread_clockjoin", DFP_BY_OTHER | FOR_WORK},
        {"Condvar::wait", DFP_BY_OTHER | FOR_WORK},
        {"thread::park", DFP_BY_OTHER | FOR_WORK},
        {"Parker::park", DFP_BY_OTHER | FOR_WORK},
        {"runtime.note", DFP_BY_OTHER | FOR_WORK},
    };

    for (int frames = 0; stack && frames < FRAMES_THAT_TELL; stack = p->stacks.items[stack].parent) {
        const struct dfp_function *function = dfp_stack_function(p, stack);
        if (function->flags & DFP_FUNCTION_KERNEL)
            continue;
        frames++;
        for (size_t i = 0; i < DFP_COUNT(rules); i++)
            if (strstr(dfp_text(p, function->name), rules[i].part))
                return rules[i].rule | KNOWN;
    }
    return DFP_BY_LOCK | FOR_WORK | KNOWN;
}

static bool has_own_scope(const struct dfp_profile *p, const struct dfp_sample *wait)
{
    return wait->scope && !(wait->flags & DFP_SAMPLE_INHERITED) &&
           !(p->scopes.items[wait->scope].flags & DFP_SCOPE_IMPLICIT);
}

void dfp_derive_waits(struct dfp_profile *p)
{
    struct dfp_series *blocked = dfp_series_of(p, DFP_WEIGHT_BLOCKED);

    /* After a filter, the holders' own samples may be gone. */
    if (!blocked || (p->narrowed && p->holders.len))
        return;
    uint8_t *by_labels = dfp_alloc(p->labels.len, 1), *by_stack = dfp_alloc(p->stacks.len, 1);
    dfp_each (wait, &blocked->samples) {
        uint8_t *rule = &by_labels[wait->labels];
        *rule = *rule ? *rule : rule_of_labels(p, wait->labels);
        if (*rule & ASK_THE_STACK) {
            rule = &by_stack[wait->stack];
            *rule = *rule ? *rule : rule_of_stack(p, wait->stack);
        }
        unsigned category = *rule & FOR_WORK && !has_own_scope(p, wait) ? DFP_BY_IDLE : *rule & CATEGORY_BITS;
        wait->flags = (uint8_t)(wait->flags % DFP_SAMPLE_CATEGORY + category * DFP_SAMPLE_CATEGORY);
    }
    free(by_labels);
    free(by_stack);
    dfp_join_holders(p);
}

void dfp_sum_categories(const struct dfp_profile *p, int64_t ns[DFP_CATEGORIES])
{
    const struct dfp_series *blocked = dfp_series_of(p, DFP_WEIGHT_BLOCKED);

    memset(ns, 0, DFP_CATEGORIES * sizeof *ns);
    for (uint32_t i = 0; blocked && i < blocked->samples.len; i++)
        ns[dfp_category_of(&blocked->samples.items[i])] += blocked->samples.items[i].weight;
}

void dfp_fit_categories(int64_t ns[DFP_CATEGORIES], int64_t total_ns)
{
    for (int i = 0; i < DFP_CATEGORIES; i++)
        total_ns -= ns[dfp_category_order[i]] = DFP_MIN(ns[dfp_category_order[i]], total_ns);
}

/* ---- Weights ---- */

bool dfp_weighs(const struct dfp_profile *p, enum dfp_weight_id weight)
{
    return p->series.len && !strcmp(dfp_text(p, dfp_weight_series(p)->name), dfp_weights[weight].name);
}

static void copy_waits(struct dfp_profile *p, uint32_t to, uint32_t from, bool idle)
{
    dfp_each (sample, &p->series.items[from].samples)
        if ((dfp_category_of(sample) == DFP_BY_IDLE) == idle)
            dfp_push(&p->series.items[to].samples, *sample);
}

/* A holder's stack is in the holder's scope; or, where a filter kept only the waiter's, in that. */
static void add_holding(struct dfp_profile *p, struct dfp_series *series)
{
    dfp_each (wait, &p->lock_waits) {
        const struct dfp_holder *holder = &p->holders.items[wait->holder];
        if (wait->holder && !(wait->flags & DFP_LOCK_HIDES_HOLDER))
            dfp_push(&series->samples, (struct dfp_sample){.time_ns = wait->time_ns,
                                                           .weight = wait->duration_ns,
                                                           .thread = holder->thread,
                                                           .stack = holder->stack,
                                                           .scope = wait->holder_scope,
                                                           .labels = wait->labels});
    }
    dfp_series_sort(series);
}

void dfp_add_wait_weight(struct dfp_profile *p, enum dfp_weight_id weight)
{
    const struct dfp_series *blocked = dfp_series_of(p, DFP_WEIGHT_BLOCKED);

    if (!blocked || dfp_profile_series(p, dfp_weights[weight].name))
        return;
    uint32_t from = (uint32_t)(blocked - p->series.items), estimate = blocked->flags & DFP_SERIES_ESTIMATE;
    uint32_t added = dfp_add_series_of(p, weight, 1);
    p->series.items[added].flags |= estimate;
    if (weight == DFP_WEIGHT_IDLE)
        copy_waits(p, added, from, true);
    else
        add_holding(p, &p->series.items[added]);
}

uint32_t dfp_add_series_without_idle(struct dfp_profile *p, uint32_t index)
{
    struct dfp_series copy = p->series.items[index];
    bool has_idle = false;

    for (uint32_t i = index + 1; i < p->series.len; i++)
        if (p->series.items[i].name == copy.name)
            return i;
    dfp_each (sample, &copy.samples)
        has_idle |= dfp_category_of(sample) == DFP_BY_IDLE;
    if (!has_idle)
        return index;
    copy.samples = (__typeof__(copy.samples)){0};
    uint32_t added = dfp_push(&p->series, copy);
    copy_waits(p, added, index, false);
    return added;
}

void dfp_rank_without_idle(struct dfp_profile *p)
{
    if (dfp_counts_waits(p, dfp_weight_series(p)) && !dfp_weighs(p, DFP_WEIGHT_IDLE))
        p->default_series = dfp_add_series_without_idle(p, p->default_series);
}
