#include "profile/heap.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/totals.h"

#include <string.h>

/* ---- Fates ---- */

/* Both are walked in the order of their serials. */
static void apply_ends(struct dfp_profile *p)
{
    dfp_keyed_array blocks = {0}, ends = {0};
    uint32_t next = 0;

    for (uint32_t i = 0; p->block_ends.len && i < p->blocks.len; i++)
        dfp_push(&blocks, (struct dfp_keyed){p->blocks.items[i].serial, i});
    for (uint32_t i = 0; i < p->block_ends.len; i++)
        dfp_push(&ends, (struct dfp_keyed){p->block_ends.items[i].serial, i});
    dfp_sort_keyed(&blocks);
    dfp_sort_keyed(&ends);
    dfp_each (row, &blocks) {
        struct dfp_block *block = &p->blocks.items[row->id];
        while (next < ends.len && ends.items[next].key < row->key)
            next++;
        if (next < ends.len && ends.items[next].key == row->key && block->fate == DFP_FATE_LIVE) {
            block->fate = p->block_ends.items[ends.items[next].id].fate;
            block->end_ns = p->block_ends.items[ends.items[next].id].time_ns;
        }
    }
    dfp_array_free(&p->block_ends);
    dfp_array_free(&blocks);
    dfp_array_free(&ends);
}

/* A master and its workers end at about the same time, and exits may be timed only by a look at /proc. */
#define HEIR_SLACK_NS (250 * DFP_MS)

/* What became of a process's memory. */
struct process_end {
    bool execed;
    uint64_t heir_ns; /* when it last forked a child that outlived it; else 0 */
};

static struct process_end *find_process_ends(const struct dfp_profile *p, uint64_t flushed_ns)
{
    struct process_end *ends = dfp_alloc(p->processes.len, sizeof *ends);
    uint64_t *shared_to_ns =
        dfp_alloc(p->processes.len, sizeof *shared_to_ns); /* by its forked descendants */

    for (uint32_t i = p->processes.len - 1; i > 0; i--) {
        const struct dfp_process *child = &p->processes.items[i];
        uint64_t end_ns = DFP_MAX(shared_to_ns[i],
                                  child->end_ns && child->end_ns < flushed_ns ? child->end_ns : UINT64_MAX);
        struct process_end *parent = &ends[child->parent];
        parent->execed |= dfp_follows_exec(p, child);
        if (!(child->flags & DFP_PROCESS_FORKED))
            continue;
        shared_to_ns[child->parent] = DFP_MAX(shared_to_ns[child->parent], end_ns);
        if (end_ns > p->processes.items[child->parent].end_ns + HEIR_SLACK_NS)
            parent->heir_ns = DFP_MAX(parent->heir_ns, child->start_ns);
    }
    free(shared_to_ns);
    return ends;
}

/* A daemon goes on with the blocks of the parent that has exited, and nobody sees whether it frees them. */
void dfp_heap_settle(struct dfp_profile *p, uint64_t flushed_ns)
{
    apply_ends(p);
    struct process_end *ends = p->blocks.len ? find_process_ends(p, flushed_ns) : NULL;

    dfp_each (block, &p->blocks) {
        uint32_t process = p->threads.items[block->sample.thread].process;
        uint64_t exit_ns = p->processes.items[process].end_ns;
        p->capture.to_ns = DFP_MAX(p->capture.to_ns, DFP_MAX(block->sample.time_ns, block->end_ns));
        if (block->fate == DFP_FATE_LIVE && exit_ns && exit_ns < flushed_ns &&
            block->end_ns == block->sample.time_ns) {
            block->end_ns = exit_ns;
            block->fate = ends[process].execed                            ? DFP_FATE_EXECED
                          : block->sample.time_ns < ends[process].heir_ns ? DFP_FATE_UNKNOWN
                                                                          : DFP_FATE_EXITED;
        }
    }
    dfp_each (block, &p->blocks) {
        if (block->fate == DFP_FATE_LIVE && block->end_ns == block->sample.time_ns)
            block->end_ns = p->capture.to_ns;
        block->end_ns = DFP_MAX(block->end_ns, block->sample.time_ns);
    }
    free(ends);
}

/* ---- Scopes that ended before the profile begins ---- */

static bool names_scope(const struct dfp_profile *p, uint32_t label)
{
    return !strcmp(dfp_text(p, p->labels.items[label].key), DFP_SCOPE_LABEL);
}

static uint32_t *paths_of_labels(struct dfp_profile *p)
{
    uint32_t *paths = dfp_alloc(p->labels.len, sizeof *paths);
    bool *used = dfp_alloc(p->labels.len, sizeof *used);

    dfp_each (block, &p->blocks)
        used[block->sample.labels] |= !block->sample.scope;
    for (uint32_t i = p->labels.len - 1; i > 0; i--)
        used[p->labels.items[i].parent] |= used[i];
    for (uint32_t i = 1; i < p->labels.len; i++)
        if (used[i] && names_scope(p, i))
            paths[i] = dfp_profile_path(p, paths[p->labels.items[i].parent], p->labels.items[i].text);
    free(used);
    return paths;
}

