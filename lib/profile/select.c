#include "profile/select.h"

#include "base/memory.h"
#include "base/text.h"
#include "profile/heap.h"
#include "profile/waits.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

/* Which rows pass, by index. Index 0 stands for samples that have no scope, thread or stack. */
struct selection {
    bool *scopes, *threads, *stacks;
    uint64_t from_ns, to_ns;
    bool *block_scopes; /* `scopes` before time narrowed it, as a block outlives its scope; or NULL */
};

bool dfp_name_matches(const char *name, const char *pattern)
{
    return strstr(name, pattern) || (strpbrk(pattern, "*?") && !fnmatch(pattern, name, 0));
}

/* Works from the end, so that a name may itself hold slashes. */
bool dfp_path_matches(const struct dfp_profile *p, uint32_t path, const char *names)
{
    for (size_t left = strlen(names); path; path = p->paths.items[path].parent) {
        struct dfp_interned name = dfp_interned(&p->strings, p->paths.items[path].name);
        if (name.len > left || memcmp(names + left - name.len, name.text, name.len) != 0)
            return false;
        left -= name.len;
        if (!left)
            return true;
        if (names[--left] != '/')
            return false;
    }
    return false;
}

static bool *all_rows(uint32_t count)
{
    return memset(dfp_alloc(count, sizeof(bool)), true, count);
}

/* ---- Scopes ---- */

/* Narrows to the matching scopes and their descendants, and frees `matches`. False when none is left. */
static bool keep_subtrees(const struct dfp_profile *p, bool *matches, bool *kept)
{
    bool any = kept[0] = matches[0] = false;

    for (uint32_t i = 1; i < p->scopes.len; i++) {
        matches[i] |= matches[p->scopes.items[i].parent];
        kept[i] &= matches[i];
        any |= kept[i];
    }
    free(matches);
    return any;
}

static bool *match_scope(const struct dfp_profile *p, const char *names)
{
    bool *paths = dfp_alloc(p->paths.len, sizeof *paths),
         *matches = dfp_alloc(p->scopes.len, sizeof *matches);

    for (uint32_t i = 1; i < p->paths.len; i++)
        paths[i] = dfp_path_matches(p, i, names);
    for (uint32_t i = 1; i < p->scopes.len; i++)
        matches[i] = paths[p->scopes.items[i].path];
    free(paths);
    return matches;
}

static bool *match_tag(const struct dfp_profile *p, const char *wanted)
{
    bool *matches = dfp_alloc(p->scopes.len, sizeof *matches);

    dfp_each (tag, &p->tags) {
        struct dfp_interned key = dfp_interned(&p->strings, tag->key);
        if (strncmp(wanted, key.text, key.len) != 0)
            continue;
        const char *rest = wanted + key.len;
        matches[tag->scope] |= !*rest || (*rest == '=' && !strcmp(rest + 1, dfp_text(p, tag->value)));
    }
    return matches;
}

static bool *match_result(const struct dfp_profile *p, const char *result)
{
    bool *matches = dfp_alloc(p->scopes.len, sizeof *matches);

    for (uint32_t i = 1; i < p->scopes.len; i++)
        matches[i] = !strcmp(dfp_text(p, p->scopes.items[i].result), result);
    return matches;
}

/* A summary cannot be split: it passes when all of its calls do, and a notice counts the ones passed over. */
static bool *match_slower(struct dfp_profile *p, uint64_t than_ns)
{
    bool *matches = dfp_alloc(p->scopes.len, sizeof *matches);
    uint64_t passed_over = 0;

    for (uint32_t i = 1; i < p->scopes.len; i++) {
        const struct dfp_scope *scope = &p->scopes.items[i];
        matches[i] = !scope->parent && scope->calls && scope->duration_ns / scope->calls > than_ns;
    }
    dfp_each (bucket, &p->buckets) { /* a scope's fastest bucket comes first */
        if (bucket->min_ns <= than_ns)
            matches[bucket->scope] = false;
        else if (!matches[bucket->scope] && !p->scopes.items[bucket->scope].parent)
            passed_over += bucket->count;
    }
    if (passed_over) {
        char *text =
            dfp_format("%s slower calls were recorded only as a summary with faster ones, and are left out",
                       dfp_count_text((int64_t)passed_over).text);
        dfp_push(&p->notices, (struct dfp_notice){.text = dfp_profile_text(p, text)});
        free(text);
    }
    return matches;
}

static int choose_scopes(struct dfp_profile *p, const struct dfp_filter *filter, bool *kept,
                         struct dfp_error *err)
{
    const char *remedy = "'dfprof inspect' lists the scopes, and with --semantic ID their tags and results";

