#include "profile/holders.h"

#include "base/memory.h"
#include "profile/categories.h"
#include "profile/series.h"

#include <string.h>

/* Beyond about this many rows, a holder's shortest activities are passed over. */
enum { MOST_ROWS = 1 << 20, LONGEST_CHAIN = 32 };

/* What a set of labels says. */
struct claim {
    bool read;
    uint32_t lock, path; /* text; the holder's */
    uint32_t pid, tid;
};

typedef DFP_ARRAY(const struct dfp_sample *) sample_list;

struct join {
    struct dfp_profile *p;
    struct claim *claims;                       /* by labels */
    struct dfp_map newest;                      /* by pid and tid: the last of such threads */
    uint32_t *earlier;                          /* by thread: the one before it with its pid and tid */
    sample_list (*activity)[DFP_HOLDER_STATES]; /* by thread, in time order; only holders have any */
    struct dfp_interner holders;
    uint32_t no_stack;
};

/* ---- Which thread ---- */

static const struct claim *claim_of(struct join *j, uint32_t labels)
{
    struct dfp_profile *p = j->p;
    struct claim *claim = &j->claims[labels];
    uint32_t names[LONGEST_CHAIN], depth = 0;

    if (claim->read)
        return claim;
    claim->read = true;
    for (uint32_t steps = 0; labels && steps < 2 * LONGEST_CHAIN;
         labels = p->labels.items[labels].parent, steps++) {
        const struct dfp_label *label = &p->labels.items[labels];
        const char *key = dfp_text(p, label->key);
        if (!strcmp(key, DFP_LABEL_LOCK))
            claim->lock = label->text;
        else if (!strcmp(key, DFP_LABEL_HOLDER_PID))
            claim->pid = (uint32_t)label->number;
        else if (!strcmp(key, DFP_LABEL_HOLDER_TID))
            claim->tid = (uint32_t)label->number;
        else if (!strncmp(key, DFP_LABEL_HOLDER_SCOPE, strlen(DFP_LABEL_HOLDER_SCOPE)) &&
                 depth < LONGEST_CHAIN)
            names[depth++] = label->text;
    }
    while (depth)
        claim->path = dfp_profile_path(p, claim->path, names[--depth]);
    return claim;
}

static void index_threads(struct join *j)
{
    const struct dfp_profile *p = j->p;

    j->earlier = dfp_alloc(p->threads.len, sizeof *j->earlier);
    for (uint32_t i = 1; i < p->threads.len; i++) {
        const struct dfp_thread *thread = &p->threads.items[i];
        uint32_t *newest = dfp_map_slot(&j->newest, p->processes.items[thread->process].pid, thread->tid);
        j->earlier[i] = *newest;
        *newest = i;
    }
}

/* Numbers are used again, and merged files of several machines may have the same ones at once. */
static uint32_t holder_thread(struct join *j, const struct dfp_sample *wait)
{
    const struct claim *claim = claim_of(j, wait->labels);
    const struct dfp_thread *threads = j->p->threads.items;
    uint32_t found = 0, count = 0, steps = 0;

    for (uint32_t i = claim->tid ? dfp_map_get(&j->newest, claim->pid, claim->tid) : 0; i;
         i = j->earlier[i]) {
        if (++steps > 4096)
            return 0;
        if (threads[i].start_ns > wait->time_ns + (uint64_t)wait->weight || threads[i].end_ns < wait->time_ns)
            continue;
        if (threads[i].process == threads[wait->thread].process)
            return i;
        found = i;
        count++;
    }
    return count == 1 ? found : 0;
}

/* Gives the time for which there is a holder. */
static uint64_t gather_activity(struct join *j, const struct dfp_series *blocked)
{
    static const enum dfp_weight_id weights[DFP_HOLDER_STATES] = {[DFP_HOLDER_RUNNING] = DFP_WEIGHT_CPU,
                                                                  [DFP_HOLDER_RUNNABLE] = DFP_WEIGHT_RUNNABLE,
                                                                  [DFP_HOLDER_BLOCKED] = DFP_WEIGHT_BLOCKED};
    bool *holds = dfp_alloc(j->p->threads.len, sizeof *holds);
    uint64_t held_ns = 0;

    dfp_each (wait, &blocked->samples) {
        uint32_t thread = dfp_category_of(wait) == DFP_BY_LOCK ? holder_thread(j, wait) : 0;
        holds[thread] = thread;
        held_ns += thread ? (uint64_t)wait->weight : 0;
    }
    j->activity = dfp_alloc(j->p->threads.len, sizeof *j->activity);
    for (int state = 0; held_ns && state < DFP_HOLDER_STATES; state++) {
        const struct dfp_series *series = dfp_series_of(j->p, weights[state]);
        for (uint32_t i = 0; series && i < series->samples.len; i++)
            if (holds[series->samples.items[i].thread])
                dfp_push(&j->activity[series->samples.items[i].thread][state], &series->samples.items[i]);
    }
    free(holds);
    return held_ns;
}

