#include "collector/probes/probes.h"

#include "base/text.h"
#include "collector/probes/pairing.h"
#include "collector/probes/thread.h"
#include "probes/gate.h"

#include <sys/epoll.h>
#include <unistd.h>

#define WINDOW_NS DFP_SECOND
/* A hit wakes nobody, and calls go untimed until their return site is learnt. */
#define LEARNING_PAUSE_NS (4 * DFP_MS)

enum { WAITERS_AT_ONCE = 64 };

struct dfp_probes {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_probe_specs specs;
    struct dfp_arming arming;
    struct dfp_pairing pairing;

    int gate;
    dfp_u32_array waiters; /* their connections */
    uint32_t processes_seen;
    uint64_t lost_hits_told, lost_begins_told;
};

int dfp_probes_open(struct dfp_markers *markers, struct dfp_probes **opened, struct dfp_error *err)
{
    const struct dfp_settings *settings = &markers->capture->settings;

    if (!settings->probes.operations && !settings->probes.phases)
        return 0;
    struct dfp_probes *p = *opened = dfp_alloc(1, sizeof *p);
    *p = (struct dfp_probes){.capture = markers->capture, .emitter = markers->emitter, .gate = -1};
    p->arming = (struct dfp_arming){.capture = p->capture,
                                    .emitter = p->emitter,
                                    .tasks = markers->tasks,
                                    .sites = {.specs = &p->specs, .options = &settings->symbols}};
    p->pairing = (struct dfp_pairing){.capture = p->capture,
                                      .emitter = p->emitter,
                                      .tasks = markers->tasks,
                                      .stacks = markers->stacks,
                                      .markers = markers,
                                      .arming = &p->arming};
    int rc = dfp_probe_specs_parse(&p->specs, settings->probes.operations, settings->probes.phases,
                                   settings->probes.tags, err);
    for (uint32_t spec = 0; spec < p->specs.len; spec++) {
        p->pairing.names[spec] = dfp_emit_name(p->emitter, p->specs.items[spec].name);
        p->arming.wanted |= 1u << spec;
        p->arming.sites.functions |= p->specs.items[spec].end.text ? 0 : 1u << spec;
    }
    return rc;
}

static int open_gate(struct dfp_probes *p, uint64_t token, int epoll, struct dfp_error *err)
{
    char name[DFP_GATE_NAME_BYTES];
    struct sockaddr_un address;

    snprintf(name, sizeof name, DFP_GATE_NAME_FORMAT, getpid(), (unsigned long long)token);
    socklen_t len = dfp_gate_address(name, &address);
    p->gate = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (p->gate < 0 || bind(p->gate, (struct sockaddr *)&address, len) < 0 ||
        listen(p->gate, SOMAXCONN) < 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, p->gate, &(struct epoll_event){.events = EPOLLIN}) < 0)
        return dfp_fail(err, -errno, "check 'ulimit -n'", "the collector cannot listen on a socket: %s",
                        strerror(errno));
    return 0;
}

int dfp_probes_start(struct dfp_probes *p, uint64_t token, int epoll, struct dfp_error *err)
{
    p->arming.triggers.reads_arguments = p->capture->settings.probes.tags;
    if (dfp_triggers_open(&p->arming.triggers, p->capture->settings.probes.mechanism, err) < 0)
        return err->code;
    for (const char *line = p->capture->settings.probes.warnings; line && *line; line += *line == '\n') {
        int len = (int)strcspn(line, "\n");
        dfp_warn(p->emitter, "%.*s", len, line);
        line += len;
    }
    p->arming.has_stale = true;
    return p->capture->attached ? 0 : open_gate(p, token, epoll, err);
}

static void release_waiters(struct dfp_probes *p)
{
    while (p->waiters.len)
        close((int)p->waiters.items[--p->waiters.len]);
}

static void close_gate(struct dfp_probes *p)
{
    release_waiters(p);
    if (p->gate >= 0)
        close(p->gate);
    p->gate = -1;
}

void dfp_probes_close(struct dfp_probes *p)
{
    if (!p)
        return;
    close_gate(p);
    dfp_array_free(&p->waiters);
    dfp_arming_deinit(&p->arming);
    dfp_probe_specs_free(&p->specs);
    free(p);
}

/* ---- Hits ---- */

static void switch_off(struct dfp_probes *p, uint32_t spec, uint64_t time_ns)
{
    const char *name = p->specs.items[spec].name;

    p->arming.wanted &= ~(1u << spec);
    dfp_arming_mark_stale(&p->arming, NULL);
    dfp_pairing_abandon(&p->pairing, 1u << spec, time_ns, 0);
    dfp_warn(p->emitter,
             "'%s' was switched off after %s, since at %s a hit it would take over %u %% of a thread, so its "
             "later calls "
             "are not counted; probe something that is called less often, or raise --probe-limit",
             name, dfp_duration_text((double)time_ns).text,
             dfp_duration_text((double)p->arming.triggers.hit_ns).text,
             p->capture->settings.probes.limit_percent);
}