    if (filter->scope && !keep_subtrees(p, match_scope(p, filter->scope), kept))
        return dfp_fail(err, -ENOENT, remedy, "no scope matches --scope '%s'", filter->scope);
    dfp_each (tag, &filter->tags)
        if (!keep_subtrees(p, match_tag(p, *tag), kept))
            return dfp_fail(err, -ENOENT, remedy, "no scope matches --tag '%s'", *tag);
    if (filter->result && !keep_subtrees(p, match_result(p, filter->result), kept))
        return dfp_fail(err, -ENOENT, remedy, "no scope matches --result '%s'", filter->result);
    if (filter->slower_than_ns && !keep_subtrees(p, match_slower(p, filter->slower_than_ns), kept))
        return dfp_fail(err, -ENOENT, "'dfprof inspect --columns +max' shows the longest calls",
                        "no operation matches --slower-than %s",
                        dfp_duration_text((double)filter->slower_than_ns).text);
    p->narrowed |= kept[0] ? 0 : DFP_NARROWED_SCOPES;
    return 0;
}

/* ---- Stacks, time and threads ---- */

/* Whether each stack holds a function that matches one of the patterns. */
static bool *match_stacks(const struct dfp_profile *p, const dfp_text_array *patterns)
{
    bool *functions = dfp_alloc(p->functions.len, sizeof *functions);
    bool *stacks = dfp_alloc(p->stacks.len, sizeof *stacks);

    dfp_each (pattern, patterns)
        for (uint32_t i = 1; i < p->functions.len; i++)
            functions[i] |= dfp_name_matches(dfp_text(p, p->functions.items[i].name), *pattern);
    for (uint32_t i = 1; i < p->stacks.len; i++)
        stacks[i] = stacks[p->stacks.items[i].parent] ||
                    functions[p->frames.items[p->stacks.items[i].frame].function];
    free(functions);
    return stacks;
}

static int choose_stacks(struct dfp_profile *p, const dfp_text_array *patterns, bool include, bool *kept,
                         struct dfp_error *err)
{
    if (!patterns->len)
        return 0;
    bool *matches = match_stacks(p, patterns), any = memchr(matches, true, p->stacks.len);
    for (uint32_t i = 0; i < p->stacks.len; i++)
        kept[i] &= matches[i] == include;
    free(matches);
    p->narrowed |= DFP_NARROWED_STACKS;
    if (include && !any)
        return dfp_fail(err, -ENOENT, "'dfprof top' lists the functions",
                        "no function matches --include '%s'", patterns->items[0]);
    return 0;
}

static int choose_time(struct dfp_profile *p, const struct dfp_filter *filter, struct selection *s,
                       struct dfp_error *err)
{
    if (!filter->from_ns && !filter->to_ns)
        return 0;
    if (p->series.len && !(p->series.items[p->default_series].flags & DFP_SERIES_TIMED))
        return dfp_fail(err, -EINVAL, "leave out --from and --to", "this profile's samples have no times");
    s->from_ns = filter->from_ns;
    s->to_ns = filter->to_ns ? filter->to_ns : UINT64_MAX;
    if (s->from_ns >= s->to_ns)
        return dfp_fail(err, -EINVAL, NULL, "--from must be earlier than --to");
    if (s->from_ns > p->capture.to_ns || s->to_ns <= p->capture.from_ns)
        return dfp_fail(err, -ENOENT, "--from and --to count from the start of the capture",
                        "the profile covers only %s to %s",
                        dfp_duration_text((double)p->capture.from_ns).text,
                        dfp_duration_text((double)p->capture.to_ns).text);
    s->block_scopes = memcpy(all_rows(p->scopes.len), s->scopes, p->scopes.len);
    for (uint32_t i = 1; i < p->scopes.len; i++)
        s->scopes[i] &= p->scopes.items[i].start_ns < s->to_ns && p->scopes.items[i].end_ns >= s->from_ns;
    p->capture.from_ns = DFP_MAX(p->capture.from_ns, s->from_ns);
    p->capture.to_ns = DFP_MIN(p->capture.to_ns, s->to_ns);
    p->narrowed |= DFP_NARROWED_TIME;
    return 0;
}