/* ---- Doing what ---- */

/* The last sample that began by a time, and the next. Either may be NULL. */
struct neighbours {
    const struct dfp_sample *before, *after;
};

static struct neighbours neighbours_at(const sample_list *list, uint64_t time_ns)
{
    uint32_t low = 0, high = list->len;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (list->items[middle]->time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct neighbours){low ? list->items[low - 1] : NULL, low < list->len ? list->items[low] : NULL};
}

static uint64_t end_of(const struct dfp_sample *wait)
{
    return wait->time_ns + (uint64_t)wait->weight;
}

/* A moment of a wait, and how long the same holds. */
struct moment {
    uint64_t time_ns, until_ns;
    uint32_t scope; /* the first holder's */
    bool cycle;
};

static void lower_to(uint64_t *until_ns, uint64_t time_ns)
{
    *until_ns = DFP_MIN(*until_ns, time_ns);
}

/* The nearest sample that was taken during the wait. One from outside it may be from outside the lock. */
static const struct dfp_sample *nearest_sample(struct neighbours samples, const struct dfp_sample *wait,
                                               struct moment *at)
{
    const struct dfp_sample *before =
        samples.before && samples.before->time_ns >= wait->time_ns ? samples.before : NULL;
    const struct dfp_sample *after =
        samples.after && samples.after->time_ns <= end_of(wait) ? samples.after : NULL;

    if (!after)
        return before;
    uint64_t middle_ns = before ? before->time_ns + (after->time_ns - before->time_ns) / 2 : 0;
    lower_to(&at->until_ns, at->time_ns < middle_ns ? middle_ns : after->time_ns);
    return at->time_ns < middle_ns ? before : after;
}

/* The sample's scope or the ancestor of it that has the path and was open then; or 0. */
static uint32_t scope_with_path(const struct dfp_profile *p, const struct dfp_sample *sample, uint32_t path,
                                uint64_t time_ns)
{
    uint32_t steps = 0;

    for (uint32_t id = sample ? sample->scope : 0; id && steps++ < 256; id = p->scopes.items[id].parent) {
        const struct dfp_scope *scope = &p->scopes.items[id];
        if (scope->flags & DFP_SCOPE_IMPLICIT ||
            (scope->path == path && scope->start_ns <= time_ns && time_ns <= scope->end_ns))
            return id;
    }
    return 0;
}

/* Fills in all but `next`, and gives the holder's own wait if it was blocked. */
static const struct dfp_sample *describe(struct join *j, const struct dfp_sample *wait, struct moment *at,
                                         struct dfp_holder *holder, uint32_t *scope)
{
    const struct dfp_sample *own[DFP_HOLDER_STATES] = {0};

    *holder =
        (struct dfp_holder){holder_thread(j, wait), claim_of(j, wait->labels)->path, .stack = j->no_stack};
    *scope = 0;
    for (uint32_t state = 0; state < DFP_HOLDER_STATES; state++) {
        struct neighbours near = neighbours_at(&j->activity[holder->thread][state], at->time_ns);
        *scope = *scope ? *scope : scope_with_path(j->p, near.before, holder->path, at->time_ns);
        *scope = *scope ? *scope : scope_with_path(j->p, near.after, holder->path, at->time_ns);
        if (state == DFP_HOLDER_RUNNING) {
            own[state] = nearest_sample(near, wait, at);
        } else if (near.before && end_of(near.before) > at->time_ns) {
            own[holder->state = state] = near.before;
            lower_to(&at->until_ns, end_of(near.before));
        } else if (near.after) {
            lower_to(&at->until_ns, near.after->time_ns);
        }
    }
    /* A thread that waits for a CPU is where it last ran. */
    const struct dfp_sample *seen = own[holder->state];
    if (holder->state == DFP_HOLDER_RUNNABLE && seen && seen->stack == j->no_stack)
        seen = own[DFP_HOLDER_RUNNING];
    holder->stack = seen ? seen->stack : j->no_stack;
    holder->path = holder->path ? holder->path : j->p->scopes.items[*scope].path;
    *scope = seen && scope_with_path(j->p, seen, holder->path, at->time_ns) ? seen->scope : *scope;
    return own[DFP_HOLDER_BLOCKED];
}

