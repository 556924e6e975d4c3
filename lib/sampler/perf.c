/* The kernel maps an inherited event only if it is bound to a CPU. So each thread that exists at the start
 * gets an event on each CPU, and all the events of a channel on one CPU write to one ring. An idle event on
 * the collector owns that ring, which therefore outlasts any thread. */
#include "sampler/perf.h"

#include "base/clock.h"
#include "base/memory.h"
#include "sampler/perf_ring.h"
#include "sampler/proc.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { KB = 1024, MB = 1024 * KB, ALL_RINGS_LIMIT = 64 * MB, LISTING_PASSES = 8 };

struct opened {
    int fd;
    pid_t tid;
};

struct channel {
    bool wanted, per_thread;
    bool machine_wide; /* it has one event on each CPU, for every thread there is */
    int refusal;
    struct perf_event_attr attr;
    size_t ring_bytes, least_ring_bytes;
    uint32_t wake_at_bytes; /* 0 for a quarter of the ring */
    DFP_ARRAY(struct dfp_perf_ring *) rings;
    DFP_ARRAY(struct opened) inherited;
    int anchor; /* a descriptor plus one; see anchor_channel */
    uint64_t retired_lost;
};

struct dfp_perf {
    struct dfp_perf_plan plan;
    dfp_u32_array cpus;
    struct channel channels[DFP_CHANNEL_COUNT];
    struct dfp_perf_families families;
    struct dfp_map thread_rings; /* a thread's ring by tid, as its descriptor plus one */
};

#define each_channel(channel, perf)                                                                          \
    for (struct channel *channel = (perf)->channels; channel < (perf)->channels + DFP_CHANNEL_COUNT;         \
         channel++)                                                                                          \
        if (channel->wanted)

static size_t power_of_two_from(size_t bytes)
{
    return (size_t)1 << (64 - __builtin_clzll(DFP_MAX(bytes, 4 * KB) - 1));
}

static struct channel *add_channel(struct dfp_perf *perf, enum dfp_channel kind, uint64_t config)
{
    struct channel *channel = &perf->channels[kind];

    channel->wanted = true;
    channel->attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = config,
        .sample_type = DFP_PERF_BASIC_FIELDS,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | (perf->plan.access.lost_count ? PERF_FORMAT_LOST : 0),
        .disabled = true,
        .exclude_kernel = !perf->plan.access.kernel,
        .exclude_callchain_kernel = !perf->plan.access.kernel,
        .exclude_hv = true,
        .sample_id_all = true,
        .watermark = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC};
    return channel;
}

static void plan_channels(struct dfp_perf *perf)
{
    const struct dfp_perf_plan *plan = &perf->plan;
    struct channel *tasks = add_channel(perf, DFP_CHANNEL_TASKS, PERF_COUNT_SW_CPU_CLOCK);
    struct channel *samples = add_channel(perf, DFP_CHANNEL_SAMPLES, PERF_COUNT_SW_CPU_CLOCK);
    size_t record_bytes = plan->stack_bytes, records_in_60_ms = 60 * DFP_MS / plan->period_ns;

    tasks->attr.task = tasks->attr.comm = tasks->attr.comm_exec = tasks->attr.mmap = tasks->attr.mmap2 = true;
    tasks->attr.build_id = plan->access.build_ids;
    tasks->attr.disabled = plan->from_exec;
    tasks->ring_bytes = 256 * KB;
    tasks->least_ring_bytes = 16 * KB;
    /* A new thread is not sampled until the collector has heard of it. */
    tasks->wake_at_bytes = plan->thread_rings ? 1 : 8 * KB;

    samples->attr.sample_period = plan->period_ns;
    samples->attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    samples->attr.sample_regs_user = DFP_PERF_REGISTERS;
    samples->attr.sample_stack_user = plan->stack_bytes;
    samples->per_thread = plan->thread_rings;
    samples->least_ring_bytes = power_of_two_from(4 * record_bytes);
    size_t wanted = record_bytes * DFP_MAX(records_in_60_ms / (plan->thread_rings ? 4 : 1), 16);
    samples->ring_bytes =
        power_of_two_from(DFP_MIN(wanted, DFP_MIN(8 * MB, ALL_RINGS_LIMIT / perf->cpus.len)));
    samples->ring_bytes = DFP_MAX(samples->ring_bytes, samples->least_ring_bytes);
}

