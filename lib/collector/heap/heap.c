#include "collector/heap/heap.h"

#include "base/text.h"
#include "sampler/proc.h"
#include "symbols/maps.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* A program is looked at often while it is young, so that a short one has a resident size too. */
#define FIRST_PAUSE_NS (4 * DFP_MS)
#define LAST_PAUSE_NS (100 * DFP_MS)
/* A program that is still running gets this long to load the library. */
#define LOADING_NS (500 * DFP_MS)

/* The pauses for each process and for each block keep looks and scans to a few percent of a CPU. */
enum { PAUSE_NS_A_PROCESS = 500 * 1000, PAUSE_NS_A_BLOCK = 50 };

/* A program that holds this much, and has allocated under a quarter of it, gets its memory elsewhere. */
enum { UNEXPLAINED_BYTES = 64 << 20, UNEXPLAINED_FACTOR = 4 };

#define NOT_RECORDED ", so its calls of malloc are not recorded"

/* ---- Whether the heap can be seen ---- */

static void look_for_library(const struct dfp_mapping *mapping, bool executable, void *found)
{
    *(bool *)found |=
        executable && !strncmp(dfp_basename(mapping->path), DFP_HEAP_LIBRARY, strlen(DFP_HEAP_LIBRARY));
}

static bool has_library(pid_t pid)
{
    bool found = false;

    dfp_maps_visit(pid, look_for_library, &found);
    return found;
}

static void warn_of_no_library(struct dfp_heap *h, const char *program)
{
    dfp_warn(h->emitter, "%s did not load " DFP_HEAP_LIBRARY NOT_RECORDED "; %s", program,
             h->capture->launcher && !h->capture->attached
                 ? "a static or setuid program cannot, nor one that is run without LD_PRELOAD"
                 : "put that first in LD_PRELOAD, or link with -ldfprof-heap");
}

int dfp_heap_choose(struct dfp_heap *h, const dfp_u32_array *targets, struct dfp_error *err)
{
    struct dfp_settings *settings = &h->capture->settings;
    bool loaded = !h->capture->launcher && has_library(h->capture->root_pid);
    struct dfp_proc_stat root;

    if (loaded && !settings->heap_is_set)
        settings->heap_distance = DFP_DEFAULT_HEAP_DISTANCE;
    if (!settings->heap_distance)
        return 0;
    dfp_each (pid, targets)
        loaded = loaded || has_library((pid_t)*pid);
    if (h->capture->attached && !loaded)
        return dfp_fail(err, -ENOTSUP, "start it under 'dfprof record --heap', or link it with -ldfprof-heap",
                        "--heap cannot attach to a running process that has not loaded " DFP_HEAP_LIBRARY);
    if (!h->capture->launcher && !loaded && dfp_proc_stat(h->capture->root_pid, &root))
        warn_of_no_library(h, root.name);
    return 0;
}

static uint64_t sight_of(const struct dfp_live_process *process)
{
    const struct dfp_consumer *frees = process->heap ? process->heap->frees : NULL;
    return frees ? *(const volatile uint64_t *)frees->words : DFP_HEAP_NO_LIBRARY;
}

static void note_sight(struct dfp_heap *h, const struct dfp_live_process *process)
{
    if (sight_of(process) == DFP_HEAP_SEEN)
        h->capture->heap_sample_bytes = h->capture->settings.heap_distance;
}

/* A fork has its parent's program, which is judged there. */
static void judge(struct dfp_heap *h, const struct dfp_live_process *process)
{
    const char *name = dfp_interned(&h->emitter->texts, process->name).text;
    const struct dfp_heap_process *own = process->heap;
    uint64_t sight = sight_of(process);

    if (sight == DFP_HEAP_MAPPINGS_MISSED)
        dfp_warn(h->emitter,
                 "some large mappings of %s are left out, or count as freed too early: it had over 16,384 at "
                 "once, "
                 "or a signal held up a thread in mmap or munmap",
                 name);
    else if (process->flags & DFP_PROCESS_FORKED || process->pid & DFP_STAND_IN_PID ||
             (process->awaits_exec && h->capture->perf))
        return;
    else if (sight == DFP_HEAP_SANITIZED)
        dfp_warn(h->emitter, "%s is built with a sanitizer" NOT_RECORDED "; record a build without it", name);
    else if (sight == DFP_HEAP_OTHER_MALLOC)
        dfp_warn(h->emitter,
                 "%s has a malloc that comes before that of " DFP_HEAP_LIBRARY NOT_RECORDED
                 "; link its allocator as a shared library after that one, or call df_heap_alloc in it",
                 name);
    else if (sight != DFP_HEAP_SEEN && h->capture->attached && !process->start_ns &&
             has_library(process->pid))
        dfp_warn(h->emitter,
                 "%s did not join the capture" NOT_RECORDED "; it may not have allocated meanwhile", name);
    else if (sight != DFP_HEAP_SEEN)
        warn_of_no_library(h, name);
    else if (process->start_ns && own->most_anonymous_bytes > UNEXPLAINED_BYTES &&
             own->most_anonymous_bytes / UNEXPLAINED_FACTOR > own->allocated_bytes &&
             !h->capture->figures.client_stats[DFP_STAT_LOST_HEAP_SAMPLES])
        dfp_warn(
            h->emitter,
            "most of the memory of %s did not come from malloc or mmap, and so is not in its heap; it may "
            "have a built-in allocator, which can call df_heap_alloc, or large static arrays",
            name);
}

