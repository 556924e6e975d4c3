#include "sampler/channel.h"

#include "base/clock.h"
#include "base/memory.h"
#include "sampler/x86_64.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { KB = 1024, MB = 1024 * KB, CHANNEL_LIMIT_BYTES = 64 * MB, SPILLS_BYTES = 16 * MB };

/* How late the collector may be after it is woken, on a machine that is not crowded. */
#define SAFE_DELAY_NS (30 * DFP_MS)

static void plan_any(struct dfp_perf_channel *channel, const struct dfp_perf_plan *plan, uint64_t config)
{
    channel->wanted = true;
    channel->attr = dfp_perf_idle_attr();
    channel->attr.config = config;
    channel->attr.sample_type = DFP_PERF_BASIC_FIELDS;
    channel->attr.sample_id_all = true;
    channel->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                                (plan->access.lost_count ? DFP_PERF_FORMAT_LOST : 0);
    channel->attr.exclude_kernel = channel->attr.exclude_callchain_kernel = !plan->access.kernel;
}

static void copy_stacks(struct perf_event_attr *attr, const struct dfp_perf_plan *plan)
{
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = DFP_PERF_REGISTERS;
    attr->sample_stack_user = plan->stack_bytes;
}

static void plan_tasks(struct dfp_perf_channel *tasks, const struct dfp_perf_plan *plan)
{
    plan_any(tasks, plan, PERF_COUNT_SW_CPU_CLOCK);
    tasks->attr.task = tasks->attr.comm = tasks->attr.comm_exec = tasks->attr.mmap = tasks->attr.mmap2 = true;
    if (plan->access.build_ids)
        dfp_perf_set_flag(&tasks->attr, DFP_PERF_BUILD_ID);
    tasks->attr.disabled = plan->from_exec;
    tasks->ring_bytes = 256 * KB;
    /* A new thread is not sampled until the collector has heard of it, and new code is not probed. */
    tasks->wake_at_bytes = plan->thread_rings || plan->with_probes ? 1 : 2 * KB;
}

static void plan_samples(struct dfp_perf_channel *samples, const struct dfp_perf_plan *plan)
{
    size_t depth = 60 * DFP_MS / plan->period_ns / (plan->thread_rings ? 4 : 1);

    plan_any(samples, plan, PERF_COUNT_SW_CPU_CLOCK);
    samples->attr.sample_period = plan->period_ns;
    copy_stacks(&samples->attr, plan);
    samples->per_thread = plan->thread_rings;
    samples->ring_bytes = DFP_MIN(plan->stack_bytes * DFP_MAX(depth, DFP_RING_DEPTH), 8 * MB);
}

/* Its events come and go with the triggers. */
static void plan_probes(struct dfp_perf_channel *probes, const struct dfp_perf_plan *plan)
{
    plan_any(probes, plan, 0);
    dfp_perf_record_hits(&probes->attr, plan->probes_read_arguments);
    probes->attr.inherit = true;
    if (plan->access.remove_on_exec)
        dfp_perf_set_flag(&probes->attr, DFP_PERF_REMOVE_ON_EXEC);
    probes->ring_bytes = 2 * MB;
}

static void plan_extra(struct dfp_perf_channel *channel, const struct dfp_perf_plan *plan)
{
    const struct dfp_perf_extra *extra = &plan->extras[channel->kind];
    struct perf_event_attr *attr = &channel->attr;

    plan_any(channel, plan, extra->config);
    attr->type = extra->type;
    attr->sample_period = extra->period;
    attr->sample_type |= extra->type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_RAW : 0;
    channel->ring_bytes = channel->kind == DFP_CHANNEL_SWITCHES || extra->period == 1 ? MB : 128 * KB;
    if (channel->kind == DFP_CHANNEL_SWITCHES) {
        attr->context_switch = true;
    } else if (channel->kind == DFP_CHANNEL_SWITCH_STACKS) {
        copy_stacks(attr, plan);
        channel->ring_bytes = 8 * MB;
    } else if (channel->kind == DFP_CHANNEL_WAKEUPS) {
        channel->machine_wide = true;
        attr->disabled = false;
    } else if (channel->kind >= DFP_CHANNEL_COUNTERS) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_kernel = true;
        attr->sample_max_stack = 1;
    }
}

void dfp_channels_plan(struct dfp_perf_channel channels[DFP_CHANNEL_COUNT], const struct dfp_perf_plan *plan,
                       uint32_t cpu_count)
{
    size_t most_bytes = DFP_MAX(CHANNEL_LIMIT_BYTES / cpu_count, DFP_RING_DEPTH * (size_t)plan->stack_bytes);

    for (enum dfp_channel kind = 0; kind < DFP_CHANNEL_COUNT; kind++) {
        struct dfp_perf_channel *channel = &channels[kind];
        channel->kind = kind;
        if (kind == DFP_CHANNEL_TASKS)
            plan_tasks(channel, plan);
        else if (kind == DFP_CHANNEL_SAMPLES)
            plan_samples(channel, plan);
        else if (kind == DFP_CHANNEL_PROBES && plan->with_probes)
            plan_probes(channel, plan);
        else if (plan->extras[kind].wanted)
            plan_extra(channel, plan);
        channel->ring_bytes = dfp_ring_size_for(DFP_MIN(channel->ring_bytes, most_bytes));
    }
}

