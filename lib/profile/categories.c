#include "profile/categories.h"

#include "base/memory.h"
#include "base/text.h"
#include "profile/code.h"
#include "profile/series.h"

#include <string.h>

/* A rule is a category with these bits. 0 is a rule that has not been worked out. */
enum {
    CATEGORY_BITS = 7,
    FOR_WORK = 8,       /* it is idle on a thread with no scope */
    ASK_THE_STACK = 16, /* a semaphore, or a futex that the collector did not know */
    KNOWN = 32,
};
enum { FRAMES_THAT_TELL = 12 };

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
        {DFP_LABEL_OBJECT, "semaphore", ASK_THE_STACK},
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
        /* Python builds its conditions, queues and joins from the same semaphores as its locks. */
        if (function->flags & DFP_FUNCTION_INTERPRETED && *dfp_text(p, function->file))
            return KNOWN | (dfp_name_is_one_of(dfp_basename(dfp_text(p, function->file)),
                                               "threading|queue|thread|pool")
                                ? DFP_BY_OTHER | FOR_WORK
                                : DFP_BY_LOCK);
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

void dfp_categorise_waits(struct dfp_profile *p)
{
    struct dfp_series *blocked = dfp_series_of(p, DFP_WEIGHT_BLOCKED);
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
}