/* Whether a sample passes. An interval is cut to the range of time. */
static bool admit(const struct selection *s, const struct dfp_series *series, struct dfp_sample *sample)
{
    if (!s->scopes[sample->scope] || !s->threads[sample->thread] || !s->stacks[sample->stack])
        return false;
    if (!(series->flags & DFP_SERIES_INTERVAL) || sample->weight <= 0)
        return sample->time_ns >= s->from_ns && sample->time_ns < s->to_ns;
    uint64_t end_ns = DFP_MIN(sample->time_ns + (uint64_t)sample->weight, s->to_ns);
    sample->time_ns = DFP_MAX(sample->time_ns, s->from_ns);
    sample->weight = (int64_t)(end_ns - sample->time_ns);
    return end_ns > sample->time_ns;
}

/* Among the samples that the other filters let through; 0 when there are none. */
static uint32_t hottest_thread(const struct dfp_profile *p, const struct selection *s)
{
    if (!p->series.len)
        return 0;
    const struct dfp_series *series = &p->series.items[p->default_series];
    int64_t *weights = dfp_alloc(p->threads.len, sizeof *weights);
    uint32_t hottest = 0;

    dfp_each (row, &series->samples) {
        struct dfp_sample sample = *row;
        if (sample.thread && admit(s, series, &sample))
            weights[sample.thread] = dfp_add_saturating(weights[sample.thread], sample.weight);
    }
    for (uint32_t i = 1; i < p->threads.len; i++)
        hottest = weights[i] > weights[hottest] ? i : hottest;
    free(weights);
    return hottest;
}

static void keep_named_threads(const struct dfp_profile *p, const char *wanted, struct selection *s)
{
    uint32_t hottest = strcmp(wanted, "hottest") ? 0 : hottest_thread(p, s);
    uint64_t tid;
    bool numeric = dfp_parse_count(wanted, &tid);

    for (uint32_t i = 1; i < p->threads.len; i++) {
        const struct dfp_thread *thread = &p->threads.items[i];
        const char *name = dfp_text(p, thread->name);
        s->threads[i] &=
            hottest ? i == hottest
                    : (numeric && thread->tid == tid) || !strcmp(name, wanted) || !fnmatch(wanted, name, 0);
    }
}

/* A scope stays when one of the threads began it, entered it, or has a sample in it. */
static void keep_scopes_of_threads(const struct dfp_profile *p, struct selection *s)
{
    bool *touched = dfp_alloc(p->scopes.len, sizeof *touched);

    dfp_each (visit, &p->visits)
        touched[visit->scope] |= s->threads[visit->thread];
    dfp_each (series, &p->series)
        dfp_each (sample, &series->samples)
            touched[sample->scope] |= s->threads[sample->thread];
    dfp_each (block, &p->blocks)
        touched[block->sample.scope] |= s->threads[block->sample.thread];
    for (uint32_t i = 1; i < p->scopes.len; i++)
        s->scopes[i] &= touched[i] || s->threads[p->scopes.items[i].thread];
    free(touched);
}

static int choose_threads(struct dfp_profile *p, const struct dfp_filter *filter, struct selection *s,
                          struct dfp_error *err)
{
    const char *remedy = p->threads.len > 1 ? "'dfprof threads' lists them" : "this profile names no threads";

    if (!filter->pid && !filter->thread)
        return 0;
    s->threads[0] = false;
    for (uint32_t i = 1; filter->pid && i < p->threads.len; i++)
        s->threads[i] = p->processes.items[p->threads.items[i].process].pid == filter->pid;
    if (filter->pid && !memchr(s->threads, true, p->threads.len))
        return dfp_fail(err, -ENOENT, remedy, "no process matches --pid %" PRIu64, filter->pid);
    if (filter->thread)
        keep_named_threads(p, filter->thread, s);
    if (!memchr(s->threads, true, p->threads.len))
        return dfp_fail(err, -ENOENT, remedy, "no thread matches --thread '%s'", filter->thread);
    keep_scopes_of_threads(p, s);
    p->narrowed |= DFP_NARROWED_THREADS;
    return 0;
}

/* ---- Removal ---- */

/* Gives each scope's new index. */
static uint32_t *remove_scopes(struct dfp_profile *p, const bool *kept)
{
    uint32_t *moved_to = dfp_alloc(p->scopes.len, sizeof *moved_to), len = 1;

    for (uint32_t i = 1; i < p->scopes.len; i++) {
        struct dfp_scope scope = p->scopes.items[i];
        if (!kept[i])
            continue;
        scope.parent = moved_to[scope.parent];
        scope.operation = scope.parent ? p->scopes.items[scope.parent].operation : len;
        scope.active_ns = scope.self_active_ns;
        p->scopes.items[len] = scope;
        moved_to[i] = len++;
    }
    p->scopes.len = len;
    for (uint32_t i = len - 1; i > 0; i--)
        if (p->scopes.items[i].parent)
            p->scopes.items[p->scopes.items[i].parent].active_ns += p->scopes.items[i].active_ns;
    return moved_to;
}