/* A thread that has spent its share of a window on hits loses the spec that has cost it most. */
static void charge_hit(struct dfp_probes *p, struct dfp_live_thread *thread,
                       const struct dfp_probe_site *site, uint64_t time_ns)
{
    struct dfp_probed_thread *probed = thread->probed;
    dfp_spec_set by_returns = thread->process->probed->by_returns;
    dfp_spec_set specs = p->arming.wanted & (site->is_courier && probed->last_begin
                                                 ? probed->last_begin->begins
                                                 : site->begins | site->ends | (site->returns & by_returns) |
                                                       (site->returned_to & ~by_returns));
    uint32_t limit_percent = p->capture->settings.probes.limit_percent, dearest = 0;

    p->capture->figures.stats[DFP_STAT_PROBE_HITS]++;
    p->capture->figures.stats[DFP_STAT_PROBE_COST_NS] += p->arming.triggers.hit_ns;
    if (time_ns - probed->window_ns >= WINDOW_NS) {
        probed->window_ns = time_ns;
        probed->hits = 0;
        memset(probed->hits_by_spec, 0, sizeof probed->hits_by_spec);
    }
    dfp_each_spec(spec, specs) probed->hits_by_spec[spec]++;
    probed->hits += specs != 0;
    if (!specs || limit_percent >= 100 ||
        probed->hits * p->arming.triggers.hit_ns <= WINDOW_NS / 100 * limit_percent)
        return;
    dearest = (uint32_t)__builtin_ctz(specs);
    dfp_each_spec(spec, p->arming.wanted) dearest =
        probed->hits_by_spec[spec] > probed->hits_by_spec[dearest] ? spec : dearest;
    probed->hits -= DFP_MIN(probed->hits, probed->hits_by_spec[dearest]);
    switch_off(p, dearest, time_ns);
}

/* The lost hits may be any thread's, and the gap is told before any hit that came after it. */
static void take_gap(struct dfp_probes *p, const struct dfp_event *gap)
{
    uint64_t since_ns = dfp_capture_ns(p->capture, gap->gap.since_ns),
             until_ns = dfp_capture_ns(p->capture, gap->time_ns);

    p->arming.may_have_lost = true;
    dfp_pairing_abandon(&p->pairing, ~0u, since_ns, DFP_SCOPE_LOST_EVENTS);
    dfp_raise_to(&p->pairing.doubt_until_ns, until_ns);
    dfp_emit_notice(
        p->emitter, p->capture->open, since_ns, until_ns,
        "hits of probes were lost here, because the collector fell behind; calls that were going on are "
        "unclosed, and those that began are counted as dropped");
}

void dfp_probes_take(struct dfp_probes *p, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    if (event->type == DFP_EVENT_GAP)
        take_gap(p, event);
    if (event->type != DFP_EVENT_SAMPLE || !thread || !thread->process->probed || !event->sample.user)
        return;
    /* Before Linux 5.13 a breakpoint outlives an exec, and may then lie on other code. */
    const struct dfp_probe_site *site = dfp_site_at(
        &p->arming.sites, dfp_space_locate(thread->process->space, event->sample.user->registers[DFP_RIP]));
    if (!site)
        return;
    if (!thread->probed)
        thread->probed = dfp_alloc(1, sizeof *thread->probed);
    if (dfp_pair_hit(&p->pairing, thread, site, event))
        charge_hit(p, thread, site, dfp_capture_ns(p->capture, event->time_ns));
}

const struct dfp_snapshot *dfp_probes_undo_trap(const struct dfp_probes *p,
                                                const struct dfp_live_process *process,
                                                const struct dfp_event *sample,
                                                struct dfp_snapshot *corrected)
{
    const struct dfp_snapshot *user = sample->sample.user;

    if (p->arming.triggers.mechanism != DFP_BY_UPROBES || !sample->sample.in_kernel || !user ||
        !dfp_armed_at(process->probed, user->registers[DFP_RIP] - 1))
        return user;
    *corrected = *user;
    corrected->registers[DFP_RIP]--;
    return corrected;
}

void dfp_probes_see_sample(struct dfp_probes *p, struct dfp_live_thread *thread,
                           const struct dfp_event *sample)
{
    dfp_pair_sample(&p->pairing, thread, sample);
}

/* ---- Processes ---- */

void dfp_probes_note_code(struct dfp_probes *p, struct dfp_live_process *process)
{
    dfp_arming_mark_stale(&p->arming, process);
}

void dfp_probes_note_fork(struct dfp_probes *p, const struct dfp_live_process *parent,
                          struct dfp_live_process *child)
{
    dfp_arming_fork(&p->arming, parent, child);
}

