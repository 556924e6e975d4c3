#include "collector/waits/kernel.h"

#include "sampler/proc.h"
#include "sampler/tracepoint.h"
#include "symbols/kallsyms.h"

#include <dirent.h>
#include <stdio.h>

/* A stack costs the host some microseconds, so they pause while switches come faster than this. */
#define WINDOW_NS (50 * DFP_MS)
#define CALM_NS DFP_SECOND
enum { SWITCHES_A_SECOND = 25000, SWITCHES_A_WINDOW = SWITCHES_A_SECOND / (DFP_SECOND / WINDOW_NS) };

enum { PREV_PID, NEXT_PID, NEXT_COMM };
enum { WOKEN_PID, CONTEXT_FLAGS };
enum { DEVICE, SECTORS, OPERATION };
enum { IN_INTERRUPT = 0x08 | 0x10, SECTOR_BYTES = 512, MINOR_BITS = 20 };

/* What the name of a kernel function tells of a wait that passes through it. */
struct clue {
    uint32_t syscall;               /* text */
    enum dfp_wait_kind call, below; /* the kind of that call; the kind that a deeper function shows */
    bool tracer, has_descriptor;
};

struct dfp_kernel_waits {
    struct dfp_tracepoint switches, wakeups, requests;
    struct dfp_kallsyms *kallsyms;
    DFP_ARRAY(struct clue) clues;
    struct dfp_map clues_by_address; /* places, plus one */
    struct dfp_map tids;             /* ours, by those of the first pid namespace, which tracepoints give */
    struct dfp_map waker_names;      /* of threads outside the capture, for a second */
    struct dfp_map disks;            /* by device: 1 for a disk, 2 for a layer over others */
    uint64_t named_ns, stack_ns, window_ns, hectic_ns;
    uint32_t switches_in_window, read_series, write_series;
    bool paused;
};

static struct dfp_perf_extra every_event_of(const struct dfp_tracepoint *point)
{
    return (struct dfp_perf_extra){point->id != 0, PERF_TYPE_TRACEPOINT, point->id, 1};
}

struct dfp_kernel_waits *dfp_kernel_waits_open(struct dfp_perf_plan *plan)
{
    struct dfp_kernel_waits *k = dfp_alloc(1, sizeof *k);

    k->switches =
        dfp_tracepoint_find("sched/sched_switch", (const char *[]){"prev_pid", "next_pid", "next_comm"});
    k->wakeups = dfp_tracepoint_find("sched/sched_waking", (const char *[]){"pid", "common_flags", NULL});
    k->requests = dfp_tracepoint_find("block/block_bio_queue", (const char *[]){"dev", "nr_sector", "rwbs"});
    plan->extras[DFP_CHANNEL_SWITCH_STACKS] =
        k->switches.id ? every_event_of(&k->switches)
                       : (struct dfp_perf_extra){true, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1};
    if (k->switches.id)
        plan->extras[DFP_CHANNEL_WAKEUPS] = every_event_of(&k->wakeups);
    plan->extras[DFP_CHANNEL_BLOCK_IO] = every_event_of(&k->requests);
    return k;
}

void dfp_kernel_waits_close(struct dfp_kernel_waits *k)
{
    if (!k)
        return;
    dfp_kallsyms_close(k->kallsyms);
    dfp_array_free(&k->clues);
    dfp_map_free(&k->clues_by_address);
    dfp_map_free(&k->tids);
    dfp_map_free(&k->waker_names);
    dfp_map_free(&k->disks);
    free(k);
}

void dfp_kernel_waits_start(struct dfp_waits *w)
{
    struct dfp_kernel_waits *k = w->kernel;

    /* The list takes longer to read than the rings can wait. */
    k->kallsyms = dfp_kallsyms_open("/proc/kallsyms");
    dfp_kallsyms_find(k->kallsyms, UINT64_MAX);
    if (dfp_perf_refusal(w->capture->perf, DFP_CHANNEL_BLOCK_IO))
        return;
    k->read_series =
        dfp_emit_series(w->emitter, "disk-reads", "bytes", 0, DFP_SERIES_TIMED | DFP_SERIES_COUNTER);
    k->write_series =
        dfp_emit_series(w->emitter, "disk-writes", "bytes", 0, DFP_SERIES_TIMED | DFP_SERIES_COUNTER);
}

void dfp_kernel_waits_forget(struct dfp_kernel_waits *k, const struct dfp_waiter *waiter)
{
    dfp_map_remove(&k->tids, waiter->outer_tid, 0);
}

/* ---- The system call, from the kernel's frames ---- */

static const char *after(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) ? NULL : name + strlen(prefix);
}

