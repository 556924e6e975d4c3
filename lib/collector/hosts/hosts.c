#include "collector/hosts/hosts.h"

#include "symbols/maps.h"

/* Past this, a count in shared memory is taken for a scribble. */
#define SANE_COUNT (UINT64_C(1) << 48)

static uint64_t sane(uint64_t count)
{
    return count < SANE_COUNT ? count : 0;
}

static struct dfp_control *control_of(const struct dfp_hosts *hosts)
{
    return hosts->pool.shared.control;
}

void dfp_hosts_init(struct dfp_hosts *hosts, struct dfp_sink sink)
{
    hosts->consumers.pool = &hosts->pool;
    hosts->consumers.sink = sink;
    dfp_ticks_init(&hosts->consumers.ticks);
}

void dfp_hosts_deinit(struct dfp_hosts *hosts)
{
    dfp_consumers_deinit(&hosts->consumers);
}

int dfp_hosts_open(struct dfp_hosts *hosts, struct dfp_error *err)
{
    return dfp_pool_create(&hosts->pool, err);
}

void dfp_hosts_announce(struct dfp_hosts *hosts)
{
    struct dfp_control *control = control_of(hosts);

    control->root_pid = hosts->capture->root_pid;
    control->ticks_are_tsc = hosts->consumers.ticks.are_tsc;
    control->sees_tasks = hosts->capture->perf != NULL;
    control->reads_stacks = hosts->capture->with_waits;
    if (hosts->capture->sampler == DFP_SAMPLER_TIMER) {
        control->timer_period_ns = hosts->capture->period_ns;
        control->stack_bytes = hosts->capture->settings.stack_bytes;
    }
}

void dfp_hosts_dismiss(struct dfp_hosts *hosts)
{
    if (control_of(hosts))
        control_of(hosts)->ended = true;
}

struct dfp_address dfp_hosts_address(const struct dfp_hosts *hosts)
{
    return hosts->pool.address;
}

_Atomic uint32_t *dfp_hosts_doorbell(const struct dfp_hosts *hosts)
{
    return &control_of(hosts)->doorbell;
}

_Atomic uint32_t *dfp_hosts_heartbeat(const struct dfp_hosts *hosts)
{
    return &control_of(hosts)->heartbeat;
}

/* ---- Who has the memory ---- */

int dfp_hosts_admit(struct dfp_hosts *hosts, uid_t user)
{
    return dfp_pool_admit(&hosts->pool, user);
}

void dfp_hosts_admit_refused(struct dfp_hosts *hosts)
{
    uid_t refused = atomic_exchange(&control_of(hosts)->refused_user, 0);

    if (refused)
        dfp_pool_admit(&hosts->pool, refused);
}

uint32_t dfp_hosts_attached(const struct dfp_hosts *hosts)
{
    return dfp_pool_users(&hosts->pool);
}

struct segment_search {
    int id;
    bool found;
};

static void look_for_segment(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct segment_search *search = context;

    (void)executable;
    search->found |= mapping->inode == (ino_t)search->id && !strncmp(mapping->path, "/SYSV", 5);
}

bool dfp_hosts_exclude(const struct dfp_hosts *hosts, pid_t pid)
{
    struct segment_search search = {.id = hosts->pool.address.segment};

    return dfp_maps_visit(pid, look_for_segment, &search) == 0 && !search.found;
}

bool dfp_hosts_is_foreign(const struct dfp_hosts *hosts, uint64_t pid_namespace)
{
    return pid_namespace && hosts->pool.pid_namespace && pid_namespace != hosts->pool.pid_namespace;
}

/* ---- What they have lost ---- */

bool dfp_hosts_lost_markers(struct dfp_hosts *hosts)
{
    uint64_t before = hosts->untold_losses;

    hosts->untold_losses = hosts->consumers.tallies[DFP_LOSS_UNTOLD] + control_of(hosts)->lost_markers;
    return hosts->untold_losses != before;
}

void dfp_hosts_read_losses(struct dfp_hosts *hosts)
{
    const struct dfp_control *control = control_of(hosts);
    struct dfp_figures *f = &hosts->capture->figures;
    const uint64_t *tallies = hosts->consumers.tallies;

    if (!hosts->capture->perf)
        dfp_raise_to(&f->stats[DFP_STAT_LOST_SAMPLES],
                     hosts->consumers.lost_samples + sane(control->lost_samples));
    f->stats[DFP_STAT_CUT_NAMES] = tallies[DFP_LOSS_CUT];
    dfp_raise_to(&f->client_stats[DFP_STAT_DROPPED_SCOPES],
                 tallies[DFP_LOSS_DROPPED] + sane(control->dropped_scopes));
    dfp_raise_to(&f->client_stats[DFP_STAT_LOST_MARKERS],
                 tallies[DFP_LOSS_LOST] + sane(control->lost_markers));
    f->client_stats[DFP_STAT_INVALID_MARKERS] = tallies[DFP_LOSS_INVALID];

    if (control->dropped_scopes)
        dfp_warn(hosts->emitter,
                 "some threads got no ring, so their scopes were dropped; see LIMITS in man 7 dfprof");
    if (control->timer_failures)
        dfp_warn(hosts->emitter,
                 "some threads got no timer and were not sampled; check 'ulimit -i' and 'ulimit -u'");
}
