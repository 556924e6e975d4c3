#include "sampler/thread_rings.h"

#include "base/memory.h"
#include "sampler/locked_memory.h"
#include "sampler/perf_state.h"
#include "sampler/x86_64.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    KB = 1024,
    MB = 1024 * KB,
    LEAST_RING_DEPTH = 4,
    LEAST_TASK_RING_BYTES = 16 * KB,
    BYTES_FOR_A_THREAD = 256 * KB,
    EVENT_COST_NS = 1400, /* to copy and to free; `make bench BENCHES=threads` measures it */
    LEAST_EVENTS = 48,    /* with fewer, a thread is made and ended in under 100 µs anyway */
};

static bool shrink(struct dfp_perf_channel *channel)
{
    bool can = channel->ring_bytes / 2 >=
               DFP_MAX(LEAST_RING_DEPTH * channel->attr.sample_stack_user, LEAST_TASK_RING_BYTES);

    channel->ring_bytes /= can ? 2 : 1;
    return can;
}

static struct dfp_perf_ring *ring_of_thread(const struct dfp_perf *perf, enum dfp_channel kind, pid_t tid)
{
    int fd = (int)dfp_map_get(&perf->thread_rings, (uint64_t)tid, kind) - 1;

    for (uint32_t i = perf->channels[kind].rings.len; fd >= 0 && i--;)
        if (perf->channels[kind].rings.items[i]->fd == fd)
            return perf->channels[kind].rings.items[i];
    return NULL;
}

/* An exec ends a thread and starts another with its number, but its event lives on, and its ring may already
 * hold the new program's mappings. */
static bool keeps_ring(struct dfp_perf *perf, enum dfp_channel kind, pid_t tid)
{
    struct dfp_perf_ring *ring = ring_of_thread(perf, kind, tid);

    if (ring && ring->retired) {
        struct pollfd event = {.fd = ring->fd};
        ring->retired = poll(&event, 1, 0) != 0;
    }
    return ring && !ring->retired;
}

static int add_ring(struct dfp_perf *perf, enum dfp_channel kind, pid_t tid)
{
    struct dfp_perf_channel *channel = &perf->channels[kind];
    struct perf_event_attr attr = channel->attr;
    int rc;

    if (!channel->per_thread || keeps_ring(perf, kind, tid))
        return 0;
    /* Halving as the threads double lets as many in as the limit can hold. */
    if (channel->rings.len >= 4 &&
        channel->ring_bytes * channel->rings.len >= DFP_MAX(2 * MB, perf->layout.locked_bytes / 4))
        shrink(channel);
    attr.disabled = false;
    do {
        struct dfp_perf_ring ring = dfp_perf_new_ring(perf, -1, channel->ring_bytes, attr.sample_stack_user);
        ring.tid = tid;
        rc = dfp_channel_add_ring(channel, ring, attr, tid, perf->plan.epoll);
    } while (rc == -ENOBUFS && shrink(channel));
    if (rc == 0)
        *dfp_map_slot(&perf->thread_rings, (uint64_t)tid, kind) =
            (uint32_t)(*dfp_last(&channel->rings))->fd + 1;
    return rc;
}

int dfp_perf_follow_now(struct dfp_perf *perf, pid_t tid, struct dfp_error *err)
{
    int rc = add_ring(perf, DFP_CHANNEL_TASKS, tid);

    rc = rc ? rc : add_ring(perf, DFP_CHANNEL_SAMPLES, tid);
    if (rc == 0 || rc == -ESRCH)
        return rc;
    return rc == -ENOBUFS ? dfp_no_locked_memory(rc, false, err) : dfp_perf_refused_for(tid, rc, err);
}

int dfp_perf_follow(struct dfp_perf *perf, pid_t tid, struct dfp_error *err)
{
    if (perf->inheritance == DFP_INHERITED) {
        int rc = dfp_perf_follow_now(perf, tid, err);
        return rc == -ESRCH ? 0 : rc;
    }
    if (perf->inheritance == DFP_NOT_INHERITED &&
        !(keeps_ring(perf, DFP_CHANNEL_TASKS, tid) && keeps_ring(perf, DFP_CHANNEL_SAMPLES, tid)))
        dfp_push(&perf->unfollowed, (uint32_t)tid);
    return 0;
}

