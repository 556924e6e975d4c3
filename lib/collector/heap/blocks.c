#include "collector/heap/blocks.h"

/* Past these, a figure is taken for a scribble. Readers refuse a file whose sums overflow. */
#define BLOCK_LIMIT_BYTES (UINT64_C(1) << 47)
#define TOTAL_LIMIT_BYTES (UINT64_C(1) << 61)

enum { PATH_LIMIT = 256 };

/* A block does not keep its scope, which could then never be summarised. Scopes are used again but never
 * freed, so the serial shows whether this is still the same one. */
struct scope_link {
    struct dfp_live_scope *scope;
    uint64_t serial;
};

struct dfp_live_block {
    struct scope_link scope, operation;
    dfp_outputs outputs;
    bool ended; /* in the files, though it still has its slot */
    size_t job_bytes;
    uint64_t job[]; /* a dfp_block_job, with its path */
};

static struct scope_link link_to(struct dfp_live_scope *scope)
{
    return (struct scope_link){scope, scope ? scope->serial : 0};
}

static struct dfp_live_scope *follow(struct scope_link link)
{
    return link.scope && link.scope->serial == link.serial && link.scope->references ? link.scope : NULL;
}

static struct dfp_block_job *job_of(struct dfp_live_block *block)
{
    return (struct dfp_block_job *)block->job;
}

static struct dfp_sample_job *sample_of(struct dfp_live_block *block)
{
    return (struct dfp_sample_job *)job_of(block)->sample;
}

/* ---- Rows ---- */

/* Without `scope`, the row names it by its path. */
static void emit_block(struct dfp_heap *h, struct dfp_live_block *block, struct dfp_live_scope *scope,
                       dfp_outputs outputs)
{
    struct dfp_job *job = dfp_emit(h->emitter, DFP_JOB_BLOCK, outputs, block->job_bytes);
    struct dfp_block_job *row = memcpy(job->payload, block->job, block->job_bytes);

    block->outputs |= outputs;
    if (scope) {
        row->scope = scope->serial;
        row->path_depth = 0;
        dfp_file_under(h->scopes, scope, job);
    }
}

static void emit_carried(struct dfp_heap *h, struct dfp_live_block *block, dfp_outputs outputs)
{
    struct dfp_live_scope *scope = follow(block->scope);

    job_of(block)->carried = true;
    emit_block(h, block, scope && scope->open && !(outputs & ~scope->outputs) ? scope : NULL, outputs);
}

/* While its birth waits with its operation, so does its end, or the two could land in different pieces. */
static void emit_end(struct dfp_heap *h, struct dfp_live_block *block, uint64_t time_ns)
{
    struct dfp_live_scope *operation = follow(block->operation);
    struct dfp_block_end end = {job_of(block)->serial, DFP_MAX(time_ns, sample_of(block)->time_ns),
                                DFP_FATE_FREED};

    if (block->ended)
        return;
    block->ended = true;
    struct dfp_job *job = dfp_emit_value(h->emitter, DFP_JOB_BLOCK_END, block->outputs, end);
    if (operation)
        dfp_file_under(h->scopes, operation, job);
}

void dfp_carry_blocks(struct dfp_heap *h, struct dfp_heap_process *own, dfp_outputs outputs)
{
    dfp_each (held, &own->held) {
        const struct dfp_live_scope *operation = follow(held->block->operation);
        dfp_outputs lacking = outputs & ~(operation && operation->holding ? h->capture->first : 0);
        if (lacking && !held->block->ended)
            emit_carried(h, held->block, lacking);
    }
}

void dfp_list_block_threads(const struct dfp_heap_process *own, dfp_u32_array *ids)
{
    dfp_each (held, &own->held)
        dfp_push(ids, sample_of(held->block)->thread);
}

/* ---- Births ---- */