static enum dfp_wait_kind kind_below(const char *name)
{
    static const struct {
        const char *prefix;
        enum dfp_wait_kind kind;
    } families[] = {
        {"pipe_", DFP_WAIT_PIPE},    {"anon_pipe_", DFP_WAIT_PIPE}, {"fifo_", DFP_WAIT_PIPE},
        {"sock_", DFP_WAIT_NETWORK}, {"tcp_", DFP_WAIT_NETWORK},    {"io_schedule", DFP_WAIT_FILE},
        {"filemap_", DFP_WAIT_FILE}, {"ext4_", DFP_WAIT_FILE},      {"xfs_", DFP_WAIT_FILE},
        {"btrfs_", DFP_WAIT_FILE},   {"nfs_", DFP_WAIT_FILE},       {"fuse_", DFP_WAIT_FILE}};

    for (size_t i = 0; i < DFP_COUNT(families); i++)
        if (after(name, families[i].prefix))
            return families[i].kind;
    return DFP_WAIT_OTHER;
}

static struct clue read_clue(struct dfp_waits *w, const char *name)
{
    static const char *const entries[] = {"__x64_sys_", "__se_sys_", "__do_sys_", "__ia32_sys_", "ksys_"};
    struct clue clue = {.below = kind_below(name),
                        .tracer = after(name, "perf_trace_") || after(name, "__traceiter_")};

    for (size_t i = 0; i < DFP_COUNT(entries); i++) {
        const char *rest = after(name, entries[i]);
        const struct dfp_syscall *call = rest ? dfp_syscall_named(rest, strcspn(rest, ".")) : NULL;
        if (call) {
            clue.syscall = dfp_emit_text(w->emitter, call->name);
            clue.call = call->kind;
            clue.has_descriptor = call->has_descriptor;
        }
    }
    return clue;
}

static struct clue clue_at(struct dfp_waits *w, uint64_t return_address)
{
    struct dfp_kernel_waits *k = w->kernel;
    uint32_t *place = dfp_map_slot(&k->clues_by_address, return_address, 0);

    if (!*place) {
        const char *name = dfp_kallsyms_find(k->kallsyms, return_address - 1);
        *place = dfp_push(&k->clues, read_clue(w, name ? name : "")) + 1;
    }
    return k->clues.items[*place - 1];
}

/* Leaves the kind 0 where the frames do not tell it. */
static void name_call(struct dfp_waits *w, const struct dfp_event *event, struct dfp_wait_place *place)
{
    struct clue found = {0};

    for (size_t i = event->sample.kernel_chain_len; i--;) {
        struct clue clue = clue_at(w, event->sample.kernel_chain[i]);
        if (!found.syscall && clue.syscall)
            found = clue;
        found.below = found.below ? found.below : clue.below;
    }
    bool by_frames = found.call == DFP_WAIT_OTHER || found.call == DFP_WAIT_BY_DESCRIPTOR;
    enum dfp_wait_kind kind = by_frames ? found.below : found.call;
    place->syscall = found.syscall;
    place->lacks_target = found.has_descriptor;
    place->target = 0;
    place->futex = (struct dfp_futex){0};
    place->kind = kind || (found.syscall && found.call == DFP_WAIT_OTHER) ? w->kinds[kind] : 0;
}

/* ---- Events ---- */

static void learn_from_switch(struct dfp_waits *w, struct dfp_waiter *waiter, const struct dfp_event *event)
{
    struct dfp_kernel_waits *k = w->kernel;
    char name[DFP_TRACEPOINT_TEXT_BYTES];

    if (!waiter->outer_tid) {
        waiter->outer_tid = dfp_tracepoint_number(&k->switches, PREV_PID, event);
        *dfp_map_slot(&k->tids, waiter->outer_tid, 0) = (uint32_t)event->tid;
    }
    dfp_tracepoint_text(&k->switches, NEXT_COMM, event, name);
    /* The CPU goes idle under a thread that is throttled or moved. */
    waiter->successor =
        dfp_tracepoint_number(&k->switches, NEXT_PID, event) ? dfp_emit_name(w->emitter, name) : 0;
}

static void take_stack(struct dfp_waits *w, struct dfp_waiter *waiter, struct dfp_event event)
{
    struct dfp_wait_place *place = &waiter->at_switch;
    struct dfp_sample_job row = {0};

    while (event.sample.kernel_chain_len > 1 && clue_at(w, *event.sample.kernel_chain).tracer) {
        event.sample.kernel_chain++;
        event.sample.kernel_chain_len--;
    }
    dfp_unwind_sample(w->stacks, waiter->thread->process, &event, &row);
    name_call(w, &event, place);
    place->kernel_depth = (uint32_t)event.sample.kernel_chain_len;
    place->lacks_python = dfp_python_is_in_stack(w->python, waiter->thread->process);
    if (place->syscall == w->futex && event.sample.user) {
        dfp_place_set_futex(w, waiter->thread, place, event.sample.user->registers);
        dfp_python_name_futex(w->python, waiter->thread->process, event.sample.user->registers[DFP_RDI],
                              place->kernel_depth, &row);
    }
    dfp_place_set_stack(place, &row, w->stacks->locations.items);
    place->known = true;
    w->kernel->stack_ns = dfp_capture_ns(w->capture, event.time_ns);
    if (event.sample.raw)
        learn_from_switch(w, waiter, &event);
}