static void plan_extra(struct dfp_perf *perf, enum dfp_channel kind)
{
    const struct dfp_perf_extra *extra = &perf->plan.extras[kind];
    const struct channel *samples = &perf->channels[DFP_CHANNEL_SAMPLES];
    struct channel *channel = add_channel(perf, kind, extra->config);
    struct perf_event_attr *attr = &channel->attr;

    attr->type = extra->type;
    attr->sample_period = extra->period;
    attr->sample_type |= extra->type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_RAW : 0;
    channel->ring_bytes = kind == DFP_CHANNEL_SWITCHES || extra->period == 1 ? MB : 128 * KB;
    channel->least_ring_bytes = 16 * KB;
    if (kind == DFP_CHANNEL_SWITCHES) {
        attr->context_switch = true;
    } else if (kind == DFP_CHANNEL_SWITCH_STACKS) {
        attr->sample_type |= samples->attr.sample_type;
        attr->sample_regs_user = samples->attr.sample_regs_user;
        attr->sample_stack_user = samples->attr.sample_stack_user;
        channel->ring_bytes = 8 * MB;
        channel->least_ring_bytes = samples->least_ring_bytes;
    } else if (kind == DFP_CHANNEL_WAKEUPS) {
        channel->machine_wide = true;
        attr->disabled = false;
    } else if (kind >= DFP_CHANNEL_COUNTERS) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_kernel = true;
        attr->sample_max_stack = 1;
    }
    channel->ring_bytes = power_of_two_from(
        DFP_MAX(DFP_MIN(channel->ring_bytes, ALL_RINGS_LIMIT / perf->cpus.len), channel->least_ring_bytes));
}

/* ---- Rings ---- */

/* -ENOBUFS when it is the mapping that fails. */
static int add_ring(struct dfp_perf *perf, struct channel *channel, struct perf_event_attr attr, pid_t tid,
                    int cpu)
{
    struct dfp_perf_ring ring = {.sink = perf->plan.sink,
                                 .families = &perf->families,
                                 .channel = (enum dfp_channel)(channel - perf->channels),
                                 .fields = channel->attr.sample_type,
                                 .cpu = cpu,
                                 .bytes = channel->ring_bytes};

    attr.wakeup_watermark = channel->wake_at_bytes ? channel->wake_at_bytes : (uint32_t)(ring.bytes / 4);
    if ((ring.fd = dfp_perf_event_open(&attr, tid, cpu)) < 0)
        return ring.fd;
    if (dfp_perf_ring_map(&ring) < 0) {
        dfp_perf_ring_close(&ring);
        return -ENOBUFS;
    }
    epoll_ctl(perf->plan.epoll, EPOLL_CTL_ADD, ring.fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    dfp_push(&channel->rings, memcpy(dfp_alloc(1, sizeof ring), &ring, sizeof ring));
    return 0;
}

static void close_rings(struct channel *channel)
{
    dfp_each (ring, &channel->rings) {
        dfp_perf_ring_close(*ring);
        free(*ring);
    }
    dfp_array_free(&channel->rings);
}

static void close_channel(struct channel *channel)
{
    dfp_each (event, &channel->inherited)
        close(event->fd);
    dfp_array_free(&channel->inherited);
    if (channel->anchor)
        close(channel->anchor - 1);
    close_rings(channel);
    channel->wanted = false;
}

static bool shrink(struct channel *channel)
{
    bool can = channel->ring_bytes > channel->least_ring_bytes;

    channel->ring_bytes /= can ? 2 : 1;
    return can;
}

static int map_cpu_rings(struct dfp_perf *perf)
{
    each_channel (channel, perf) {
        struct perf_event_attr idle = {.type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .disabled = true,
                                       .exclude_kernel = true,
                                       .exclude_hv = true,
                                       .watermark = true,
                                       .use_clockid = true,
                                       .clockid = CLOCK_MONOTONIC};
        for (uint32_t i = 0; i < perf->cpus.len && !channel->per_thread; i++) {
            int rc = add_ring(perf, channel, idle, 0, (int)perf->cpus.items[i]);
            if (rc < 0)
                return rc;
        }
    }
    return 0;
}

static int map_cpu_rings_that_fit(struct dfp_perf *perf)
{
    for (;;) {
        int rc = map_cpu_rings(perf);
        bool shrunk = false;
        if (rc != -ENOBUFS)
            return rc;
        each_channel (channel, perf) {
            close_rings(channel);
            shrunk |= shrink(channel);
        }
        if (!shrunk)
            return rc;
    }
}

/* ---- Events ---- */

static int open_on_cpus(const struct dfp_perf *perf, struct channel *channel, pid_t tid)
{
    struct perf_event_attr attr = channel->attr;

    if (channel->machine_wide && channel->inherited.len)
        return 0;
    tid = channel->machine_wide ? -1 : tid;
    attr.inherit = !channel->machine_wide;
    attr.enable_on_exec = attr.inherit && perf->plan.from_exec;
    dfp_each (ring, &channel->rings) {
        int fd = dfp_perf_event_open(&attr, tid, (*ring)->cpu);
        if (fd < 0)
            return fd;
        dfp_push(&channel->inherited, (struct opened){fd, tid});
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (*ring)->fd) < 0)
            return -errno;
    }
    return 0;
}