/* How many frames are the client's, or those of operator new. */
static uint32_t frames_below_caller(struct dfp_heap *h, const struct dfp_live_process *process,
                                    const struct dfp_event *event)
{
    const dfp_u32_array *stack = &h->stacks->locations;
    uint32_t site = dfp_locate(h->stacks, process, event->block.site - 1), depth = 0;

    while (depth < stack->len && stack->items[depth] != site)
        depth++;
    for (size_t i = 0; i < DFP_COUNT(event->block.new_sites); i++) {
        site = event->block.new_sites[i] ? dfp_locate(h->stacks, process, event->block.new_sites[i] - 1) : 0;
        if (depth + 1 < stack->len && stack->items[depth + 1] == site)
            depth++;
    }
    return depth;
}

/* Gives the locations, from the allocator's caller up. */
static const uint32_t *unwind(struct dfp_heap *h, struct dfp_live_process *process,
                              const struct dfp_event *event, struct dfp_sample_job *row)
{
    struct dfp_event sample = {.time_ns = event->time_ns, .sample.user = event->block.user};

    dfp_unwind_sample(h->stacks, process, &sample, row);
    uint32_t own_frames = frames_below_caller(h, process, event);
    if (own_frames == row->depth) { /* the walk did not get that far */
        h->stacks->locations.items[0] = dfp_locate(h->stacks, process, event->block.site - 1);
        row->depth = h->stacks->locations.items[0] != 0;
        row->root = dfp_emit_text(h->emitter, DFP_TRUNCATED_NAME);
        return h->stacks->locations.items;
    }
    if (event->block.frames_bytes)
        dfp_add_python_frames(h->stacks, event->block.frames, event->block.frames_bytes, row);
    own_frames = DFP_MIN(own_frames, row->depth);
    row->depth -= own_frames;
    return h->stacks->locations.items + own_frames;
}

static struct dfp_live_block *new_block(const struct dfp_sample_job *row, const uint32_t *locations,
                                        struct dfp_live_scope *scope)
{
    uint32_t path_depth = scope ? DFP_MIN(scope->depth + 1, PATH_LIMIT) : 0;
    size_t job_bytes =
        sizeof(struct dfp_block_job) + sizeof *row + (row->depth + path_depth) * sizeof *locations;
    struct dfp_live_block *block = dfp_alloc(1, sizeof *block + job_bytes);

    block->job_bytes = job_bytes;
    block->scope = link_to(scope);
    block->operation = link_to(scope ? scope->operation : NULL);
    job_of(block)->path_depth = path_depth;
    *sample_of(block) = *row;
    memcpy(sample_of(block)->locations, locations, row->depth * sizeof *locations);
    for (; scope; scope = scope->parent)
        if (scope->depth < path_depth)
            sample_of(block)->locations[row->depth + scope->depth] = scope->name;
    return block;
}

static struct dfp_live_block *take_sample(struct dfp_heap *h, struct dfp_live_thread *thread,
                                          const struct dfp_event *event)
{
    const struct dfp_birth *birth = &event->block.birth;
    struct dfp_attribution to = dfp_attribute(thread);
    struct dfp_sample_job row = {.time_ns = dfp_capture_ns(h->capture, event->time_ns),
                                 .weight = (int64_t)DFP_MAX(birth->weight, birth->bytes),
                                 .thread = thread->id};
    const uint32_t *locations = unwind(h, thread->process, event, &row);

    row.flags = to.flags;
    if (event->block.source != DFP_HEAP_MALLOC) {
        uint32_t key = dfp_emit_text(h->emitter, "source");
        row.labels =
            dfp_emit_label(h->emitter, 0, key,
                           dfp_emit_text(h->emitter, event->block.source == DFP_HEAP_POOL ? "pool" : "mmap"));
    }
    struct dfp_live_block *block = new_block(&row, locations, to.scope);
    job_of(block)->serial = ++h->last_serial;
    job_of(block)->size = birth->bytes;
    dfp_outputs outputs = dfp_outputs_for(h->samples, thread, to);
    emit_block(h, block, to.scope, outputs);
    thread->outputs |= outputs;
    thread->process->heap->allocated_bytes += (uint64_t)row.weight;
    return block;
}

