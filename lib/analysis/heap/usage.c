#include "analysis/heap/usage.h"

#include "base/clock.h"
#include "base/memory.h"

#define READING_LAG_NS (200 * DFP_MS)

void dfp_heap_use_add(struct dfp_heap_use *use, const struct dfp_profile *p, const struct dfp_block *block)
{
    struct dfp_estimate estimate = dfp_block_estimate(block);

    if (dfp_block_counts(p, block, DFP_WEIGHT_ALLOCATED))
        dfp_estimate_add(&use->allocated, estimate);
    if (dfp_block_counts(p, block, DFP_WEIGHT_LIVE))
        dfp_estimate_add(&use->live, estimate);
    if (dfp_block_counts(p, block, DFP_WEIGHT_PEAK))
        dfp_estimate_add(&use->peak, estimate);
}

void dfp_heap_use_merge(struct dfp_heap_use *sum, const struct dfp_heap_use *part)
{
    dfp_estimate_add(&sum->allocated, part->allocated);
    dfp_estimate_add(&sum->live, part->live);
    dfp_estimate_add(&sum->peak, part->peak);
}

int64_t dfp_heap_use_margin(const struct dfp_profile *p, const struct dfp_heap_use *use)
{
    if (!use || !dfp_weighs_heap(p))
        return DFP_UNMEASURED;
    enum dfp_weight_id weight = dfp_heap_weight_of(p, dfp_weight_series(p));
    return dfp_margin_of(weight == DFP_WEIGHT_ALLOCATED ? use->allocated
                         : weight == DFP_WEIGHT_LIVE    ? use->live
                                                        : use->peak);
}

/* ---- The resident size ---- */

/* A change in the sums over all processes. */
struct resident_step {
    uint64_t time_ns;
    int64_t bytes, file_bytes;
    int32_t processes;
};

typedef DFP_ARRAY(struct resident_step) resident_steps;

static int by_time(const void *a, const void *b)
{
    return DFP_ORDER(((const struct resident_step *)a)->time_ns, ((const struct resident_step *)b)->time_ns);
}

/* Turns the changes into the sums after each moment at which there was one. */
static void accumulate(resident_steps *steps)
{
    struct resident_step sum = {0};
    uint32_t len = 0;

    dfp_sort(steps, by_time);
    dfp_each (step, steps) {
        sum = (struct resident_step){step->time_ns, sum.bytes + step->bytes,
                                     sum.file_bytes + step->file_bytes, sum.processes + step->processes};
        len -= len && steps->items[len - 1].time_ns == sum.time_ns;
        steps->items[len++] = sum;
    }
    steps->len = len;
}

static resident_steps resident_history(const struct dfp_profile *p)
{
    struct resident_step *latest = dfp_alloc(p->processes.len, sizeof *latest);
    resident_steps steps = {0};

    dfp_each (row, &p->resident) {
        struct resident_step *was = &latest[row->process];
        struct resident_step now = {DFP_MAX(DFP_MAX(row->time_ns, p->capture.from_ns), was->time_ns),
                                    (int64_t)row->bytes, (int64_t)DFP_MIN(row->file_bytes, row->bytes), 1};
        if (now.time_ns > p->processes.items[row->process].end_ns)
            continue;
        dfp_push(&steps, (struct resident_step){now.time_ns, now.bytes - was->bytes,
                                                now.file_bytes - was->file_bytes, 1 - was->processes});
        *was = now;
    }
    for (uint32_t i = 0; i < p->processes.len; i++)
        if (latest[i].processes)
            dfp_push(&steps, (struct resident_step){p->processes.items[i].end_ns + 1, -latest[i].bytes,
                                                    -latest[i].file_bytes, -1});
    accumulate(&steps);
    free(latest);
    return steps;
}

/* A filter of threads has already removed the resident size of each process that it splits. */
static bool has_whole_heap(const struct dfp_profile *p)
{
    return !(p->narrowed & (DFP_NARROWED_SCOPES | DFP_NARROWED_STACKS));
}