void dfp_channel_plan_for_threads(struct dfp_perf_channel *channel, const struct dfp_perf_plan *plan)
{
    struct dfp_perf_plan for_threads = *plan;

    for_threads.thread_rings = true;
    (channel->kind == DFP_CHANNEL_TASKS ? plan_tasks : plan_samples)(channel, &for_threads);
    channel->per_thread = true;
    channel->ring_bytes =
        channel->kind == DFP_CHANNEL_TASKS ? 32 * KB : dfp_ring_size_for(channel->ring_bytes);
}

/* How long a busy CPU takes to fill a ring of samples. */
static uint64_t fill_time_ns(const struct dfp_perf_channel *channel, const struct dfp_perf_ring *ring)
{
    return ring->bytes / ring->stack_bytes * channel->attr.sample_period;
}

/* A wake-up costs the host as much as half a sample, and the collector as much as several. */
static uint32_t watermark_of(const struct dfp_perf_channel *channel, const struct dfp_perf_ring *ring)
{
    bool is_deep = channel->kind == DFP_CHANNEL_SAMPLES && fill_time_ns(channel, ring) / 2 >= SAFE_DELAY_NS;
    uint32_t bytes = (uint32_t)(ring->bytes / (is_deep ? 2 : 4));

    return channel->wake_at_bytes ? DFP_MIN(channel->wake_at_bytes, bytes) : bytes;
}

int dfp_channel_add_ring(struct dfp_perf_channel *channel, struct dfp_perf_ring ring,
                         struct perf_event_attr attr, pid_t tid, int epoll)
{
    ring.channel = channel->kind;
    ring.fields = channel->attr.sample_type;
    ring.registers = channel->attr.sample_regs_user;
    attr.wakeup_watermark = watermark_of(channel, &ring);
    if ((ring.fd = dfp_perf_event_open(&attr, tid, ring.cpu)) < 0)
        return ring.fd;
    if (dfp_perf_ring_map(&ring) < 0) {
        dfp_perf_ring_close(&ring);
        return -ENOBUFS;
    }
    epoll_ctl(epoll, EPOLL_CTL_ADD, ring.fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    dfp_push(&channel->rings, memcpy(dfp_alloc(1, sizeof ring), &ring, sizeof ring));
    return 0;
}

int dfp_ring_open_event(const struct dfp_perf_ring *ring, struct perf_event_attr attr,
                        const struct dfp_perf_trigger *trigger, pid_t tid)
{
    attr.sample_stack_user =
        trigger ? trigger->stack_bytes : DFP_MIN(attr.sample_stack_user, ring->stack_bytes);
    int fd = trigger ? dfp_perf_trigger_open(trigger, attr, tid, ring->cpu)
                     : dfp_perf_event_open(&attr, tid, ring->cpu);

    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0)
        return fd;
    int rc = -errno;
    close(fd);
    return rc;
}

void dfp_channel_use_relay(struct dfp_perf_channel *channel, bool needed)
{
    DFP_ARRAY(struct dfp_spill *) spills = {0};
    uint64_t shortest_ns = UINT64_MAX;

    if (channel->relay)
        dfp_relay_set_awake(channel->relay, needed);
    if (channel->relay || channel->per_thread || !needed)
        return;
    dfp_each (each, &channel->rings) {
        struct dfp_perf_ring *ring = *each;
        if (!ring->spill)
            ring->spill = dfp_spill_open(ring->page, ring->bytes,
                                         DFP_MAX(SPILLS_BYTES / channel->rings.len / MB, 1) * MB);
        if (ring->spill)
            dfp_push(&spills, ring->spill);
        shortest_ns = DFP_MIN(shortest_ns, fill_time_ns(channel, ring));
    }
    if (spills.len)
        channel->relay = dfp_relay_start(spills.items, spills.len, shortest_ns / 5);
    dfp_array_free(&spills);
}

void dfp_channel_close_events(struct dfp_perf_channel *channel, uint32_t from)
{
    while (channel->events.len > from)
        close(channel->events.items[--channel->events.len].fd);
}

void dfp_channel_close_rings(struct dfp_perf_channel *channel)
{
    dfp_relay_stop(channel->relay);
    channel->relay = NULL;
    dfp_each (ring, &channel->rings) {
        dfp_perf_ring_close(*ring);
        free(*ring);
    }
    dfp_array_free(&channel->rings);
}

void dfp_channel_close(struct dfp_perf_channel *channel)
{
    dfp_channel_close_events(channel, 0);
    dfp_array_free(&channel->events);
    if (channel->anchor)
        close(channel->anchor - 1);
    dfp_channel_close_rings(channel);
    channel->wanted = false;
}