void dfp_heap_restore_scopes(struct dfp_profile *p, const uint32_t *paths)
{
    if (!p->blocks.len)
        return;
    uint32_t *by_label = paths ? NULL : paths_of_labels(p);
    uint32_t *scopes = dfp_alloc(p->paths.len, sizeof *scopes);
    dfp_u32_array missing = {0};

    dfp_each (block, &p->blocks) {
        uint32_t path = paths ? paths[block - p->blocks.items] : by_label[block->sample.labels];
        while (block->sample.labels && names_scope(p, block->sample.labels))
            block->sample.labels = p->labels.items[block->sample.labels].parent;
        if (block->sample.scope)
            continue;
        for (uint32_t next = path; next && !scopes[next]; next = p->paths.items[next].parent)
            dfp_push(&missing, next);
        while (missing.len) {
            uint32_t next = missing.items[--missing.len], parent = scopes[p->paths.items[next].parent];
            scopes[next] = dfp_push(
                &p->scopes,
                (struct dfp_scope){.start_ns = p->capture.from_ns,
                                   .end_ns = p->capture.from_ns,
                                   .parent = parent,
                                   .thread = block->sample.thread,
                                   .name = p->paths.items[next].name,
                                   .flags = DFP_SCOPE_SUMMARY,
                                   .path = next,
                                   .operation = parent ? p->scopes.items[parent].operation : p->scopes.len});
        }
        block->sample.scope = scopes[path];
    }
    dfp_array_free(&missing);
    free(scopes);
    free(by_label);
}

/* ---- The weights ---- */

static void derive_history(struct dfp_profile *p)
{
    dfp_keyed_array *steps = &p->heap_history;

    steps->len = 0;
    dfp_reserve(steps, 2 * (size_t)p->blocks.len);
    for (uint32_t i = 0; i < p->blocks.len; i++) {
        const struct dfp_block *block = &p->blocks.items[i];
        uint64_t from_ns = DFP_MAX(block->sample.time_ns, p->capture.from_ns);
        if (dfp_block_gone_ns(block) <= from_ns)
            continue;
        dfp_push(steps, (struct dfp_keyed){from_ns << 1 | 1, i});
        dfp_push(steps, (struct dfp_keyed){dfp_block_gone_ns(block) << 1, i});
    }
    dfp_sort_keyed(steps);
}

/* The first of the highest moments. */
static uint64_t find_peak(const struct dfp_profile *p)
{
    uint64_t peak_ns = p->capture.from_ns;
    int64_t held = 0, most = 0;

    dfp_each (step, &p->heap_history) {
        held += dfp_step_bytes(p, step);
        peak_ns = held > most ? dfp_step_ns(step) : peak_ns;
        most = DFP_MAX(most, held);
    }
    return peak_ns;
}

bool dfp_block_counts(const struct dfp_profile *p, const struct dfp_block *block, enum dfp_weight_id weight)
{
    return weight == DFP_WEIGHT_ALLOCATED ? !block->carried
           : weight == DFP_WEIGHT_LIVE    ? dfp_block_is_live(block)
                                          : dfp_block_held_at(block, p->peak_ns);
}

static int by_block_time(const void *a, const void *b)
{
    const struct dfp_block *x = a, *y = b;
    return x->sample.time_ns != y->sample.time_ns ? DFP_ORDER(x->sample.time_ns, y->sample.time_ns)
                                                  : DFP_ORDER(x->serial, y->serial);
}

static void fill_series(struct dfp_profile *p, enum dfp_weight_id weight)
{
    struct dfp_series *series = dfp_series_of(p, weight);

    if (!series) {
        dfp_add_series_of(p, weight, 0);
        series = dfp_last(&p->series);
    }
    if (!(series->flags & DFP_SERIES_HEAP)) /* also of a file that stores a series of this name */
        *series = (struct dfp_series){.name = series->name,
                                      .unit = dfp_profile_text(p, DFP_UNIT_BYTES),
                                      .flags = DFP_SERIES_TIMED | DFP_SERIES_ESTIMATE | DFP_SERIES_HEAP,
                                      .total = DFP_UNMEASURED,
                                      .samples = series->samples};
    series->samples.len = 0;
    dfp_each (block, &p->blocks) {
        struct dfp_sample sample = block->sample;
        sample.time_ns = DFP_MAX(sample.time_ns, p->capture.from_ns);
        if (dfp_block_counts(p, block, weight))
            dfp_push(&series->samples, sample);
    }
}

void dfp_heap_derive(struct dfp_profile *p)
{
    if (!dfp_has_heap(p)) {
        p->blocks.len = p->resident.len = p->heap_history.len = 0;
        return;
    }
    for (uint32_t i = 1; i < p->blocks.len; i++)
        if (by_block_time(&p->blocks.items[i - 1], &p->blocks.items[i]) > 0)
            dfp_sort(&p->blocks, by_block_time);
    derive_history(p);
    p->peak_ns = find_peak(p);
    fill_series(p, DFP_WEIGHT_ALLOCATED);
    fill_series(p, DFP_WEIGHT_LIVE);
    fill_series(p, DFP_WEIGHT_PEAK);
}

void dfp_heap_remove_series(struct dfp_profile *p)
{
    uint32_t kept = 0, chosen = p->default_series;

    p->default_series = 0;
    for (uint32_t i = 0; i < p->series.len; i++) {
        if (p->series.items[i].flags & DFP_SERIES_HEAP)
            continue;
        p->default_series = i == chosen ? kept : p->default_series;
        p->series.items[kept++] = p->series.items[i];
    }
    p->series.len = kept;
}