/* ---- Programs ---- */

static struct dfp_heap_process *need_process(struct dfp_live_process *process)
{
    return process->heap = process->heap ? process->heap : dfp_alloc(1, sizeof *process->heap);
}

void dfp_heap_adopt_frees(struct dfp_heap *h, struct dfp_live_process *process, struct dfp_consumer *frees)
{
    if (!h->capture->settings.heap_distance)
        return;
    dfp_forget_blocks(need_process(process));
    process->heap->frees = frees;
    h->look_pause_ns = 0;
    h->next_look_ns = DFP_MIN(h->next_look_ns, h->capture->now_ns + FIRST_PAUSE_NS);
}

void dfp_heap_take_birth(struct dfp_heap *h, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    if (!thread->process->heap || !thread->process->heap->frees) {
        h->capture->figures.stats[DFP_STAT_LOST_HEAP_SAMPLES]++;
        return;
    }
    h->capture->heap_sample_bytes = h->capture->settings.heap_distance;
    dfp_add_block(h, thread, event);
}

void dfp_heap_end_program(struct dfp_heap *h, struct dfp_live_process *process)
{
    if (!h->capture->settings.heap_distance)
        return;
    note_sight(h, process);
    if (h->capture->open)
        judge(h, process);
    dfp_collect_frees(h, need_process(process), DFP_NEVER);
    dfp_forget_blocks(process->heap);
    free(process->heap);
    process->heap = NULL;
}

/* ---- The resident size ---- */

static void emit_resident(struct dfp_heap *h, struct dfp_heap_process *own, dfp_outputs outputs)
{
    own->resident.time_ns = h->capture->now_ns;
    if (own->resident.bytes)
        dfp_emit_value(h->emitter, DFP_JOB_RESIDENT, outputs, own->resident);
}

static dfp_outputs outputs_of(const struct dfp_heap *h, const struct dfp_live_process *process)
{
    dfp_outputs outputs = process->outputs;

    dfp_each (claim, &process->claims)
        outputs |= (*claim)->outputs & h->capture->of_operations;
    return outputs;
}

static void read_resident(struct dfp_heap *h, struct dfp_live_process *process)
{
    struct dfp_heap_process *own = need_process(process);
    uint64_t pages = 0, file_pages = 0, page_bytes = (uint64_t)getpagesize();
    char text[128];

    dfp_proc_read(text, sizeof text, "/proc/%d/statm", process->pid);
    if (sscanf(text, "%*u %" SCNu64 " %" SCNu64, &pages, &file_pages) != 2 || file_pages >= pages ||
        pages * page_bytes == own->resident.bytes)
        return;
    own->resident = (struct dfp_resident){
        .bytes = pages * page_bytes, .file_bytes = file_pages * page_bytes, .process = process->id};
    dfp_raise_to(&own->most_anonymous_bytes, (pages - file_pages) * page_bytes);
    emit_resident(h, own, outputs_of(h, process));
}

/* ---- Rounds and files ---- */

/* Frees are best placed in time in the round of the births around them, by the same reading of the clock. */
void dfp_heap_poll(struct dfp_heap *h)
{
    uint64_t now_ns = h->capture->now_ns;
    bool looks = now_ns >= h->next_look_ns;

    if (!h->capture->settings.heap_distance)
        return;
    dfp_each (each, &h->tasks->processes) {
        struct dfp_heap_process *own = (*each)->heap;
        if (own && now_ns >= own->next_scan_ns) {
            dfp_collect_frees(h, own, now_ns);
            own->next_scan_ns = now_ns + (uint64_t)own->held.len * PAUSE_NS_A_BLOCK;
        }
        if (looks && !(*each)->awaits_exec)
            read_resident(h, *each);
    }
    if (looks) {
        h->look_pause_ns = DFP_MIN(h->look_pause_ns + h->look_pause_ns / 4 + FIRST_PAUSE_NS, LAST_PAUSE_NS);
        h->next_look_ns =
            now_ns + DFP_MAX(h->look_pause_ns, (uint64_t)h->tasks->processes.len * PAUSE_NS_A_PROCESS);
    }
}

uint64_t dfp_heap_due_ns(const struct dfp_heap *h)
{
    return h->capture->settings.heap_distance ? h->next_look_ns : DFP_NEVER;
}

void dfp_heap_flush(struct dfp_heap *h, enum dfp_flush kind)
{
    if (!h->capture->settings.heap_distance || kind == DFP_FLUSH_ABANDON)
        return;
    dfp_each (each, &h->tasks->processes) {
        struct dfp_live_process *process = *each;
        dfp_collect_frees(h, need_process(process), h->capture->now_ns);
        note_sight(h, process);
        if (kind == DFP_FLUSH_CHUNK || process->awaits_exec)
            continue;
        read_resident(h, process);
        if (!process->start_ns || process->start_ns + LOADING_NS < h->capture->now_ns)
            judge(h, process);
    }
}

void dfp_heap_carry(struct dfp_heap *h, dfp_outputs outputs)
{
    dfp_each (each, &h->tasks->processes) {
        struct dfp_heap_process *own = (*each)->heap;
        if (own && (*each)->outputs & outputs) {
            dfp_collect_frees(h, own, h->capture->now_ns);
            dfp_carry_blocks(h, own, (*each)->outputs & outputs);
            emit_resident(h, own, (*each)->outputs & outputs);
        }
    }
}