#define FOLLOW_SCOPES(table, moved_to, also)                                                                 \
    do {                                                                                                     \
        uint32_t len_ = 0;                                                                                   \
        dfp_each (row, table) {                                                                              \
            row->scope = (moved_to)[row->scope];                                                             \
            if (row->scope && (also))                                                                        \
                (table)->items[len_++] = *row;                                                               \
        }                                                                                                    \
        (table)->len = len_;                                                                                 \
    } while (0)

static void remove_samples(struct dfp_profile *p, struct dfp_series *series, const struct selection *s,
                           const uint32_t *moved_to)
{
    uint32_t len = 0;

    dfp_each (row, &series->samples) {
        struct dfp_sample sample = *row;
        bool admitted = admit(s, series, &sample);
        sample.scope = moved_to[sample.scope];
        if (series->flags & DFP_SERIES_INTERVAL && sample.scope &&
            (!admitted || sample.weight != row->weight))
            p->scopes.items[sample.scope].flags |= DFP_SCOPE_PARTIAL;
        if (admitted)
            series->samples.items[len++] = sample;
    }
    if (len < series->samples.len)
        series->total = DFP_UNMEASURED;
    series->samples.len = len;
}

/* Cuts the blocks' lives to the range of time, and gives the path of each that stays. */
static uint32_t *remove_blocks(struct dfp_profile *p, const struct selection *s)
{
    const bool *scopes = s->block_scopes ? s->block_scopes : s->scopes;
    uint32_t *paths = dfp_alloc(p->blocks.len, sizeof *paths), len = 0;

    dfp_each (row, &p->blocks) {
        struct dfp_block block = *row;
        const struct dfp_sample *sample = &block.sample;
        if (!scopes[sample->scope] || !s->threads[sample->thread] || !s->stacks[sample->stack] ||
            sample->time_ns >= s->to_ns || block.end_ns < s->from_ns)
            continue;
        block.carried |= sample->time_ns < s->from_ns;
        block.fate = block.end_ns > s->to_ns ? DFP_FATE_LIVE : block.fate;
        block.end_ns = DFP_MIN(block.end_ns, s->to_ns);
        paths[len] = p->scopes.items[sample->scope].path;
        p->blocks.items[len++] = block;
    }
    p->blocks.len = len;
    return paths;
}

/* The sizes from before the range of time stay, since each holds until the next. Some of a process's threads
 * have no resident size to set beside their blocks. */
static void remove_resident(struct dfp_profile *p, const struct selection *s)
{
    bool *kept = all_rows(p->processes.len);
    bool comparable = true;
    uint32_t len = 0;

    for (uint32_t i = 1; i < p->threads.len; i++)
        kept[p->threads.items[i].process] &= s->threads[i];
    dfp_each (block, &p->blocks)
        comparable &= kept[p->threads.items[block->sample.thread].process];
    dfp_each (row, &p->resident)
        if (comparable && kept[row->process] && row->time_ns < s->to_ns)
            p->resident.items[len++] = *row;
    p->resident.len = len;
    free(kept);
}

/* A wait for a lock stays if either side passes, so that a filter on the waiter keeps its holders. */
static void remove_lock_waits(struct dfp_profile *p, const struct selection *s, const uint32_t *moved_to)
{
    uint32_t len = 0;

    dfp_each (row, &p->lock_waits) {
        struct dfp_lock_wait wait = *row;
        const struct dfp_holder *holder = &p->holders.items[wait.holder];
        bool by_waiter = s->scopes[wait.scope] && s->threads[wait.thread];
        bool by_holder = wait.holder && s->scopes[wait.holder_scope] && s->threads[holder->thread];
        bool shows_waiter = by_waiter && s->stacks[wait.stack];
        bool shows_holder = wait.holder && (by_waiter || by_holder) && s->stacks[holder->stack];
        uint64_t end_ns = DFP_MIN(wait.time_ns + (uint64_t)wait.duration_ns, s->to_ns);
        wait.time_ns = DFP_MAX(wait.time_ns, s->from_ns);
        wait.duration_ns = (int64_t)(end_ns - wait.time_ns);
        wait.holder_scope = moved_to[by_holder ? wait.holder_scope : wait.scope];
        wait.scope = shows_waiter ? moved_to[wait.scope] : 0;
        wait.flags |= shows_holder ? 0 : DFP_LOCK_HIDES_HOLDER;
        if ((shows_waiter || shows_holder) && end_ns > wait.time_ns)
            p->lock_waits.items[len++] = wait;
    }
    p->lock_waits.len = len;
    dfp_sort_lock_waits(p);
}

