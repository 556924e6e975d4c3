/* The kernel maps an inherited event only if it is bound to a CPU. So each thread that exists at the start
 * gets an event on each CPU, and all the events of a channel on one CPU write to one ring. An idle event on
 * the collector owns that ring, which therefore outlasts any thread. */
#include "sampler/perf.h"

#include "base/clock.h"
#include "base/memory.h"
#include "sampler/locked_memory.h"
#include "sampler/perf_state.h"
#include "sampler/proc.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MB = 1024 * 1024, LISTING_PASSES = 8, MAPPING_TRIES = 3, CROWD_ON_A_CPU = 4 };

#define CROWD_CHECK_NS (100 * DFP_MS)

#define each_channel(channel, perf)                                                                          \
    for (struct dfp_perf_channel *channel = (perf)->channels;                                                \
         channel < (perf)->channels + DFP_CHANNEL_COUNT; channel++)                                          \
        if (channel->wanted)

/* ---- Rings ---- */

struct dfp_perf_ring dfp_perf_new_ring(struct dfp_perf *perf, int cpu, size_t bytes, uint32_t stack_bytes)
{
    return (struct dfp_perf_ring){.sink = perf->plan.sink,
                                  .families = &perf->families,
                                  .clock_offset_ns = perf->clock_offset_ns,
                                  .cpu = cpu,
                                  .bytes = bytes,
                                  .stack_bytes = stack_bytes};
}

static int map_cpu_rings(struct dfp_perf *perf)
{
    each_channel (channel, perf) {
        for (uint32_t i = 0; i < perf->cpus.len && !channel->per_thread; i++) {
            struct dfp_cpu cpu = perf->cpus.items[i];
            struct dfp_perf_ring ring =
                dfp_perf_new_ring(perf, cpu.number, perf->layout.ring_bytes[cpu.class][channel->kind],
                                  perf->layout.stack_bytes[cpu.class]);
            int rc = dfp_channel_add_ring(channel, ring, dfp_perf_idle_attr(), 0, perf->plan.epoll);
            if (rc < 0)
                return rc;
        }
    }
    return 0;
}

static void close_cpu_rings(struct dfp_perf *perf)
{
    each_channel (channel, perf)
        dfp_channel_close_rings(channel);
}