static uint32_t name_waker(struct dfp_waits *w, const struct dfp_event *event)
{
    struct dfp_kernel_waits *k = w->kernel;
    const struct dfp_live_thread *waker = dfp_find_thread(w->tasks, event->tid);
    char name[16];

    if (dfp_tracepoint_number(&k->wakeups, CONTEXT_FLAGS, event) & IN_INTERRUPT)
        return dfp_emit_text(w->emitter, "[interrupt]");
    if (waker)
        return waker->name;
    if (w->capture->now_ns - k->named_ns > DFP_SECOND) {
        dfp_map_free(&k->waker_names);
        k->named_ns = w->capture->now_ns;
    }
    uint32_t *text = dfp_map_slot(&k->waker_names, (uint64_t)event->tid, 0);
    if (!*text && event->tid > 0 && dfp_proc_thread_name(event->pid, event->tid, name))
        *text = dfp_emit_name(w->emitter, name);
    return *text;
}

struct dfp_live_thread *dfp_kernel_waits_woken(struct dfp_waits *w, const struct dfp_event *event,
                                               uint32_t *waker)
{
    const struct dfp_kernel_waits *k = w->kernel;
    uint32_t tid = dfp_map_get(&k->tids, dfp_tracepoint_number(&k->wakeups, WOKEN_PID, event), 0);
    struct dfp_live_thread *woken = dfp_find_thread(w->tasks, (pid_t)tid);

    *waker = woken ? name_waker(w, event) : 0;
    return woken;
}

/* A request is queued again at each layer, such as a logical volume, so only the lowest counts. */
static bool is_disk(struct dfp_kernel_waits *k, uint64_t device)
{
    uint32_t *known = dfp_map_slot(&k->disks, device, 0);
    char path[64];

    if (!*known) {
        snprintf(path, sizeof path, "/sys/dev/block/%u:%u/slaves", (unsigned)(device >> MINOR_BITS),
                 (unsigned)(device & ((1 << MINOR_BITS) - 1)));
        DIR *lower = opendir(path);
        *known = 1;
        for (const struct dirent *entry; lower && (entry = readdir(lower));)
            *known = *entry->d_name == '.' ? *known : 2;
        if (lower)
            closedir(lower);
    }
    return *known == 1;
}

static void take_request(struct dfp_waits *w, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    struct dfp_kernel_waits *k = w->kernel;
    int64_t bytes = (int64_t)dfp_tracepoint_number(&k->requests, SECTORS, event) * SECTOR_BYTES;
    char operation[DFP_TRACEPOINT_TEXT_BYTES];

    dfp_tracepoint_text(&k->requests, OPERATION, event, operation);
    if (bytes && strpbrk(operation, "RW") && is_disk(k, dfp_tracepoint_number(&k->requests, DEVICE, event)))
        dfp_emit_count(w->samples, thread, strchr(operation, 'W') ? k->write_series : k->read_series, bytes,
                       event);
}

void dfp_kernel_waits_take(struct dfp_waits *w, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    if (event->channel == DFP_CHANNEL_BLOCK_IO)
        take_request(w, thread, event);
    else
        take_stack(w, thread->waiter, *event);
}

/* ---- Pausing ---- */

static void pause_all(struct dfp_waits *w, bool paused)
{
    dfp_perf_pause(w->capture->perf, DFP_CHANNEL_SWITCH_STACKS, paused);
    dfp_perf_pause(w->capture->perf, DFP_CHANNEL_WAKEUPS, paused);
    w->kernel->paused = paused;
}

void dfp_kernel_waits_count_switch(struct dfp_waits *w, uint64_t time_ns)
{
    struct dfp_kernel_waits *k = w->kernel;

    if (time_ns > k->window_ns + WINDOW_NS) {
        k->window_ns = time_ns;
        k->switches_in_window = 0;
    }
    if (++k->switches_in_window != SWITCHES_A_WINDOW)
        return;
    k->hectic_ns = time_ns;
    /* Also when they are paused already, as an exec starts a program's events again. */
    if (!k->paused || k->stack_ns >= k->window_ns)
        pause_all(w, true);
    dfp_warn(w->emitter,
             "while there were over %d context switches a second, waits were recorded as without privilege, "
             "so as not to slow the program",
             SWITCHES_A_SECOND);
}

void dfp_kernel_waits_resume(struct dfp_waits *w)
{
    const struct dfp_kernel_waits *k = w->kernel;

    if (k->paused && w->capture->now_ns > k->hectic_ns + CALM_NS)
        pause_all(w, false);
}
