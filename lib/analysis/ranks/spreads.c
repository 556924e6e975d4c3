#include "analysis/ranks/spreads.h"

#include "analysis/calls/calls.h"
#include "analysis/figures.h"
#include "analysis/ranks/ranks.h"
#include "analysis/ranks/thinning.h"
#include "base/memory.h"

#include <math.h>

#define WAITING_MATTERS 0.05 /* of a scope's samples */
#define SAVING_MATTERS 0.01  /* of the run */
#define SHARED_WORK_SLACK 4  /* a thread may do this many times less of the shared work, for its size */

enum { SAMPLES_TO_CHOOSE_BY = 1 << 15 };

/* ---- Members ---- */

/* The one with the most samples, or without them the most scopes. */
static uint32_t busiest_process(const struct dfp_rollup *rollup)
{
    const struct dfp_profile *p = rollup->profile;
    bool several = false;

    dfp_each_row (thread, &p->threads)
        several |= thread->process != 1;
    if (!several)
        return 1;

    int64_t *load = dfp_alloc(p->processes.len, sizeof *load);
    uint32_t busiest = 0;
    if (rollup->cpu && rollup->cpu->samples.len)
        dfp_each (sample, &rollup->cpu->samples)
            load[p->threads.items[sample->thread].process] += sample->weight;
    else
        dfp_each_row (scope, &p->scopes)
            load[p->threads.items[scope->thread].process]++;
    for (uint32_t i = 1; i < p->processes.len; i++)
        busiest = load[i] > load[busiest] ? i : busiest;
    free(load);
    return busiest;
}

static void enrol_threads(struct dfp_spreads *b)
{
    const struct dfp_profile *p = b->rollup->profile;
    uint32_t process = busiest_process(b->rollup);

    b->members.len = 0;
    b->member_of = dfp_alloc(p->threads.len, sizeof *b->member_of);
    for (uint32_t i = 1; i < p->threads.len; i++)
        if (p->threads.items[i].process == process)
            b->member_of[i] = dfp_push(&b->members, i) + 1;
}

/* ---- Cells ---- */

/* The pointer lasts until the next call. */
static struct dfp_member_cell *cell_at(struct dfp_spreads *b, uint32_t path, uint32_t member)
{
    uint32_t *at = dfp_map_slot(&b->cell_index, path, member);

    *at = *at ?: dfp_push(&b->cells, (struct dfp_member_cell){.path = path, .member = member}) + 1;
    return &b->cells.items[*at - 1];
}

/* Sets cell_of_scope to one more than the place of the cell that a scope's own thread has for it. */
static void add_exact_time(struct dfp_spreads *b, uint32_t *cell_of_scope)
{
    const struct dfp_profile *p = b->rollup->profile;

    dfp_each_row (scope, &p->scopes) {
        /* The thread that begins a lifecycle does not spend it. */
        if (!b->member_of[scope->thread] || scope->flags & DFP_SCOPE_UNTIMED ||
            (!b->of_ranks && scope->flags & (DFP_SCOPE_DETACHED | DFP_SCOPE_IMPLICIT)))
            continue;
        struct dfp_member_cell *cell = cell_at(b, scope->path, b->member_of[scope->thread] - 1);
        cell_of_scope[scope - p->scopes.items] = (uint32_t)(cell - b->cells.items) + 1;
        cell->unclosed |= scope->flags & DFP_SCOPE_UNCLOSED;
        if (!(scope->flags & DFP_SCOPE_UNCLOSED)) {
            cell->calls += (int64_t)scope->calls;
            cell->duration_ns += (int64_t)scope->duration_ns;
            if (!scope->parent || p->scopes.items[scope->parent].thread != scope->thread)
                b->busy_ns[cell->member] += (double)scope->duration_ns;
        }
    }
    dfp_each (visit, &p->visits)
        if (b->member_of[visit->thread] && !b->of_ranks)
            cell_at(b, p->scopes.items[visit->scope].path, b->member_of[visit->thread] - 1)->visit_ns +=
                (double)(visit->end_ns - visit->start_ns);
}

/* By stack, what a thread is doing: its nearest own function, or the library function that this called. For
 * the caller to free. */
static uint32_t *find_duties(const struct dfp_rollup *rollup)
{
    const struct dfp_profile *p = rollup->profile;
    uint32_t *duties = dfp_alloc(p->stacks.len, sizeof *duties);

    for (uint32_t i = 1; i < p->stacks.len; i++) {
        uint32_t parent = p->stacks.items[i].parent, function = dfp_leaf_function(p, i);
        bool called_by_own = parent && rollup->own_callers[parent] == dfp_leaf_function(p, parent);
        duties[i] = rollup->own_callers[i] == function || called_by_own ? function : duties[parent];
    }
    return duties;
}