static size_t less(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

/* Maps the rings so that the user's account pays only for what ours cannot. Another capture that releases its
 * placeholders meanwhile spoils that, which the sums then show. */
static int map_sparing_the_host(struct dfp_perf *perf, const struct dfp_lock_limits *limits)
{
    size_t own_part = DFP_MIN(perf->layout.locked_bytes, limits->own_bytes);

    if (limits->host_bytes == SIZE_MAX || !own_part)
        return map_cpu_rings(perf);
    for (int tries = 1;; tries++) {
        dfp_placeholders held = {0};
        dfp_user_account_hold(&held, perf->layout.locked_bytes - own_part);
        int rc = map_cpu_rings(perf);
        dfp_user_account_release(&held);
        if (rc < 0 || dfp_own_account_bytes() >= own_part || tries == MAPPING_TRIES)
            return rc;
        close_cpu_rings(perf);
    }
}

static struct dfp_ring_demand demand_of(struct dfp_perf *perf)
{
    struct dfp_ring_demand demand = {.stack_bytes = perf->plan.stack_bytes,
                                     .stack_is_fixed = perf->plan.stack_is_fixed || perf->plan.thread_rings};

    dfp_each (cpu, &perf->cpus)
        demand.cpus[cpu->class]++;
    each_channel (channel, perf) {
        demand.channels[channel->kind].bytes = channel->per_thread ? 0 : channel->ring_bytes;
        demand.channels[channel->kind].copies_stacks = channel->attr.sample_type & PERF_SAMPLE_STACK_USER;
    }
    return demand;
}

static int map_cpu_rings_that_fit(struct dfp_perf *perf, struct dfp_error *err)
{
    const struct dfp_perf_plan *plan = &perf->plan;
    struct dfp_ring_demand demand = demand_of(perf);
    struct dfp_lock_limits limits = dfp_lock_limits_for(plan->pid);
    size_t ample_bytes = dfp_rings_ample_bytes(&demand);
    bool has_io_uring = limits.host_bytes != SIZE_MAX && ample_bytes > limits.own_bytes &&
                        dfp_may_use_io_uring(plan->from_exec ? 0 : plan->pid, plan->program);
    int rc = -ENOBUFS;

    /* Other recordings may have taken any part of the user's account, so only a refusal tells. */
    for (size_t budget = dfp_lock_budget(&limits, ample_bytes, has_io_uring);
         rc == -ENOBUFS && dfp_rings_fit(&demand, budget, &perf->layout);
         budget = perf->layout.locked_bytes - 1) {
        close_cpu_rings(perf);
        rc = map_sparing_the_host(perf, &limits);
    }
    if (rc < 0)
        return rc == -ENOBUFS ? dfp_no_locked_memory(rc, has_io_uring, err)
                              : dfp_perf_refused_for(getpid(), rc, err);
    perf->room = (struct dfp_perf_room){.stack_bytes = perf->layout.stack_bytes[DFP_CPU_EXPECTED],
                                        .ample_bytes = (ample_bytes + MB - 1) / MB * MB,
                                        .crowds_io_uring = less(perf->layout.locked_bytes, limits.own_bytes) >
                                                           limits.host_bytes / 2};
    return 0;
}

/* ---- Events ---- */

static int open_on_cpus(const struct dfp_perf *perf, struct dfp_perf_channel *channel, pid_t tid)
{
    struct perf_event_attr attr = channel->attr;

    if (channel->machine_wide && channel->events.len)
        return 0;
    tid = channel->machine_wide ? -1 : tid;
    attr.inherit = !channel->machine_wide;
    attr.enable_on_exec = attr.inherit && perf->plan.from_exec;
    attr.disabled &= !perf->enabled;
    dfp_each (ring, &channel->rings) {
        int fd = dfp_ring_open_event(*ring, attr, NULL, tid);
        if (fd < 0)
            return fd;
        dfp_push(&channel->events, (struct dfp_opened_event){fd, tid});
    }
    return 0;
}

/* When a child has inherited all of its parent's events, the kernel may swap the two sets at a context
 * switch. The child's exec then uses up the originals' enable_on_exec, and later children are never sampled.
 * One event that is not inherited keeps the sets apart. */
static int anchor_channel(struct dfp_perf_channel *channel, pid_t tid)
{
    struct perf_event_attr attr = {.type = channel->attr.type,
                                   .config = channel->attr.config,
                                   .disabled = true,
                                   .exclude_kernel = channel->attr.exclude_kernel,
                                   .exclude_hv = true};
    int fd = dfp_perf_event_open(&attr, tid, -1);

    channel->anchor = fd < 0 ? 0 : fd + 1;
    return DFP_MIN(fd, 0);
}

static int open_clock(struct dfp_perf *perf, pid_t tid)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .inherit = true,
                                   .disabled = perf->plan.from_exec,
                                   .enable_on_exec = perf->plan.from_exec,
                                   .exclude_kernel = !perf->plan.access.kernel,
                                   .exclude_hv = true};
    int fd = dfp_perf_event_open(&attr, tid, -1);

    if (fd >= 0)
        dfp_push(&perf->clocks, (struct dfp_opened_event){fd, tid});
    return DFP_MIN(fd, 0);
}

static void close_clocks(struct dfp_perf *perf, uint32_t from)
{
    while (perf->clocks.len > from)
        close(perf->clocks.items[--perf->clocks.len].fd);
}

static int open_on_thread(struct dfp_perf *perf, pid_t tid, void *unused)
{
    (void)unused;
    each_channel (channel, perf) {
        if (channel->kind == DFP_CHANNEL_PROBES)
            continue;
        int rc = channel->per_thread ? 0 : open_on_cpus(perf, channel, tid);
        if (rc == 0 && perf->plan.only_children && tid == perf->plan.pid)
            rc = anchor_channel(channel, tid);
        if (rc == -ESRCH || (rc < 0 && channel->kind < DFP_CHANNEL_SWITCHES))
            return rc;
        if (rc < 0) {
            channel->refusal = rc;
            dfp_channel_close(channel);
        }
    }
    return dfp_perf_needs_clocks(perf) ? open_clock(perf, tid) : 0;
}

static void note_families(struct dfp_perf *perf)
{
    each_channel (channel, perf) {
        for (; channel->events_noted < channel->events.len; channel->events_noted++) {
            const struct dfp_opened_event *event = &channel->events.items[channel->events_noted];
            uint64_t id = 0;
            ioctl(event->fd, PERF_EVENT_IOC_ID, &id);
            *dfp_map_slot(&perf->families.by_event_id, id, 0) = (uint32_t)event->tid;
            *dfp_map_slot(&perf->families.by_thread, (uint64_t)event->tid, 0) = (uint32_t)event->tid;
        }
    }
}