/* It was allocated with the whole, and had the same chance of being sampled. */
static struct dfp_live_block *take_remainder(struct dfp_heap *h, struct dfp_live_process *process,
                                             const struct dfp_event *event)
{
    struct dfp_live_block *whole = NULL;
    uint64_t bytes = event->block.birth.bytes, time_ns = dfp_capture_ns(h->capture, event->time_ns);

    dfp_each (held, &process->heap->held)
        whole = held->slot == event->block.birth.whole ? held->block : whole;
    if (!whole || bytes > job_of(whole)->size)
        return NULL;
    emit_end(h, whole, time_ns);

    size_t block_bytes = sizeof *whole + whole->job_bytes;
    struct dfp_live_block *part = memcpy(dfp_alloc(1, block_bytes), whole, block_bytes);
    struct dfp_live_scope *scope = follow(part->scope);
    sample_of(part)->weight =
        (int64_t)((double)sample_of(whole)->weight * (double)bytes / (double)job_of(whole)->size);
    sample_of(part)->time_ns = time_ns;
    job_of(part)->serial = ++h->last_serial;
    job_of(part)->size = bytes;
    part->ended = false;
    part->operation = scope && scope->open ? part->operation : link_to(NULL);
    part->outputs = process->outputs | (scope && scope->open ? scope->outputs : 0);
    emit_carried(h, part, scope && scope->open ? scope->outputs : process->outputs);
    return part;
}

static bool is_sane(const struct dfp_heap *h, const struct dfp_birth *birth)
{
    return birth->slot && birth->slot < DFP_RING_WORDS && birth->bytes && birth->bytes < BLOCK_LIMIT_BYTES &&
           birth->weight < BLOCK_LIMIT_BYTES && h->total_weight < TOTAL_LIMIT_BYTES;
}

void dfp_add_block(struct dfp_heap *h, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    struct dfp_heap_process *own = thread->process->heap;
    struct dfp_live_block *block = !is_sane(h, &event->block.birth) || own->held.len == DFP_RING_WORDS ? NULL
                                   : event->block.source == DFP_HEAP_REMAINDER
                                       ? take_remainder(h, thread->process, event)
                                       : take_sample(h, thread, event);

    if (!block) {
        h->capture->figures.stats[DFP_STAT_LOST_HEAP_SAMPLES]++;
        return;
    }
    h->total_weight += (uint64_t)sample_of(block)->weight;
    dfp_push(&own->held, (struct dfp_held_block){(uint32_t)event->block.birth.slot, block});
}

/* ---- Ends ---- */

void dfp_collect_frees(struct dfp_heap *h, struct dfp_heap_process *own, uint64_t until_ns)
{
    uint32_t kept = 0;

    dfp_each (held, &own->held) {
        _Atomic uint64_t *slot = (_Atomic uint64_t *)own->frees->words + held->slot;
        uint64_t word = atomic_load_explicit(slot, memory_order_acquire);
        uint64_t time_ns = word == DFP_SLOT_HELD
                               ? DFP_NEVER
                               : dfp_capture_ns(h->capture, dfp_ticks_ns(&h->hosts->consumers.ticks,
                                                                         word >> DFP_TICKS_SHIFT));
        if (word == DFP_SLOT_HELD || time_ns > until_ns) {
            own->held.items[kept++] = *held;
            continue;
        }
        emit_end(h, held->block, DFP_MIN(time_ns, h->capture->now_ns));
        free(held->block);
        atomic_store_explicit(slot, DFP_SLOT_EMPTY, memory_order_release);
    }
    if (kept < own->held.len)
        own->frees->ring->tail = own->slots_emptied += own->held.len - kept;
    own->held.len = kept;
}

void dfp_forget_blocks(struct dfp_heap_process *own)
{
    dfp_each (held, &own->held)
        free(held->block);
    dfp_array_free(&own->held);
    if (own->frees)
        dfp_consumer_close(own->frees);
    own->frees = NULL;
    own->slots_emptied = 0;
}