/* Helper threads and coordinators are not expected to keep up with workers. The threads that share a scope's
 * work are those that run its hottest function among the ones seen on several threads. This gives, by path,
 * one more than that function, or 0; for the caller to free. Some of the samples are enough to choose it. */
static uint32_t *choose_shared_functions(const struct dfp_spreads *b, const uint32_t *duties)
{
    const struct dfp_profile *p = b->rollup->profile;
    uint32_t *functions = dfp_alloc(p->paths.len, sizeof *functions);
    struct dfp_thinning picks = dfp_thinning_of(b->rollup, SAMPLES_TO_CHOOSE_BY);
    int64_t weight;
    struct dfp_tally totals = {0}; /* `other` is the only member that ran it, or -1 for several */

    for (const struct dfp_sample *sample; !b->of_ranks && (sample = dfp_next_pick(&picks, &weight));) {
        uint32_t member = b->member_of[sample->thread];
        if (!member || b->waits_at[sample->stack])
            continue;
        struct dfp_sum *total =
            dfp_tally_at(&totals, p->scopes.items[sample->scope].path, duties[sample->stack]);
        total->amount += weight;
        total->other = !total->other || total->other == member ? (int64_t)member : -1;
    }
    dfp_tally_rank(&totals);
    dfp_each (total, &totals.sums)
        if (total->other < 0 && !functions[total->a])
            functions[total->a] = (uint32_t)total->b + 1;
    dfp_tally_free(&totals);
    return functions;
}

static void add_own_samples(struct dfp_spreads *b, const uint32_t *cell_of_scope)
{
    const struct dfp_profile *p = b->rollup->profile;
    uint32_t *duties = find_duties(b->rollup), *shared_functions = choose_shared_functions(b, duties);

    dfp_each (sample, &b->rollup->cpu->samples) {
        uint32_t member = b->member_of[sample->thread], known = cell_of_scope[sample->scope];
        if (!member || (!sample->scope && p->paths.len > 1))
            continue;
        struct dfp_member_cell *cell = known && b->cells.items[known - 1].member == member - 1
                                           ? &b->cells.items[known - 1]
                                           : cell_at(b, p->scopes.items[sample->scope].path, member - 1);
        cell->samples += sample->weight;
        if (b->waits_at[sample->stack])
            cell->waiting_samples += sample->weight;
        else if (shared_functions[cell->path] == duties[sample->stack] + 1)
            cell->shared_samples += sample->weight;
    }
    free(shared_functions);
    free(duties);
}

static void find_who_shares_work(struct dfp_spreads *b)
{
    struct {
        int64_t shared, all;
    } *paths = dfp_alloc(b->rollup->profile->paths.len, sizeof *paths);

    dfp_each (cell, &b->cells) {
        paths[cell->path].shared += cell->shared_samples;
        paths[cell->path].all += cell->samples - cell->waiting_samples;
    }
    dfp_each (cell, &b->cells)
        cell->shares_work =
            cell->shared_samples > 0 &&
            SHARED_WORK_SLACK * dfp_share(cell->shared_samples, cell->samples - cell->waiting_samples) >=
                dfp_share(paths[cell->path].shared, paths[cell->path].all);
    free(paths);
}

/* Deeper paths have higher ids, and cells made on the way up join their path's list. */
static void make_samples_inclusive(struct dfp_spreads *b)
{
    const struct dfp_profile *p = b->rollup->profile;
    dfp_u32_array *lists = dfp_alloc(p->paths.len, sizeof *lists);

    for (uint32_t i = 0; i < b->cells.len; i++)
        dfp_push(&lists[b->cells.items[i].path], i);
    for (uint32_t path = p->paths.len; path-- > 0;) {
        uint32_t parent = p->paths.items[path].parent;
        for (uint32_t i = 0; parent && i < lists[path].len; i++) {
            struct dfp_member_cell child = b->cells.items[lists[path].items[i]];
            uint32_t known = b->cells.len;
            struct dfp_member_cell *cell = cell_at(b, parent, child.member);
            cell->samples += child.samples;
            cell->waiting_samples += child.waiting_samples;
            if (b->cells.len > known)
                dfp_push(&lists[parent], known);
        }
        dfp_array_free(&lists[path]);
    }
    free(lists);
}

static void add_samples(struct dfp_spreads *b, const uint32_t *cell_of_scope)
{
    b->waits_at = dfp_waiting_stacks(b->rollup->profile, b->of_ranks);
    add_own_samples(b, cell_of_scope);
    find_who_shares_work(b);
    make_samples_inclusive(b);
}

