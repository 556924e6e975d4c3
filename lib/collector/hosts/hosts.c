#include "collector/hosts/hosts.h"

#include "base/memory.h"
#include "symbols/maps.h"

#include <unistd.h>

/* Past this, a count in shared memory is taken for a scribble. */
#define SANE_COUNT (UINT64_C(1) << 48)

void dfp_hosts_init(struct dfp_hosts *hosts, struct dfp_sink sink)
{
    dfp_consumers_init(&hosts->consumers, &hosts->pool, sink);
}

void dfp_hosts_deinit(struct dfp_hosts *hosts)
{
    dfp_answerer_stop(&hosts->answerer);
    dfp_consumers_deinit(&hosts->consumers);
    dfp_pool_deinit(&hosts->pool);
}

int dfp_hosts_open(struct dfp_hosts *hosts, struct dfp_error *err)
{
    return dfp_pool_init(&hosts->pool, err);
}

int dfp_hosts_announce(struct dfp_hosts *hosts, struct dfp_error *err)
{
    struct dfp_control *control = hosts->pool.control;

    control->root_pid = hosts->capture->root_pid;
    control->ticks_are_tsc = hosts->consumers.ticks.are_tsc;
    control->sees_tasks = hosts->capture->perf != NULL;
    control->keeps_detail = hosts->capture->with_probes;
    control->reads_stacks = hosts->capture->with_waits;
    control->python_frames =
        hosts->capture->sampler != DFP_SAMPLER_NONE && hosts->capture->settings.python_frames;
    control->heap_python_frames = hosts->capture->settings.python_frames;
    control->heap_distance = hosts->capture->settings.heap_distance;
    control->stack_bytes = hosts->capture->settings.stack_bytes;
    if (hosts->capture->sampler == DFP_SAMPLER_TIMER)
        control->timer_period_ns = hosts->capture->period_ns;
    dfp_pool_v1_announce(&hosts->pool.v1, control);
    return dfp_answerer_start(&hosts->answerer, &hosts->pool, err);
}

void dfp_hosts_leave_clearance(struct dfp_hosts *hosts, struct dfp_consumer *orders, pid_t pid, pid_t tid)
{
    orders->ring->cleared_to_end = dfp_is_cleared(&hosts->pool, pid, tid);
}

void dfp_hosts_dismiss(struct dfp_hosts *hosts)
{
    if (hosts->pool.v1.control)
        hosts->pool.v1.control->ended = hosts->pool.control->ended = true;
}

bool dfp_hosts_speak(uint64_t version)
{
    return version == DFP_WIRE_VERSION || version == DFP_WIRE_VERSION_1;
}

struct dfp_address dfp_hosts_address(const struct dfp_hosts *hosts, uint64_t version)
{
    return version == DFP_WIRE_VERSION_1 ? hosts->pool.v1.address : hosts->pool.control->address;
}

_Atomic uint32_t *dfp_hosts_heartbeat(const struct dfp_hosts *hosts)
{
    return &hosts->pool.control->progress;
}

/* ---- What they ask for ---- */

bool dfp_hosts_doorbell_rings(const struct dfp_hosts *hosts)
{
    return hosts->pool.mailbox->doorbell || hosts->pool.v1.control->doorbell;
}

void dfp_hosts_silence_doorbell(struct dfp_hosts *hosts)
{
    hosts->pool.mailbox->doorbell = hosts->pool.v1.control->doorbell = 0;
}

struct mailbox_exchange {
    struct dfp_exchange exchange;
    struct dfp_answerer *answerer;
    struct dfp_passed_question passed;
};

static void answer_in_mailbox(struct dfp_exchange *exchange)
{
    struct mailbox_exchange *x = (struct mailbox_exchange *)exchange;

    dfp_answer(x->answerer, &x->passed, exchange->reply.code);
    free(x);
}

/* Only a process in the capture can write to the mailbox, but it can give any pid. */
struct dfp_exchange *dfp_hosts_next_exchange(struct dfp_hosts *hosts)
{
    struct dfp_passed_question passed;

    if (!dfp_answerer_take(&hosts->answerer, &passed))
        return NULL;

    struct mailbox_exchange *x = dfp_alloc(1, sizeof *x);
    x->answerer = &hosts->answerer;
    x->passed = passed;
    x->exchange.peer = (struct ucred){passed.pid, geteuid(), getegid()};
    x->exchange.finish = answer_in_mailbox;
    x->exchange.request.version = DFP_WIRE_VERSION;
    x->exchange.request.type = passed.question.type == DFP_ASK_CLOSE ? DFP_REQUEST_CLOSE : DFP_REQUEST_LEAVE;
    x->exchange.request.output = (uint32_t)passed.question.argument;
    return &x->exchange;
}

/* ---- Who has the memory ---- */