void dfp_perf_unfollow(struct dfp_perf *perf, pid_t tid)
{
    for (enum dfp_channel kind = DFP_CHANNEL_TASKS; kind <= DFP_CHANNEL_SAMPLES; kind++) {
        struct dfp_perf_ring *ring = ring_of_thread(perf, kind, tid);
        if (ring)
            ring->retired = true;
    }
}

bool dfp_perf_has_thread_rings(const struct dfp_perf *perf)
{
    return perf->channels[DFP_CHANNEL_SAMPLES].per_thread;
}

/* ---- Ending inheritance ---- */

static uint64_t inherited_events(const struct dfp_perf *perf)
{
    return (uint64_t)perf->cpus.len * (dfp_perf_has_thread_rings(perf) ? 1 : 2);
}

/* Waits, probes and counters must miss nothing of any thread. */
bool dfp_perf_needs_clocks(const struct dfp_perf *perf)
{
    for (enum dfp_channel kind = DFP_CHANNEL_PROBES; kind < DFP_CHANNEL_COUNT; kind++)
        if (perf->channels[kind].wanted)
            return false;
    return perf->plan.may_end_inheritance && !perf->plan.only_children &&
           inherited_events(perf) >= LEAST_EVENTS;
}

uint64_t dfp_perf_inheritance_cost_ns(const struct dfp_perf *perf, uint32_t threads)
{
    bool can = perf->inheritance == DFP_INHERITED && perf->clocks.len &&
               (size_t)threads * BYTES_FOR_A_THREAD <= perf->layout.locked_bytes;

    return can ? inherited_events(perf) * EVENT_COST_NS : 0;
}

void dfp_perf_end_inheritance(struct dfp_perf *perf)
{
    for (enum dfp_channel kind = DFP_CHANNEL_TASKS; kind <= DFP_CHANNEL_SAMPLES; kind++) {
        struct dfp_perf_channel *channel = &perf->channels[kind];
        if (channel->per_thread)
            continue;
        channel->retired_lost = dfp_perf_totals(perf, kind).lost;
        dfp_channel_close_events(channel, 0);
    }
    perf->inheritance = DFP_LAST_RECORDS;
}

void dfp_perf_drop_cpu_rings(struct dfp_perf *perf)
{
    for (enum dfp_channel kind = DFP_CHANNEL_TASKS; kind <= DFP_CHANNEL_SAMPLES; kind++) {
        struct dfp_perf_channel *channel = &perf->channels[kind];
        if (channel->per_thread)
            continue;
        dfp_channel_close_rings(channel);
        dfp_channel_plan_for_threads(channel, &perf->plan);
    }
    perf->inheritance = DFP_NOT_INHERITED;
}

void dfp_perf_take_unfollowed(struct dfp_perf *perf, dfp_u32_array *tids)
{
    dfp_u32_array taken = perf->unfollowed;

    perf->unfollowed = *tids;
    perf->unfollowed.len = 0;
    *tids = taken;
}

/* ---- Alarms ---- */

/* A ring that is mapped read-only never fills, so no one has to read it. The mapping keeps the event alive,
 * and in the epoll set. */
void *dfp_perf_set_birth_alarm(struct dfp_perf *perf, pid_t tid)
{
    struct perf_event_attr attr = dfp_perf_idle_attr();

    attr.disabled = false;
    attr.task = true;
    attr.wakeup_watermark = 1;
    int fd = dfp_perf_event_open(&attr, tid, -1);
    if (fd < 0)
        return NULL;
    void *alarm = mmap(NULL, 2 * DFP_PAGE_BYTES, PROT_READ, MAP_SHARED, fd, 0);
    epoll_ctl(perf->plan.epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    close(fd);
    return alarm == MAP_FAILED ? NULL : alarm;
}

void dfp_perf_clear_birth_alarm(void *alarm)
{
    if (alarm)
        munmap(alarm, 2 * DFP_PAGE_BYTES);
}