/* ---- Rows ---- */

/* A rank that skips a scope is idle in it. A thread that skips one has other duties. */
bool dfp_cell_counts(const struct dfp_spreads *b, const struct dfp_spread_row *row,
                     const struct dfp_member_cell *cell)
{
    if (b->of_ranks)
        return !cell || !cell->unclosed || row->basis == DFP_BY_SAMPLES;
    return cell && (row->basis == DFP_BY_DURATIONS ? cell->calls > 0
                    : row->basis == DFP_BY_VISITS  ? cell->visit_ns > 0
                                                   : cell->shares_work);
}

double dfp_cell_time_ns(const struct dfp_spreads *b, const struct dfp_spread_row *row,
                        const struct dfp_member_cell *cell)
{
    return !cell                            ? 0
           : row->basis == DFP_BY_DURATIONS ? (double)cell->duration_ns
           : row->basis == DFP_BY_VISITS    ? cell->visit_ns
                                            : (double)cell->samples * b->period_ns;
}

double dfp_cell_work_ns(const struct dfp_spreads *b, const struct dfp_member_cell *cell)
{
    return cell ? ((double)cell->samples - (double)cell->waiting_samples) * b->period_ns : 0;
}

/* Takes the first basis that has at least two members. */
static bool choose_basis(const struct dfp_spreads *b, struct dfp_spread_row *row)
{
    uint32_t cells = b->cells_of.starts[row->path + 1] - b->cells_of.starts[row->path];

    for (row->basis = DFP_BY_DURATIONS; row->basis <= DFP_BY_SAMPLES; row->basis++) {
        double total_ns = 0;
        row->members = b->of_ranks ? b->members.len - cells : 0;
        dfp_each_member (i, &b->cells_of, row->path) {
            if (dfp_cell_counts(b, row, &b->cells.items[*i])) {
                row->members++;
                total_ns += dfp_cell_time_ns(b, row, &b->cells.items[*i]);
            }
        }
        if (row->members > 1 && total_ns > 0)
            return true;
    }
    return false;
}

static void add_to_spread(struct dfp_spread *spread, uint32_t member, double ns, uint32_t members)
{
    spread->min_ns = fmin(spread->min_ns, ns);
    spread->mean_ns += ns / members;
    if (ns > spread->max_ns || (ns == spread->max_ns && member < spread->slowest)) {
        spread->max_ns = ns;
        spread->slowest = member;
    }
}

/* Gives whether all the members were alive at one moment. */
static bool measure(const struct dfp_spreads *b, struct dfp_spread_row *row)
{
    const struct dfp_thread *threads = b->rollup->profile->threads.items;
    uint64_t last_start_ns = 0, first_end_ns = UINT64_MAX;
    uint32_t idle = row->members;

    row->time = row->work = (struct dfp_spread){.min_ns = INFINITY, .max_ns = -INFINITY};
    dfp_each_member (i, &b->cells_of, row->path) {
        const struct dfp_member_cell *cell = &b->cells.items[*i];
        if (!dfp_cell_counts(b, row, cell))
            continue;
        idle--;
        add_to_spread(&row->time, cell->member, dfp_cell_time_ns(b, row, cell), row->members);
        add_to_spread(&row->work, cell->member, dfp_cell_work_ns(b, cell), row->members);
        row->samples += cell->samples;
        row->waiting_samples += cell->waiting_samples;
        if (!b->of_ranks) {
            last_start_ns = DFP_MAX(last_start_ns, threads[b->members.items[cell->member]].start_ns);
            first_end_ns = DFP_MIN(first_end_ns, threads[b->members.items[cell->member]].end_ns);
        }
    }
    if (idle)
        row->time.min_ns = row->work.min_ns = 0;
    return last_start_ns <= first_end_ns;
}

/* The largest of n equal counts lies about sqrt(2 ln n) standard errors above their mean by chance alone. */
static bool is_beyond_chance(const struct dfp_spreads *b, const struct dfp_spread_row *row,
                             const struct dfp_spread *spread)
{
    double error_ns = sqrt(fmax(spread->mean_ns, b->period_ns) * b->period_ns);
    return dfp_spread_saving_ns(spread) > (sqrt(2 * log(row->members)) + 1) * error_ns;
}

/* A pool's threads take calls as they come, so one that had more of this scope may have had less of another.
 */