static void apply(struct dfp_profile *p, const struct selection *s)
{
    uint32_t *block_paths = remove_blocks(p, s), *moved_to = remove_scopes(p, s->scopes);

    FOLLOW_SCOPES(&p->tags, moved_to, true);
    FOLLOW_SCOPES(&p->counters, moved_to, true);
    FOLLOW_SCOPES(&p->buckets, moved_to, true);
    FOLLOW_SCOPES(&p->visits, moved_to,
                  s->threads[row->thread] && row->start_ns < s->to_ns && row->end_ns >= s->from_ns);
    dfp_each (series, &p->series)
        remove_samples(p, series, s, moved_to);
    dfp_each (block, &p->blocks)
        block->sample.scope = moved_to[block->sample.scope];
    dfp_heap_restore_scopes(p, block_paths);
    dfp_heap_derive(p);
    remove_resident(p, s);
    remove_lock_waits(p, s, moved_to);
    free(block_paths);
    free(moved_to);
}

static struct selection select_all(const struct dfp_profile *p)
{
    return (struct selection){
        all_rows(p->scopes.len), all_rows(p->threads.len), all_rows(p->stacks.len), 0, UINT64_MAX, NULL};
}

static void selection_free(struct selection *s)
{
    free(s->scopes);
    free(s->threads);
    free(s->stacks);
    free(s->block_scopes);
}

static bool anything_left(const struct dfp_profile *p)
{
    dfp_each (series, &p->series)
        if (series->samples.len)
            return true;
    return p->scopes.len > 1 && !(p->narrowed & DFP_NARROWED_STACKS);
}

int dfp_profile_select(struct dfp_profile *p, const struct dfp_filter *filter, struct dfp_error *err)
{
    struct selection s = select_all(p);
    int rc = choose_scopes(p, filter, s.scopes, err);

    rc = rc < 0 ? rc : choose_stacks(p, &filter->include, true, s.stacks, err);
    rc = rc < 0 ? rc : choose_stacks(p, &filter->exclude, false, s.stacks, err);
    rc = rc < 0 ? rc : choose_time(p, filter, &s, err);
    rc = rc < 0 ? rc : choose_threads(p, filter, &s, err);
    if (rc >= 0 && p->narrowed) {
        apply(p, &s);
        if (!anything_left(p))
            rc = dfp_fail(err, -ENOENT, "loosen or remove one", "no sample matches all of the filters");
    }
    selection_free(&s);
    return rc;
}

/* ---- One scope ---- */

static void *copy_rows(const void *rows, uint32_t len, size_t size)
{
    return len ? memcpy(dfp_alloc(len, size), rows, len * size) : NULL;
}

#define OWN_COPY(table)                                                                                      \
    ((table)->cap = (table)->len,                                                                            \
     (table)->items = copy_rows((table)->items, (table)->len, sizeof *(table)->items))

void dfp_profile_view_open(struct dfp_profile *view, const struct dfp_profile *profile, uint32_t scope)
{
    struct selection s = select_all(profile);
    bool *matches = dfp_alloc(profile->scopes.len, sizeof *matches);

    *view = *profile;
    OWN_COPY(&view->scopes);
    OWN_COPY(&view->tags);
    OWN_COPY(&view->counters);
    OWN_COPY(&view->buckets);
    OWN_COPY(&view->visits);
    OWN_COPY(&view->lock_waits);
    OWN_COPY(&view->blocks);
    OWN_COPY(&view->resident);
    view->heap_history = (dfp_keyed_array){0};
    OWN_COPY(&view->series);
    dfp_each (series, &view->series)
        OWN_COPY(&series->samples);
    matches[scope] = true;
    keep_subtrees(view, matches, s.scopes);
    apply(view, &s);
    view->narrowed |= DFP_NARROWED_SCOPES;
    selection_free(&s);
}

void dfp_profile_view_close(struct dfp_profile *view)
{
    dfp_each (series, &view->series)
        free(series->samples.items);
    free(view->series.items);
    free(view->scopes.items);
    free(view->tags.items);
    free(view->counters.items);
    free(view->buckets.items);
    free(view->visits.items);
    free(view->lock_waits.items);
    free(view->blocks.items);
    free(view->resident.items);
    free(view->heap_history.items);
    *view = (struct dfp_profile){0};
}