/* When a child has inherited all of its parent's events, the kernel may swap the two sets at a context
 * switch. The child's exec then uses up the originals' enable_on_exec, and later children are never sampled.
 * One event that is not inherited keeps the sets apart. */
static int anchor_channel(struct channel *channel, pid_t tid)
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

static int open_on_thread(struct dfp_perf *perf, pid_t tid)
{
    each_channel (channel, perf) {
        int rc = channel->per_thread ? 0 : open_on_cpus(perf, channel, tid);
        if (rc == 0 && perf->plan.only_children && tid == perf->plan.pid)
            rc = anchor_channel(channel, tid);
        if (rc == -ESRCH || (rc < 0 && channel < perf->channels + DFP_CHANNEL_SWITCHES))
            return rc;
        if (rc < 0) {
            channel->refusal = rc;
            close_channel(channel);
        }
    }
    return 0;
}

static void note_families(struct dfp_perf *perf)
{
    each_channel (channel, perf) {
        dfp_each (event, &channel->inherited) {
            uint64_t id = 0;
            ioctl(event->fd, PERF_EVENT_IOC_ID, &id);
            *dfp_map_slot(&perf->families.by_event_id, id, 0) = (uint32_t)event->tid;
            *dfp_map_slot(&perf->families.by_thread, (uint64_t)event->tid, 0) = (uint32_t)event->tid;
        }
    }
}

/* Lists the threads again until there is no new one, since one that has no events yet may make another. */
static int open_on_process(struct dfp_perf *perf)
{
    struct dfp_map seen = {0};
    dfp_u32_array tids = {0};
    size_t at_first = 0, before = SIZE_MAX;
    int rc = 0;

    for (int pass = 0; pass < LISTING_PASSES && seen.len != before && rc == 0; pass++) {
        before = seen.len;
        rc = dfp_proc_threads(perf->plan.pid, &tids);
        for (uint32_t i = 0; i < tids.len && rc == 0; i++) {
            if (!(*dfp_map_slot(&seen, tids.items[i], 0))++)
                rc = open_on_thread(perf, (pid_t)tids.items[i]);
            rc = rc == -ESRCH ? 0 : rc;
        }
        at_first = pass ? at_first : seen.len;
    }
    if (seen.len != at_first)
        note_families(perf);
    dfp_map_free(&seen);
    dfp_array_free(&tids);
    return rc == 0 && !perf->channels[DFP_CHANNEL_TASKS].inherited.len ? -ESRCH : rc;
}

int dfp_perf_open(const struct dfp_perf_plan *plan, struct dfp_perf **opened, struct dfp_error *err)
{
    struct dfp_perf *perf = dfp_alloc(1, sizeof *perf);
    char online[4096];
    int rc = 0;

    perf->plan = *plan;
    dfp_proc_read(online, sizeof online, "/sys/devices/system/cpu/online");
    if (!dfp_parse_cpus(plan->cpus ? plan->cpus : online, &perf->cpus)) {
        rc = dfp_fail(err, -ENOENT, "mount /sys", "cannot read the list of online CPUs");
    } else {
        plan_channels(perf);
        for (enum dfp_channel kind = DFP_CHANNEL_SWITCHES; kind < DFP_CHANNEL_COUNT; kind++)
            if (plan->extras[kind].wanted)
                plan_extra(perf, kind);
        if ((rc = map_cpu_rings_that_fit(perf)) == -ENOBUFS)
            dfp_perf_no_locked_memory(rc, err);
        else if (rc < 0 || (rc = open_on_process(perf)) < 0)
            rc = dfp_perf_refused_for(plan->pid, rc, err);
    }
    if (rc < 0)
        dfp_perf_close(perf);
    *opened = rc < 0 ? NULL : perf;
    return rc;
}