static bool is_only_the_mix(const struct dfp_spreads *b, const struct dfp_spread_row *row, uint32_t slowest)
{
    int64_t fewest_calls = INT64_MAX, most_calls = 0;
    double mean_busy_ns = 0;

    if (b->of_ranks || row->basis != DFP_BY_DURATIONS)
        return false;
    dfp_each_member (i, &b->cells_of, row->path) {
        const struct dfp_member_cell *cell = &b->cells.items[*i];
        if (!dfp_cell_counts(b, row, cell))
            continue;
        fewest_calls = DFP_MIN(fewest_calls, cell->calls);
        most_calls = DFP_MAX(most_calls, cell->calls);
        mean_busy_ns += b->busy_ns[cell->member] / row->members;
    }
    return fewest_calls < most_calls && b->busy_ns[slowest] < (1 + DFP_IMBALANCE_FINDING) * mean_busy_ns;
}

static void judge(const struct dfp_spreads *b, struct dfp_spread_row *row, bool side_by_side)
{
    const struct dfp_capture *capture = &b->rollup->profile->capture;

    row->by_work =
        row->waiting_samples > 0 && (dfp_share(row->waiting_samples, row->samples) >= WAITING_MATTERS ||
                                     dfp_spread_saving_ns(&row->work) > dfp_spread_saving_ns(&row->time));
    const struct dfp_spread *spread = dfp_judged_spread(row);
    bool sampled = row->by_work || row->basis == DFP_BY_SAMPLES;
    double saving_ns = dfp_spread_saving_ns(spread);
    row->imbalanced = side_by_side && saving_ns >= DFP_IMBALANCE_FINDING * spread->mean_ns * (1 - 1e-9) &&
                      saving_ns > SAVING_MATTERS * (double)(capture->to_ns - capture->from_ns) &&
                      (!sampled || is_beyond_chance(b, row, spread)) &&
                      !is_only_the_mix(b, row, spread->slowest);
}

static int by_saving(const void *a, const void *b)
{
    const struct dfp_spread_row *x = a, *y = b;
    return DFP_ORDER(dfp_spread_saving_ns(dfp_judged_spread(y)), dfp_spread_saving_ns(dfp_judged_spread(x)))
               ?: DFP_ORDER(x->path, y->path);
}

void dfp_spreads_init(struct dfp_spreads *b, const struct dfp_rollup *rollup)
{
    const struct dfp_profile *p = rollup->profile;

    *b =
        (struct dfp_spreads){.rollup = rollup, .period_ns = rollup->cpu ? (double)rollup->cpu->period_ns : 0};
    dfp_profile_ranks(p, &b->members);
    b->of_ranks = b->members.len > 1;
    /* A filter on threads or processes leaves other ranks empty, not idle. */
    if (b->of_ranks && p->narrowed & DFP_NARROWED_THREADS)
        return;
    if (b->of_ranks)
        b->member_of = dfp_rank_places(p, &b->members);
    else
        enrol_threads(b);
    if (b->members.len < 2)
        return;
    b->busy_ns = dfp_alloc(b->members.len, sizeof *b->busy_ns);
    uint32_t *cell_of_scope = dfp_alloc(p->scopes.len, sizeof *cell_of_scope);
    add_exact_time(b, cell_of_scope);
    if (b->period_ns > 0)
        add_samples(b, cell_of_scope);
    free(cell_of_scope);
    b->cells_of = dfp_group_by(&b->cells, path, p->paths.len);
    for (uint32_t path = 0; path < p->paths.len; path++) {
        struct dfp_spread_row row = {.path = path};
        if (choose_basis(b, &row)) {
            judge(b, &row, measure(b, &row));
            dfp_push(&b->rows, row);
        }
    }
    dfp_sort(&b->rows, by_saving);
}

void dfp_spreads_deinit(struct dfp_spreads *b)
{
    dfp_array_free(&b->members);
    dfp_array_free(&b->cells);
    dfp_array_free(&b->rows);
    dfp_map_free(&b->cell_index);
    dfp_groups_free(&b->cells_of);
    free(b->member_of);
    free(b->busy_ns);
    free(b->waits_at);
}

char *dfp_member_name(const struct dfp_spreads *b, uint32_t member)
{
    const struct dfp_profile *p = b->rollup->profile;

    if (b->of_ranks)
        return dfp_format("rank %u", b->members.items[member]);
    const struct dfp_thread *thread = &p->threads.items[b->members.items[member]];
    if (!thread->name)
        return dfp_format("thread %llu", (unsigned long long)thread->tid);
    return dfp_format("thread %llu (%s)", (unsigned long long)thread->tid, dfp_text(p, thread->name));
}

const char *dfp_spread_row_name(struct dfp_arena *arena, const struct dfp_spreads *b,
                                const struct dfp_spread_row *row)
{
    return dfp_row_path(arena, b->rollup, row->path);
}
