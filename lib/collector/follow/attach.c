#include "collector/follow/attach.h"

#include "collector/hosts/invite.h"
#include "sampler/proc.h"

#include <errno.h>
#include <unistd.h>

enum { LISTING_PASSES = 4, LISTING_COST_DIVISOR = 200, NAMES_BYTES = 700 };

/* The processes that were refused for one reason, gathered into one warning. */
struct refusals {
    int code;
    const char *remedy;
    struct dfp_buffer names;
};

void dfp_attacher_deinit(struct dfp_attacher *a)
{
    dfp_array_free(&a->listed);
    dfp_map_free(&a->refused);
}

static const char *reason_for(int code)
{
    return code == -ESRCH                      ? "there is no such process"
           : code == -EACCES || code == -EPERM ? "it is another user's, or is not dumpable"
           : code == -EINVAL                   ? "it is a thread"
                                               : strerror(-code);
}

static void tell_refusals(struct dfp_attacher *a, struct refusals *refusals)
{
    if (refusals->names.len)
        dfp_warn(a->emitter, "not attached to %s: %s; %s", dfp_buffer_text(&refusals->names),
                 reason_for(refusals->code), refusals->remedy);
    dfp_buffer_free(&refusals->names);
}

static void note_refusal(struct dfp_attacher *a, struct refusals *refusals, pid_t pid,
                         const struct dfp_error *err)
{
    struct dfp_proc_stat stat;

    *dfp_map_slot(&a->refused, (uint64_t)pid, 0) = 1;
    if (refusals->code != err->code || refusals->names.len > NAMES_BYTES)
        tell_refusals(a, refusals);
    refusals->code = err->code;
    refusals->remedy = err->remedy;
    dfp_buffer_printf(&refusals->names, "%s%d", refusals->names.len ? ", " : "", pid);
    if (dfp_proc_stat(pid, &stat))
        dfp_buffer_printf(&refusals->names, " (%s)", stat.name);
}

static int open_events(struct dfp_attacher *a, pid_t pid, bool may_have_events, struct dfp_error *err)
{
    pid_t leader = (pid_t)dfp_proc_status(pid, "Tgid", 10);

    if (!dfp_proc_is_running(pid))
        return dfp_perf_refused_for(pid, -ESRCH, err);
    if (leader && leader != pid)
        return dfp_fail(err, -EINVAL, "give the number of the process", "%d is a thread of process %d", pid,
                        leader);
    return a->capture->perf ? dfp_perf_attach(a->capture->perf, pid, may_have_events, err) : 0;
}

static void add_process(struct dfp_attacher *a, pid_t pid)
{
    uint64_t now_ns = a->capture->now_ns;
    struct dfp_live_process *process = dfp_need_thread(a->lifecycle, pid, pid, now_ns)->process;
    struct dfp_proc_stat stat = {0};

    dfp_proc_stat(pid, &stat);
    dfp_add_usage(&a->tasks->usage_before, stat.usage);
    dfp_note_usage(process, stat.usage);
    if (a->capture->perf)
        dfp_sweep_threads(a->sweeper, process, now_ns);
}

static bool was_named(const struct dfp_attacher *a, uint32_t pid)
{
    dfp_each (named, &a->capture->settings.targets.pids)
        if (*named == pid)
            return true;
    return false;
}

/* Such as the relay, which would keep the capture of a cgroup from ending. */
static bool is_own_helper(const struct dfp_attacher *a, pid_t pid)
{
    return !was_named(a, (uint32_t)pid) && dfp_proc_status(pid, "PPid", 10) == (uint64_t)getpid();
}

/* Gives how many it added. *first_error is left alone once it has a code. */
static uint32_t attach_listed(struct dfp_attacher *a, bool may_have_events, struct dfp_error *first_error)
{
    struct refusals refusals = {0};
    struct dfp_error err;
    uint32_t added = 0;

    dfp_each (listed, &a->listed) {
        pid_t pid = (pid_t)*listed;
        if (pid == a->capture->launcher || dfp_find_process(a->tasks, pid) ||
            dfp_map_get(&a->refused, *listed, 0) || is_own_helper(a, pid))
            continue;
        if (open_events(a, pid, may_have_events, &err) == 0) {
            add_process(a, pid);
            added++;
        } else if (err.code != -ESRCH || was_named(a, *listed)) {
            note_refusal(a, &refusals, pid, &err);
            *first_error = first_error->code ? *first_error : err;
        }
    }
    tell_refusals(a, &refusals);
    return added;
}

int dfp_attach_list(struct dfp_attacher *a, struct dfp_error *err)
{
    return dfp_targets_list(&a->capture->settings.targets, &a->listed, err);
}

/* One that has no events yet may fork meanwhile, so they are listed again until there is no new one. */
int dfp_attach_start(struct dfp_attacher *a, struct dfp_error *err)
{
    struct dfp_error first_error = {0}, ignored;
    uint32_t added = attach_listed(a, false, &first_error);

    for (int pass = 1; added && pass < LISTING_PASSES && dfp_attach_list(a, &ignored) == 0; pass++)
        added = attach_listed(a, true, &first_error);
    if (a->tasks->processes.len)
        return 0;
    *err = first_error;
    return err->code ? err->code : dfp_perf_refused_for(a->capture->root_pid, -ESRCH, err);
}

void dfp_attach_begin(struct dfp_attacher *a)
{
    dfp_each (process, &a->tasks->processes) {
        (*process)->outputs |= a->capture->first;
        dfp_invite(a->hosts, (*process)->pid);
    }
}

void dfp_attach_list_newcomers(struct dfp_attacher *a)
{
    const struct dfp_targets *targets = &a->capture->settings.targets;
    uint64_t before_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct dfp_error ignored;

    a->listed.len = 0;
    if ((!targets->cgroup && !targets->all) || !a->capture->perf || a->capture->now_ns < a->next_listing_ns)
        return;
    dfp_attach_list(a, &ignored);
    a->next_listing_ns =
        a->capture->now_ns + (dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * LISTING_COST_DIVISOR;
}

void dfp_attach_newcomers(struct dfp_attacher *a)
{
    uint32_t known = a->tasks->processes.len;

    attach_listed(a, true, &(struct dfp_error){0});
    for (uint32_t i = known; i < a->tasks->processes.len; i++)
        dfp_invite(a->hosts, a->tasks->processes.items[i]->pid);
}