typedef int thread_opener(struct dfp_perf *perf, pid_t tid, void *context);

/* Lists the threads again until there is no new one, since one that has no events yet may make another. Gives
 * -errno, or 1 when a thread came meanwhile. */
static int open_on_threads(struct dfp_perf *perf, pid_t pid, thread_opener *open_one, void *context)
{
    struct dfp_map seen = {0};
    dfp_u32_array tids = {0};
    size_t at_first = 0, before = SIZE_MAX, opened = 0;
    int rc = 0;

    for (int pass = 0; pass < LISTING_PASSES && seen.len != before && rc == 0; pass++) {
        before = seen.len;
        dfp_proc_threads(pid, &tids);
        for (uint32_t i = 0; i < tids.len && rc == 0; i++) {
            if ((*dfp_map_slot(&seen, tids.items[i], 0))++)
                continue;
            rc = open_one(perf, (pid_t)tids.items[i], context);
            opened += rc == 0;
            /* The kernel refuses a thread that is exiting in more than one way. */
            rc = rc == -ESRCH || (rc < 0 && !dfp_proc_thread_is_running(pid, (pid_t)tids.items[i])) ? 0 : rc;
        }
        at_first = pass ? at_first : seen.len;
    }
    rc = rc < 0 ? rc : !opened ? -ESRCH : seen.len != at_first;
    dfp_map_free(&seen);
    dfp_array_free(&tids);
    return rc;
}

int dfp_perf_attach(struct dfp_perf *perf, pid_t pid, bool may_have_events, struct dfp_error *err)
{
    uint32_t before[DFP_CHANNEL_COUNT] = {0}, clocks_before = perf->clocks.len;

    each_channel (channel, perf)
        before[channel->kind] = channel->events.len;
    int rc = open_on_threads(perf, pid, open_on_thread, NULL);
    if (rc < 0) {
        each_channel (channel, perf)
            dfp_channel_close_events(channel, before[channel->kind]);
        close_clocks(perf, clocks_before);
        return dfp_perf_refused_for(pid, rc, err);
    }
    if (rc || may_have_events)
        note_families(perf);
    return 0;
}

static uint32_t choose_cpus(struct dfp_perf *perf)
{
    const struct dfp_perf_plan *plan = &perf->plan;
    uint32_t pid = (uint32_t)plan->pid, expected = 0;

    if (!plan->cpus)
        dfp_cpus_for(plan->targets ? plan->targets : &(dfp_u32_array){&pid, 1, 1}, &perf->cpus);
    for (uint32_t i = 0; plan->cpus && i < plan->cpus->len; i++)
        dfp_push(&perf->cpus, plan->cpus->items[i]);
    dfp_each (cpu, &perf->cpus)
        expected += cpu->class == DFP_CPU_EXPECTED;
    return DFP_MAX(expected, 1);
}

int dfp_perf_open(const struct dfp_perf_plan *plan, struct dfp_perf **opened, struct dfp_error *err)
{
    struct dfp_perf *perf = dfp_alloc(1, sizeof *perf);

    perf->plan = *plan;
    perf->clock_offset_ns = dfp_proc_monotonic_offset_ns(getpid());
    dfp_channels_plan(perf->channels, plan, choose_cpus(perf));
    int rc = map_cpu_rings_that_fit(perf, err);
    if (rc == 0 && !plan->targets)
        rc = dfp_perf_attach(perf, plan->pid, false, err);
    if (rc < 0)
        dfp_perf_close(perf);
    *opened = rc < 0 ? NULL : perf;
    return rc;
}