/* `resident` may be NULL. */
static struct dfp_memory_point make_point(const struct dfp_profile *p, uint64_t time_ns, int64_t heap_bytes,
                                          const struct resident_step *resident)
{
    struct dfp_memory_point point = {(int64_t)time_ns, heap_bytes, DFP_UNMEASURED, DFP_UNMEASURED,
                                     DFP_UNMEASURED};

    if (resident && resident->processes) {
        point.resident_bytes = resident->bytes;
        point.file_bytes = resident->file_bytes;
        point.other_bytes = dfp_measured_if(has_whole_heap(p),
                                            DFP_MAX(resident->bytes - resident->file_bytes - heap_bytes, 0));
    }
    return point;
}

/* The resident size is read only now and then, and stays up when blocks are freed. So it is held against the
 * most that the heap was just before, or a program that is freeing everything at its exit would seem to have
 * memory that the heap never explained. */
static int64_t heap_before_reading(const struct dfp_profile *p, uint64_t time_ns)
{
    const dfp_keyed_array history = p->heap_history;
    int64_t held = 0, most = 0;

    for (uint32_t i = 0; i < history.len && dfp_step_ns(&history.items[i]) <= time_ns; i++) {
        held += dfp_step_bytes(p, &history.items[i]);
        most = dfp_step_ns(&history.items[i]) + READING_LAG_NS > time_ns ? DFP_MAX(most, held) : held;
    }
    return most;
}

static struct dfp_memory_point find_most_resident(const struct dfp_profile *p)
{
    resident_steps steps = resident_history(p);
    const struct resident_step *most = steps.items;

    dfp_each (step, &steps)
        most = step->bytes > most->bytes ? step : most;
    uint64_t time_ns = most ? most->time_ns : p->capture.from_ns;
    struct dfp_memory_point point = make_point(p, time_ns, heap_before_reading(p, time_ns), most);
    dfp_array_free(&steps);
    return point;
}

const struct dfp_heap_totals *dfp_heap_totals_of(struct dfp_arena *arena, const struct dfp_profile *p)
{
    if (!dfp_has_heap(p))
        return NULL;
    struct dfp_heap_totals totals = {.peak_ns = (int64_t)p->peak_ns, .most_resident = find_most_resident(p)};

    dfp_each (block, &p->blocks) {
        dfp_heap_use_add(&totals.use, p, block);
        if (block->fate == DFP_FATE_EXITED)
            dfp_estimate_add(&totals.exited, dfp_block_estimate(block));
        else if (block->fate == DFP_FATE_UNKNOWN)
            dfp_estimate_add(&totals.unknown, dfp_block_estimate(block));
    }
    return dfp_keep(arena, totals);
}

/* Where the heap stands still, a point is at the end of its step, to have the latest resident size. */
dfp_memory_points dfp_memory_over_time(struct dfp_arena *arena, const struct dfp_profile *p, uint32_t count)
{
    const dfp_keyed_array heap = p->heap_history;
    resident_steps resident = resident_history(p);
    uint64_t from_ns = p->capture.from_ns, span_ns = p->capture.to_ns - from_ns;
    dfp_memory_points points = {0};
    int64_t held = 0;

    for (uint32_t i = 1, next = 0, read = 0; i <= count; i++) {
        uint64_t end_ns = from_ns + (uint64_t)((unsigned __int128)span_ns * i / count), most_ns = end_ns;
        int64_t most = held;
        if (next < heap.len && dfp_step_ns(&heap.items[next]) <= end_ns)
            most_ns = from_ns + (uint64_t)((unsigned __int128)span_ns * (i - 1) / count);
        for (; next < heap.len && dfp_step_ns(&heap.items[next]) <= end_ns; next++) {
            held += dfp_step_bytes(p, &heap.items[next]);
            most_ns = held > most ? dfp_step_ns(&heap.items[next]) : most_ns;
            most = DFP_MAX(most, held);
        }
        while (read < resident.len && resident.items[read].time_ns <= most_ns)
            read++;
        dfp_add(arena, &points, make_point(p, most_ns, most, read ? &resident.items[read - 1] : NULL));
    }
    dfp_array_free(&resident);
    return points;
}