void dfp_probes_forget_thread(struct dfp_live_thread *thread)
{
    if (thread->probed)
        dfp_array_free(&thread->probed->calls);
    free(thread->probed);
}

void dfp_probes_forget_program(struct dfp_probes *p, struct dfp_live_process *process)
{
    dfp_arming_forget(&p->arming, process);
}

void dfp_probes_before_round(struct dfp_probes *p)
{
    for (int fd; p->gate >= 0 && p->waiters.len < WAITERS_AT_ONCE &&
                 (fd = accept4(p->gate, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        dfp_push(&p->waiters, (uint32_t)fd);
}

void dfp_probes_after_round(struct dfp_probes *p)
{
    dfp_each (fd, &p->waiters) {
        struct ucred peer = {0};
        getsockopt((int)*fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        struct dfp_live_process *process = dfp_find_process(p->arming.tasks, peer.pid);
        if (process)
            dfp_arming_mark_stale(&p->arming, process);
    }
    if (p->arming.has_stale || p->processes_seen != p->arming.tasks->processes_seen)
        dfp_arming_update(&p->arming);
    p->processes_seen = p->arming.tasks->processes_seen;
    release_waiters(p);
}

uint64_t dfp_probes_due_ns(const struct dfp_probes *p)
{
    bool is_soon = p->arming.has_stale || (p->arming.learns && p->arming.wanted);

    return !p->capture->now_ns ? 0 : is_soon ? p->capture->now_ns + LEARNING_PAUSE_NS : DFP_NEVER;
}

/* ---- What the profile says ---- */

static void tell_of_unseen(struct dfp_probes *p)
{
    const struct dfp_sites *sites = &p->arming.sites;

    for (uint32_t i = 0; i < p->specs.len; i++) {
        const struct dfp_probe_spec *spec = &p->specs.items[i];
        const char *missing = !(sites->found_begins >> i & 1) ? spec->begin.text
                              : !(sites->found_ends >> i & 1) ? spec->end.text
                                                              : NULL;
        if (sites->ambiguous >> i & 1)
            dfp_warn(p->emitter,
                     "'%s' was not measured in a file where its name fits several functions; 'dfprof probes' "
                     "lists their full names",
                     spec->name);
        else if (missing)
            dfp_warn(p->emitter,
                     "'%s' was never found in the program, nor in anything that it loaded or ran; 'dfprof "
                     "probes' lists what a file has",
                     missing);
        else if (!(p->pairing.was_hit >> i & 1))
            dfp_warn(p->emitter, "'%s' was never reached during the capture", spec->begin.text);
    }
}

void dfp_probes_flush(struct dfp_probes *p, bool is_last)
{
    uint64_t *stats = p->capture->figures.stats;

    dfp_arming_count_losses(&p->arming);
    uint64_t lost_hits =
        DFP_MAX(p->arming.lost_hits, dfp_perf_totals(p->capture->perf, DFP_CHANNEL_PROBES).lost);
    stats[DFP_STAT_LOST_MARKERS] += lost_hits - p->lost_hits_told;
    stats[DFP_STAT_DROPPED_SCOPES] += p->arming.lost_begins - p->lost_begins_told;
    p->lost_hits_told = lost_hits;
    p->lost_begins_told = p->arming.lost_begins;
    if (!is_last)
        return;
    tell_of_unseen(p);
    close_gate(p);
    dfp_arming_withdraw(&p->arming);
}

/* So that --redact knows which tags hold a program's own data. */
static void describe_text_tags(const struct dfp_probes *p, dfp_outputs outputs)
{
    struct dfp_buffer keys = {0};

    for (const struct dfp_probe_spec *spec = p->specs.items; spec < p->specs.items + p->specs.len; spec++)
        for (const struct dfp_probe_tag *tag = spec->tags; tag < spec->tags + spec->tag_count; tag++)
            if (tag->is_text)
                dfp_buffer_printf(&keys, "%s%s", keys.len ? ":" : "", tag->key);
    dfp_emit_meta(p->emitter, outputs, "probe_text_keys", "%s", dfp_buffer_text(&keys));
    dfp_buffer_free(&keys);
}

void dfp_probes_describe(const struct dfp_probes *p, dfp_outputs outputs)
{
    struct dfp_buffer names = {0};

    for (const struct dfp_probe_spec *spec = p->specs.items; spec < p->specs.items + p->specs.len; spec++)
        dfp_buffer_printf(&names, "%s%s=%s%s%s", names.len ? ", " : "", spec->name, spec->begin.text,
                          spec->end.text ? ".." : "", spec->end.text ? spec->end.text : "");
    dfp_emit_meta(p->emitter, outputs, "probes", "%s", dfp_buffer_text(&names));
    dfp_emit_meta(p->emitter, outputs, "probe_mechanism", "%s",
                  dfp_mechanism_names[p->arming.triggers.mechanism]);
    dfp_buffer_free(&names);
    describe_text_tags(p, outputs);
}
