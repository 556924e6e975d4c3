/* What an origin holds in a process is read at the ends of the quarters of its operation's calls there, or of
 * the time if those are few. Going by what is held, and not by what is left at the end, tells a leak from a
 * queue or from a cache that evicts. Each process is tested alone, or a series of short programs would look
 * like growth. */
#include "analysis/heap/growth.h"

#include "base/memory.h"

enum {
    QUARTERS = 4,
    FEWEST_CALLS = 8, /* to go by calls */
    LEAST_RISE = 10,  /* a quarter grows when it has one part in this many of the whole rise */
    SMALLEST_BYTES = 64 << 10,
};

/* How far into a process's work the growth must last, or it is start-up. */
static const double LASTING_CALLS = 0.5, LASTING_ONE_CALL = 0.9;
/* The least part of a long call that growth must take, when it begins late. */
static const double SHORTEST_PART = 1.0 / 3;

/* The most of a long call that may go on freeing everything, as interpreters and destructors do. */
static const double TEARDOWN_PART = 0.2;

/* An operation's calls in one process. */
struct course {
    uint64_t marks_ns[QUARTERS + 1];
    int64_t calls, seen;
    uint32_t instances;
};

/* An origin in one process. */
struct holder {
    uint32_t origin, process, operation;
    struct course course;
    uint64_t first_ns, last_ns; /* of its blocks */
    bool last_is_freed;
    int64_t held[QUARTERS + 1];
    double variance; /* of the rise */
};

struct survey {
    const struct dfp_rollup *rollup;
    DFP_ARRAY(struct course) courses;
    struct dfp_map course_index; /* by process and row, from 1. Row 0 has all the process's operations */
    DFP_ARRAY(struct holder) holders;
    uint32_t *holder_of_block;
};

/* ---- When to look ---- */

static struct course *course_at(struct survey *s, uint32_t process, uint32_t row)
{
    uint32_t *place = dfp_map_slot(&s->course_index, process, row);

    if (!*place)
        *place = dfp_push(&s->courses, (struct course){.marks_ns = {UINT64_MAX}}) + 1;
    return &s->courses.items[*place - 1];
}

static void add_call(struct course *course, const struct dfp_profile *p, const struct dfp_scope *scope)
{
    course->marks_ns[0] = DFP_MIN(course->marks_ns[0], DFP_MAX(scope->start_ns, p->capture.from_ns));
    course->marks_ns[QUARTERS] =
        DFP_MAX(course->marks_ns[QUARTERS], DFP_MIN(scope->end_ns, p->capture.to_ns));
    course->calls += (int64_t)scope->calls;
    course->instances += !(scope->flags & DFP_SCOPE_SUMMARY);
}

static bool goes_by_calls(const struct course *course)
{
    return course->instances >= FEWEST_CALLS && course->instances == course->calls;
}

/* Scopes are in the order in which they began. After a filter, a phase may stand for its operation. */
static void chart_courses(struct survey *s)
{
    const struct dfp_profile *p = s->rollup->profile;

    dfp_each_row (scope, &p->scopes) {
        if (scope->parent || !scope->calls)
            continue;
        add_call(course_at(s, p->threads.items[scope->thread].process, scope->path), p, scope);
        add_call(course_at(s, p->threads.items[scope->thread].process, 0), p, scope);
    }
    dfp_each_row (scope, &p->scopes) {
        if (scope->parent || !scope->calls)
            continue;
        struct course *course = course_at(s, p->threads.items[scope->thread].process, scope->path);
        if (goes_by_calls(course) && course->seen++)
            for (int quarter = 1; quarter < QUARTERS; quarter++)
                if (course->seen - 1 == course->calls * quarter / QUARTERS)
                    course->marks_ns[quarter] = scope->start_ns - 1;
    }
}

/* The nearest row at or above this one whose calls are roots in the process, or else 0. */
static uint32_t operation_of(const struct survey *s, uint32_t process, uint32_t row)
{
    while (row && !dfp_map_get(&s->course_index, process, row))
        row = s->rollup->rows.items[row].parent;
    return row;
}

static struct course life_of(const struct dfp_profile *p, uint32_t process)
{
    const struct dfp_process *row = &p->processes.items[process];

    return (struct course){.marks_ns = {[0] = DFP_MAX(row->start_ns, p->capture.from_ns),
                                        [QUARTERS] = DFP_MIN(row->end_ns, p->capture.to_ns)}};
}

static void list_holders(struct survey *s, const struct dfp_origins *origins)
{
    const struct dfp_profile *p = s->rollup->profile;
    struct dfp_map index = {0};

    for (uint32_t i = 0; i < p->blocks.len; i++) {
        const struct dfp_sample *sample = &p->blocks.items[i].sample;
        uint32_t origin = origins->of_block[i], process = p->threads.items[sample->thread].process;
        uint32_t *place = dfp_map_slot(&index, origin, process);
        if (!*place) {
            uint32_t operation = operation_of(s, process, origins->all.items[origin].row);
            struct course course = operation ? *course_at(s, process, operation) : life_of(p, process);
            *place = dfp_push(&s->holders, (struct holder){origin, process, operation, course,
                                                           .first_ns = sample->time_ns}) +
                     1;
        }
        s->holder_of_block[i] = *place - 1;
        s->holders.items[*place - 1].last_ns = sample->time_ns;
        s->holders.items[*place - 1].last_is_freed = p->blocks.items[i].fate == DFP_FATE_FREED;
    }
    dfp_map_free(&index);
}