void dfp_perf_enable(struct dfp_perf *perf)
{
    perf->enabled = !perf->plan.from_exec;
    each_channel (channel, perf)
        for (uint32_t i = 0; i < channel->events.len && channel->attr.disabled && perf->enabled; i++)
            ioctl(channel->events.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
}

int dfp_perf_refusal(const struct dfp_perf *perf, enum dfp_channel kind)
{
    const struct dfp_perf_channel *channel = &perf->channels[kind];
    return channel->wanted ? 0 : channel->refusal ? channel->refusal : -ENOENT;
}

void dfp_perf_pause(struct dfp_perf *perf, enum dfp_channel kind, bool paused)
{
    dfp_each (event, &perf->channels[kind].events)
        ioctl(event->fd, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

bool dfp_perf_has_filled(struct dfp_perf *perf, enum dfp_channel kind)
{
    bool filled = false;

    dfp_each (ring, &perf->channels[kind].rings) {
        filled |= (*ring)->filled;
        (*ring)->filled = false;
    }
    return filled;
}

void dfp_perf_close(struct dfp_perf *perf)
{
    if (!perf)
        return;
    each_channel (channel, perf)
        dfp_channel_close(channel);
    dfp_map_free(&perf->families.by_event_id);
    dfp_map_free(&perf->families.by_thread);
    dfp_map_free(&perf->families.doubled);
    dfp_map_free(&perf->thread_rings);
    close_clocks(perf, 0);
    dfp_array_free(&perf->clocks);
    dfp_array_free(&perf->unfollowed);
    dfp_array_free(&perf->cpus);
    free(perf);
}

/* In the order of an event's read_format. */
struct reading {
    uint64_t count, enabled_ns, running_ns, lost;
};

static struct reading read_event(int fd)
{
    struct reading reading = {0};
    return read(fd, &reading, sizeof reading) > 0 ? reading : (struct reading){0};
}

static uint64_t lost_by(const struct dfp_perf_channel *channel, const struct dfp_perf_ring *ring)
{
    uint64_t counted = channel->per_thread ? read_event(ring->fd).lost : 0;
    return DFP_MAX(counted, ring->lost);
}

static uint64_t runnable_threads(void)
{
    char text[128];

    dfp_proc_read(text, sizeof text, "/proc/loadavg");
    const char *digits = strchr(text, '/');
    while (digits && digits > text && digits[-1] != ' ')
        digits--;
    return digits ? strtoull(digits, NULL, 10) : 0;
}

/* A host with few threads gets little of a crowded machine, and so is slow to fill a ring. One that has more
 * threads than ever may be making a crowd, and once that is there, the collector may be too late to act. */
void dfp_perf_watch_for_crowd(struct dfp_perf *perf, uint64_t threads)
{
    uint64_t cpus = perf->cpus.len, now_ns = dfp_now_ns();
    bool grows = threads > perf->most_threads;

    if (now_ns < perf->next_crowd_check_ns && !grows)
        return;
    perf->next_crowd_check_ns = now_ns + CROWD_CHECK_NS;
    perf->most_threads = DFP_MAX(perf->most_threads, threads);
    dfp_channel_use_relay(&perf->channels[DFP_CHANNEL_SAMPLES],
                          threads > 2 * cpus && (grows || runnable_threads() > CROWD_ON_A_CPU * cpus));
}

void dfp_perf_gather(struct dfp_perf *perf, struct dfp_order *order)
{
    each_channel (channel, perf) {
        uint32_t kept = 0;
        dfp_each (ring, &channel->rings) {
            if ((*ring)->retired) {
                channel->retired_lost += lost_by(channel, *ring);
                if (dfp_map_get(&perf->thread_rings, (uint64_t)(*ring)->tid, channel->kind) ==
                    (uint32_t)(*ring)->fd + 1)
                    dfp_map_remove(&perf->thread_rings, (uint64_t)(*ring)->tid, channel->kind);
                dfp_perf_ring_close(*ring);
                free(*ring);
            } else {
                dfp_order_add(order, &(*ring)->feed);
                channel->rings.items[kept++] = *ring;
            }
        }
        channel->rings.len = kept;
    }
}

/* An event is enabled whenever its thread has any CPU, and running when that is the event's CPU. So time that
 * is enabled but in no event running was spent on a CPU that we do not watch. Of a thread's events, the one
 * that was opened last gives the enabled time and is read first, so that the difference is never too high.
 *
 * A ring says what it has lost only with its next record, so the events' own count is the fresher. */
struct dfp_perf_totals dfp_perf_totals(const struct dfp_perf *perf, enum dfp_channel kind)
{
    const struct dfp_perf_channel *channel = &perf->channels[kind];
    struct dfp_perf_totals sum = {0};
    uint64_t told = channel->retired_lost, enabled_ns = 0;

    for (uint32_t i = channel->events.len; i--;) {
        const struct dfp_opened_event *event = &channel->events.items[i];
        if (dfp_map_get(&perf->families.doubled, (uint64_t)event->tid, 0))
            continue;
        struct reading reading = read_event(event->fd);
        sum.count += reading.count;
        sum.counted_ns += reading.running_ns;
        sum.lost += reading.lost;
        enabled_ns += i + 1 == channel->events.len || event[1].tid != event->tid ? reading.enabled_ns : 0;
    }
    sum.unwatched_ns = less(enabled_ns, sum.counted_ns);
    dfp_each (clock, &perf->clocks)
        if (kind == DFP_CHANNEL_TASKS && perf->inheritance != DFP_INHERITED &&
            !dfp_map_get(&perf->families.doubled, (uint64_t)clock->tid, 0))
            sum.count += read_event(clock->fd).count;
    dfp_each (ring, &channel->rings)
        told += perf->inheritance == DFP_LAST_RECORDS && !channel->per_thread ? 0 : lost_by(channel, *ring);
    sum.lost = DFP_MAX(sum.lost, told);
    return sum;
}

void dfp_perf_tell_gaps(struct dfp_perf *perf)
{
    each_channel (channel, perf) {
        uint64_t told = channel->retired_lost;
        dfp_each (ring, &channel->rings)
            told += (*ring)->lost;
        for (uint32_t i = 0; i < channel->rings.len; i++) {
            struct dfp_perf_ring *ring = channel->rings.items[i];
            if (!ring->full_ns || ring->tail != ring->page->data_head)
                continue;
            if (dfp_perf_totals(perf, ring->channel).lost > told)
                dfp_perf_ring_tell_gap(ring);
            ring->full_ns = 0;
        }
    }
}

size_t dfp_perf_ring_bytes(const struct dfp_perf *perf, enum dfp_channel channel)
{
    return perf->channels[channel].per_thread ? perf->channels[channel].ring_bytes
                                              : perf->layout.ring_bytes[DFP_CPU_EXPECTED][channel];
}

struct dfp_perf_room dfp_perf_room(const struct dfp_perf *perf)
{
    return perf->room;
}

/* ---- Triggers ---- */

struct setting {
    const struct dfp_perf_trigger *trigger;
    dfp_u32_array *descriptors;
    uint32_t threads_at_first, threads;
};

static int set_on_thread(struct dfp_perf *perf, pid_t tid, void *context)
{
    const struct dfp_perf_channel *channel = &perf->channels[DFP_CHANNEL_PROBES];
    struct setting *setting = context;
    bool is_new = setting->threads++ >= setting->threads_at_first;

    dfp_each (ring, &channel->rings) {
        int fd = dfp_ring_open_event(*ring, channel->attr, setting->trigger, tid);
        if (fd < 0) /* a new thread whose last debug register is taken has inherited this very trigger */
            return fd == -ENOSPC && is_new ? 0 : fd;
        dfp_push(setting->descriptors, (uint32_t)fd);
    }
    return 0;
}

int dfp_perf_set_trigger(struct dfp_perf *perf, pid_t pid, const struct dfp_perf_trigger *trigger,
                         dfp_u32_array *descriptors)
{
    struct setting setting = {trigger, descriptors, (uint32_t)dfp_proc_status(pid, "Threads", 10), 0};
    int rc = open_on_threads(perf, pid, set_on_thread, &setting);

    return DFP_MIN(rc, 0);
}

static int anchor_thread(struct dfp_perf *perf, pid_t tid, void *descriptors)
{
    struct perf_event_attr attr = dfp_perf_idle_attr();

    attr.inherit = perf->plan.access.remove_on_exec; /* which came in the same release */
    if (attr.inherit)
        dfp_perf_set_flag(&attr, DFP_PERF_INHERIT_THREAD);
    int fd = dfp_perf_event_open(&attr, tid, -1);
    if (fd >= 0)
        dfp_push((dfp_u32_array *)descriptors, (uint32_t)fd);
    return DFP_MIN(fd, 0);
}

void dfp_perf_keep_forks_apart(struct dfp_perf *perf, pid_t pid, dfp_u32_array *descriptors)
{
    open_on_threads(perf, pid, anchor_thread, descriptors);
}

uint64_t dfp_perf_lost_hits(const dfp_u32_array *descriptors)
{
    uint64_t lost = 0;

    dfp_each (fd, descriptors)
        lost += read_event((int)*fd).lost;
    return lost;
}