int dfp_hosts_admit(struct dfp_hosts *hosts, uid_t user, uint64_t version)
{
    return dfp_pool_admit(&hosts->pool, user, version);
}

void dfp_hosts_admit_refused(struct dfp_hosts *hosts)
{
    uid_t refused = atomic_exchange(&hosts->pool.v1.control->refused_user, 0);

    if (refused)
        dfp_pool_admit(&hosts->pool, refused, DFP_WIRE_VERSION_1);
}

uint32_t dfp_hosts_attached(const struct dfp_hosts *hosts)
{
    return dfp_pool_users(&hosts->pool);
}

struct segment_search {
    const struct dfp_pool *pool;
    bool found;
};

static void look_for_segment(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct segment_search *search = context;

    (void)executable;
    search->found |= (mapping->inode == (ino_t)search->pool->control->mailbox ||
                      mapping->inode == (ino_t)search->pool->v1.address.segment) &&
                     !strncmp(mapping->path, "/SYSV", 5);
}

bool dfp_hosts_exclude(const struct dfp_hosts *hosts, pid_t pid)
{
    struct segment_search search = {.pool = &hosts->pool};

    return dfp_maps_visit(pid, look_for_segment, &search) == 0 && !search.found;
}

bool dfp_hosts_is_foreign(const struct dfp_hosts *hosts, uint64_t pid_namespace)
{
    uint64_t ours = hosts->pool.control->pid_namespace;
    return pid_namespace && ours && pid_namespace != ours;
}

/* ---- What they have lost ---- */

static uint64_t sane(uint64_t count)
{
    return count < SANE_COUNT ? count : 0;
}

/* A count of the threads that had no ring, over both versions. */
#define ringless(hosts, count) (sane((hosts)->pool.mailbox->count) + sane((hosts)->pool.v1.control->count))

bool dfp_hosts_lost_markers(struct dfp_hosts *hosts)
{
    uint64_t before = hosts->untold_losses;

    hosts->untold_losses = hosts->consumers.losses[DFP_LOSS_UNTOLD] + ringless(hosts, lost_markers);
    return hosts->untold_losses != before;
}

static void warn_of_obstacles(struct dfp_hosts *hosts)
{
    static const char *const warnings[] = {
        "some threads added a seccomp filter, and dfprof does not risk a system call in them, so they may "
        "lack "
        "markers or timer samples; if the filter allows the calls listed in man 7 dfprof, set "
        "DFPROF_TRUST_SECCOMP=1",
        "the collector was held up while some threads asked for a ring, so their first markers or timer "
        "samples "
        "were dropped",
        "some threads got no ring, for want of memory or in another IPC namespace, so their markers or timer "
        "samples were dropped; see LIMITS in man 7 dfprof",
        "some threads got no timer and were not sampled; check 'ulimit -i' and 'ulimit -u'",
        "under ThreadSanitizer the timer samples only the first thread of each process; allow perf events, "
        "see "
        "'dfprof doctor'"};
    const struct dfp_v1_control *v1 = hosts->pool.v1.control;
    uint32_t obstacles = hosts->pool.mailbox->obstacles | (v1->dropped_scopes ? DFP_OBSTACLE_NO_MEMORY : 0) |
                         (v1->timer_failures ? DFP_OBSTACLE_NO_TIMER : 0);

    _Static_assert(1 << (DFP_COUNT(warnings) - 1) == DFP_OBSTACLE_NO_HELPER, "one for each obstacle");
    for (unsigned i = 0; i < DFP_COUNT(warnings); i++)
        if (obstacles & 1u << i)
            dfp_warn(hosts->emitter, "%s", warnings[i]);
}

void dfp_hosts_read_losses(struct dfp_hosts *hosts)
{
    struct dfp_figures *f = &hosts->capture->figures;
    const uint64_t *losses = hosts->consumers.losses;

    if (!hosts->capture->perf)
        dfp_raise_to(&f->stats[DFP_STAT_LOST_SAMPLES],
                     hosts->consumers.lost_samples + ringless(hosts, lost_samples));
    f->stats[DFP_STAT_CUT_NAMES] = losses[DFP_LOSS_CUT];
    dfp_raise_to(&f->client_stats[DFP_STAT_DROPPED_SCOPES],
                 losses[DFP_LOSS_DROPPED] + ringless(hosts, dropped_scopes));
    dfp_raise_to(&f->client_stats[DFP_STAT_LOST_MARKERS],
                 losses[DFP_LOSS_LOST] + ringless(hosts, lost_markers));
    f->client_stats[DFP_STAT_INVALID_MARKERS] = losses[DFP_LOSS_INVALID];
    dfp_raise_to(&f->client_stats[DFP_STAT_LOST_HEAP_SAMPLES], sane(hosts->pool.mailbox->lost_heap_samples));
    warn_of_obstacles(hosts);
}