static void mark_times(struct holder *holder)
{
    uint64_t *marks_ns = holder->course.marks_ns, end_ns = DFP_MAX(marks_ns[QUARTERS], marks_ns[0]);
    uint64_t latest_ns = end_ns - (uint64_t)((double)(end_ns - marks_ns[0]) * SHORTEST_PART);

    if (holder->course.calls < FEWEST_CALLS) {
        if (holder->last_is_freed && holder->last_ns < end_ns &&
            (double)(end_ns - holder->last_ns) <= (double)(end_ns - marks_ns[0]) * TEARDOWN_PART)
            marks_ns[QUARTERS] = end_ns = holder->last_ns;
        marks_ns[0] = DFP_MAX(marks_ns[0], DFP_MIN(holder->first_ns - (holder->first_ns > 0), latest_ns));
    }
    for (uint64_t quarter = 1; quarter < QUARTERS; quarter++)
        marks_ns[quarter] = marks_ns[0] + (end_ns - marks_ns[0]) / QUARTERS * quarter;
}

/* ---- The test ---- */

static void weigh(struct holder *holder, const struct dfp_block *block)
{
    const uint64_t *marks_ns = holder->course.marks_ns;

    for (int mark = 0; mark <= QUARTERS; mark++)
        holder->held[mark] += dfp_block_held_at(block, marks_ns[mark]) ? block->sample.weight : 0;
    if (dfp_block_held_at(block, marks_ns[0]) != dfp_block_held_at(block, marks_ns[QUARTERS]))
        holder->variance += dfp_block_variance(block);
}

static struct dfp_estimate rise_of(const struct holder *holder)
{
    return (struct dfp_estimate){.bytes = holder->held[QUARTERS] - holder->held[0],
                                 .variance = holder->variance};
}

static bool is_steady(const struct holder *holder)
{
    struct dfp_estimate rise = rise_of(holder);
    int growing = 0;
    bool last_grows = false;

    for (int quarter = 0; quarter < QUARTERS; quarter++)
        growing += last_grows = holder->held[quarter + 1] - holder->held[quarter] >= rise.bytes / LEAST_RISE;
    return rise.bytes >= SMALLEST_BYTES && dfp_is_telling(rise) && last_grows && growing >= QUARTERS - 1;
}

static bool outlasts_start_up(struct survey *s, const struct holder *holder)
{
    if (!holder->operation)
        return true;
    const uint64_t *work_ns = course_at(s, holder->process, 0)->marks_ns;
    return (double)course_at(s, holder->process, holder->operation)->marks_ns[QUARTERS] -
               (double)work_ns[0] >=
           ((double)work_ns[QUARTERS] - (double)work_ns[0]) *
               (holder->course.calls < FEWEST_CALLS ? LASTING_ONE_CALL : LASTING_CALLS);
}

const struct dfp_growth *dfp_growth_by_origin(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                              const struct dfp_origins *origins)
{
    const struct dfp_profile *p = rollup->profile;
    struct dfp_growth *all = dfp_arena_alloc(arena, origins->all.len, sizeof *all);
    struct survey s = {rollup, .holder_of_block = dfp_alloc(p->blocks.len, sizeof *s.holder_of_block)};

    dfp_reserve(&s.courses, 1);
    dfp_reserve(&s.holders, 1);
    chart_courses(&s);
    list_holders(&s, origins);
    dfp_each (holder, &s.holders)
        if (!goes_by_calls(&holder->course))
            mark_times(holder);
    for (uint32_t i = 0; i < p->blocks.len; i++)
        weigh(&s.holders.items[s.holder_of_block[i]], &p->blocks.items[i]);
    dfp_each (holder, &s.holders) {
        const struct course *course = &holder->course;
        struct dfp_growth *growth = &all[holder->origin];
        if (!is_steady(holder))
            continue;
        growth->stopped = (growth->stopped || !growth->rise.bytes) && !outlasts_start_up(&s, holder);
        dfp_estimate_add(&growth->rise, rise_of(holder));
        growth->span_ns =
            DFP_MAX(growth->span_ns, (int64_t)(course->marks_ns[QUARTERS] - course->marks_ns[0]));
        growth->operation = holder->operation;
        growth->calls += course->calls < FEWEST_CALLS ? 0 : course->calls;
    }
    dfp_array_free(&s.courses);
    dfp_array_free(&s.holders);
    dfp_map_free(&s.course_index);
    free(s.holder_of_block);
    return all;
}