void dfp_perf_enable(struct dfp_perf *perf)
{
    each_channel (channel, perf)
        for (uint32_t i = 0; i < channel->inherited.len && channel->attr.disabled && !perf->plan.from_exec;
             i++)
            ioctl(channel->inherited.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
}

int dfp_perf_refusal(const struct dfp_perf *perf, enum dfp_channel kind)
{
    const struct channel *channel = &perf->channels[kind];
    return channel->wanted ? 0 : channel->refusal ? channel->refusal : -ENOENT;
}

void dfp_perf_pause(struct dfp_perf *perf, enum dfp_channel kind, bool paused)
{
    dfp_each (event, &perf->channels[kind].inherited)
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
        close_channel(channel);
    dfp_map_free(&perf->families.by_event_id);
    dfp_map_free(&perf->families.by_thread);
    dfp_map_free(&perf->families.doubled);
    dfp_map_free(&perf->thread_rings);
    dfp_array_free(&perf->cpus);
    free(perf);
}

static struct dfp_perf_totals read_event(int fd)
{
    struct dfp_perf_totals totals = {0};
    return read(fd, &totals, sizeof totals) > 0 ? totals : (struct dfp_perf_totals){0};
}

static uint64_t lost_by(const struct channel *channel, const struct dfp_perf_ring *ring)
{
    uint64_t counted = channel->per_thread ? read_event(ring->fd).lost : 0;
    return DFP_MAX(counted, ring->lost);
}

void dfp_perf_gather(struct dfp_perf *perf, struct dfp_order *order)
{
    each_channel (channel, perf) {
        uint32_t kept = 0;
        dfp_each (ring, &channel->rings) {
            if ((*ring)->retired) {
                channel->retired_lost += lost_by(channel, *ring);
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

/* A ring says what it has lost only with its next record, so the events' own count is the fresher. */
struct dfp_perf_totals dfp_perf_totals(const struct dfp_perf *perf, enum dfp_channel kind)
{
    const struct channel *channel = &perf->channels[kind];
    struct dfp_perf_totals sum = {0};
    uint64_t told = channel->retired_lost;

    dfp_each (event, &channel->inherited) {
        if (dfp_map_get(&perf->families.doubled, (uint64_t)event->tid, 0))
            continue;
        struct dfp_perf_totals totals = read_event(event->fd);
        sum.count += totals.count;
        sum.counted_ns += totals.counted_ns;
        sum.lost += totals.lost;
    }
    dfp_each (ring, &channel->rings)
        told += lost_by(channel, *ring);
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
    return perf->channels[channel].ring_bytes;
}

/* ---- A ring for each thread ---- */

int dfp_perf_follow(struct dfp_perf *perf, pid_t tid, struct dfp_error *err)
{
    struct channel *channel = &perf->channels[DFP_CHANNEL_SAMPLES];
    struct perf_event_attr attr = channel->attr;
    int rc;

    if (!channel->per_thread || dfp_map_get(&perf->thread_rings, (uint64_t)tid, 0))
        return 0;
    /* Halving as the threads double lets as many in as the limit can hold. */
    if (channel->rings.len >= 4 && channel->ring_bytes * channel->rings.len >= 2 * MB)
        shrink(channel);
    attr.disabled = false;
    while ((rc = add_ring(perf, channel, attr, tid, -1)) == -ENOBUFS && shrink(channel))
        continue;
    if (rc == 0)
        *dfp_map_slot(&perf->thread_rings, (uint64_t)tid, 0) = (uint32_t)(*dfp_last(&channel->rings))->fd + 1;
    if (rc == 0 || rc == -ESRCH)
        return 0;
    return rc == -ENOBUFS ? dfp_perf_no_locked_memory(rc, err) : dfp_perf_refused_for(tid, rc, err);
}

void dfp_perf_unfollow(struct dfp_perf *perf, pid_t tid)
{
    int fd = (int)dfp_map_get(&perf->thread_rings, (uint64_t)tid, 0) - 1;

    if (fd < 0)
        return;
    dfp_map_remove(&perf->thread_rings, (uint64_t)tid, 0);
    ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
    dfp_each (ring, &perf->channels[DFP_CHANNEL_SAMPLES].rings)
        (*ring)->retired |= (*ring)->fd == fd;
}
