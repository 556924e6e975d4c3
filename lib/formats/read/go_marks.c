/* What a Go trace tells beside the scheduler's states: the runtime's metrics and CPU samples, and the
 * program's own tasks, regions and logs, which become scopes and tags. */
#include "formats/read/go_trace.h"

struct dfp_go_region {
    uint64_t charged_ns; /* its running time until then is in its scope */
    uint32_t scope;
    uint32_t outer; /* one more than the index of the region around it */
};

void dfp_go_marks_deinit(struct dfp_go_marks *marks)
{
    dfp_map_free(&marks->tasks);
    dfp_map_free(&marks->innermost);
    dfp_array_free(&marks->regions);
}

static uint32_t thread_of(struct dfp_go_marks *m, int64_t machine)
{
    return machine < 0 ? 0 : dfp_reader_thread(m->in, 0, (uint64_t)machine, (uint64_t)machine);
}

static uint32_t task_scope(const struct dfp_go_marks *m, uint64_t task)
{
    return task ? dfp_map_get(&m->tasks, task, 0) : 0;
}

static struct dfp_go_region *region_of(const struct dfp_go_marks *m, int64_t goroutine)
{
    uint32_t found = dfp_map_get(&m->innermost, (uint64_t)goroutine, 0);
    return found ? &m->regions.items[found - 1] : NULL;
}

static uint32_t region_scope(const struct dfp_go_marks *m, int64_t goroutine)
{
    const struct dfp_go_region *region = region_of(m, goroutine);
    return region ? region->scope : 0;
}

void dfp_go_marks_charge(struct dfp_go_marks *m, int64_t goroutine, bool held_thread, uint64_t now_ns)
{
    struct dfp_go_region *region = region_of(m, goroutine);

    if (!region)
        return;
    if (held_thread)
        m->in->profile->scopes.items[region->scope].self_active_ns += now_ns - region->charged_ns;
    region->charged_ns = now_ns;
}

/* ---- Tasks and regions ---- */

static uint32_t begin_scope(struct dfp_go_marks *m, struct dfp_go_moment at, uint32_t parent, uint64_t name,
                            uint64_t stack, uint32_t flags)
{
    return dfp_reader_scope(m->in, (struct dfp_scope){.start_ns = at.now_ns,
                                                      .end_ns = at.now_ns,
                                                      .parent = parent,
                                                      .thread = thread_of(m, at.origin.machine),
                                                      .name = (uint32_t)name,
                                                      .site = m->in->profile->stacks.items[stack].frame,
                                                      .flags = flags | DFP_SCOPE_OPEN});
}

/* One that began before the trace has no scope. */
static void end_scope(struct dfp_go_marks *m, uint32_t scope, uint64_t now_ns)
{
    if (scope) {
        m->in->profile->scopes.items[scope].end_ns = now_ns;
        m->in->profile->scopes.items[scope].flags &= ~(uint32_t)DFP_SCOPE_OPEN;
    }
}

static void begin_task(struct dfp_go_marks *m, struct dfp_go_moment at, const uint64_t *args)
{
    uint32_t scope = begin_scope(m, at, task_scope(m, args[1]), args[2], args[3], DFP_SCOPE_DETACHED);
    *dfp_map_slot(&m->tasks, args[0], 0) = scope;
}

/* Its parent is the region around it, unless its task began later than that. */
static void begin_region(struct dfp_go_marks *m, struct dfp_go_moment at, const uint64_t *args)
{
    uint32_t task = task_scope(m, args[0]), around = region_scope(m, at.origin.goroutine);
    uint32_t scope = begin_scope(m, at, DFP_MAX(task, around), args[1], args[2], 0);

    dfp_go_marks_charge(m, at.origin.goroutine, true, at.now_ns);
    uint32_t *innermost = dfp_map_slot(&m->innermost, (uint64_t)at.origin.goroutine, 0);
    *innermost = dfp_push(&m->regions, (struct dfp_go_region){at.now_ns, scope, *innermost}) + 1;
}

static void end_region(struct dfp_go_marks *m, struct dfp_go_moment at)
{
    const struct dfp_go_region *region = region_of(m, at.origin.goroutine);

    if (!region)
        return;
    dfp_go_marks_charge(m, at.origin.goroutine, true, at.now_ns);
    end_scope(m, region->scope, at.now_ns);
    *dfp_map_slot(&m->innermost, (uint64_t)at.origin.goroutine, 0) = region->outer;
    dfp_go_marks_charge(m, at.origin.goroutine, false, at.now_ns); /* the outer one's time resumes here */
}

static void add_log(struct dfp_go_marks *m, const uint64_t *args)
{
    struct dfp_profile *p = m->in->profile;
    uint32_t scope = task_scope(m, args[0]);

    if (scope)
        dfp_push(&p->tags, (struct dfp_tag){scope, args[1] ? (uint32_t)args[1] : dfp_profile_text(p, "log"),
                                            (uint32_t)args[2]});
}

/* ---- The runtime's measures ---- */

static void add_metric(struct dfp_go_marks *m, struct dfp_go_moment at, const uint64_t *args,
                       const char *name)
{
    struct dfp_go_metric metric = {at.now_ns, args[0], at.origin, dfp_profile_text(m->in->profile, name)};

    metric.origin.stack = (uint32_t)args[1];
    dfp_push(&m->in->profile->go_metrics, metric);
}

static uint32_t add_label(struct dfp_profile *p, uint32_t labels, const char *key, int64_t id)
{
    struct dfp_label label = {.number = id, .parent = labels, .key = dfp_profile_text(p, key)};
    return id < 0 ? labels : dfp_profile_label(p, label);
}

void dfp_go_marks_add_sample(struct dfp_go_marks *m, struct dfp_go_moment at)
{
    struct dfp_profile *p = m->in->profile;
    struct dfp_sample sample = {.time_ns = at.now_ns,
                                .thread = thread_of(m, at.origin.machine),
                                .stack = at.origin.stack ? at.origin.stack : dfp_reader_no_stack(m->in),
                                .scope = region_scope(m, at.origin.goroutine)};

    sample.labels = add_label(p, 0, "goroutine", at.origin.goroutine);
    sample.labels = add_label(p, sample.labels, "processor", at.origin.processor);
    sample.labels = add_label(p, sample.labels, "machine", at.origin.machine);
    dfp_reader_sample(m->in, dfp_reader_series(m->in, "samples", "samples", DFP_SERIES_TIMED), sample, 1);
}

void dfp_go_marks_add_event(struct dfp_go_marks *m, struct dfp_go_moment at, const struct dfp_go_event *event)
{
    switch (event->type) {
    case DFP_GO_PROCS_CHANGE:
        add_metric(m, at, event->args, "/sched/gomaxprocs:threads");
        break;
    case DFP_GO_HEAP_ALLOC:
        add_metric(m, at, event->args, "/memory/classes/heap/objects:bytes");
        break;
    case DFP_GO_HEAP_GOAL:
        add_metric(m, at, event->args, "/gc/heap/goal:bytes");
        break;
    case DFP_GO_TASK_BEGIN:
        begin_task(m, at, event->args);
        break;
    case DFP_GO_TASK_END:
        end_scope(m, task_scope(m, event->args[0]), at.now_ns);
        break;
    case DFP_GO_REGION_BEGIN:
        begin_region(m, at, event->args);
        break;
    case DFP_GO_REGION_END:
        end_region(m, at);
        break;
    case DFP_GO_LOG:
        add_log(m, event->args);
        break;
    default:
        break;
    }
}