/* Follows the holders that themselves wait for a lock. A chain ends at a thread that is in it already. */
static uint32_t holder_at(struct join *j, const struct dfp_sample *first, struct moment *at)
{
    struct dfp_holder chain[LONGEST_CHAIN];
    uint32_t len = 0, next = 0, scope;

    for (const struct dfp_sample *wait = first;
         wait && len < LONGEST_CHAIN && claim_of(j, wait->labels)->tid;) {
        struct dfp_holder *holder = &chain[len++];
        wait = describe(j, wait, at, holder, len == 1 ? &at->scope : &scope);
        bool repeats = at->cycle = holder->thread && holder->thread == first->thread;
        for (const struct dfp_holder *earlier = chain; earlier < holder; earlier++)
            repeats |= earlier->thread == holder->thread;
        wait = wait && !repeats && dfp_category_of(wait) == DFP_BY_LOCK ? wait : NULL;
        holder->lock = wait ? claim_of(j, wait->labels)->lock : 0;
    }
    while (len--) {
        chain[len].next = next;
        next = dfp_intern(&j->holders, &chain[len], sizeof *chain);
        if (next == j->p->holders.len)
            dfp_push(&j->p->holders, chain[len]);
    }
    return next;
}

static void add_rows(struct join *j, const struct dfp_sample *wait, uint64_t step_ns)
{
    struct dfp_profile *p = j->p;

    for (uint64_t time_ns = wait->time_ns; time_ns < end_of(wait);) {
        struct moment at = {time_ns, .until_ns = end_of(wait)};
        uint32_t holder = holder_at(j, wait, &at);
        uint64_t until_ns = DFP_MIN(DFP_MAX(at.until_ns, time_ns + step_ns), end_of(wait));
        struct dfp_lock_wait *last = time_ns > wait->time_ns ? dfp_last(&p->lock_waits) : NULL;
        if (last && last->holder == holder && last->holder_scope == at.scope)
            last->duration_ns += (int64_t)(until_ns - time_ns);
        else
            dfp_push(&p->lock_waits,
                     (struct dfp_lock_wait){
                         .time_ns = time_ns,
                         .duration_ns = (int64_t)(until_ns - time_ns),
                         .thread = wait->thread,
                         .scope = wait->scope,
                         .path = p->scopes.items[wait->scope].path,
                         .stack = wait->stack,
                         .labels = wait->labels,
                         .lock = claim_of(j, wait->labels)->lock,
                         .holder = holder,
                         .holder_scope = at.scope,
                         .flags = (at.cycle ? DFP_LOCK_CYCLE : 0u) |
                                  (wait->flags & DFP_SAMPLE_INHERITED ? DFP_LOCK_INHERITED : 0u)});
        time_ns = until_ns;
    }
}

static void join_holders(struct dfp_profile *p, const struct dfp_series *blocked)
{
    struct join j = {.p = p, .claims = dfp_alloc(p->labels.len, sizeof *j.claims)};

    p->lock_waits.len = p->holders.len = 0;
    dfp_resize(&p->holders, 1);
    index_threads(&j);
    uint64_t step_ns = gather_activity(&j, blocked) / MOST_ROWS + 1;
    dfp_each (wait, &blocked->samples) {
        if (dfp_category_of(wait) != DFP_BY_LOCK)
            continue;
        if (!j.no_stack && claim_of(&j, wait->labels)->tid)
            j.no_stack = dfp_profile_stack(p, 0, dfp_profile_synthetic_frame(p, DFP_NO_STACK_NAME));
        add_rows(&j, wait, step_ns);
    }
    dfp_sort_lock_waits(p);

    for (uint32_t thread = 0; thread < p->threads.len; thread++)
        for (int state = 0; state < DFP_HOLDER_STATES; state++)
            dfp_array_free(&j.activity[thread][state]);
    free(j.activity);
    free(j.earlier);
    free(j.claims);
    dfp_map_free(&j.newest);
    dfp_interner_free(&j.holders);
}

void dfp_derive_waits(struct dfp_profile *p)
{
    const struct dfp_series *blocked = dfp_series_of(p, DFP_WEIGHT_BLOCKED);

    /* After a filter, the holders' own samples may be gone. */
    if (!blocked || (p->narrowed && p->holders.len))
        return;
    dfp_categorise_waits(p);
    join_holders(p, blocked);
}
