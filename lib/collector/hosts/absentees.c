#include "collector/hosts/absentees.h"

#include "base/text.h"
#include "collector/hosts/invite.h"

/* A new program gets a few looks, as it may still be loading its libraries. */
enum { MOST_CHECKS = 4 };

static void check_namespace(struct dfp_hosts *hosts, struct dfp_live_process *process)
{
    if (process->has_moved || dfp_shares_ipc_namespace(process->pid))
        return;
    process->has_moved = true;
    if (!dfp_hosts_exclude(hosts, process->pid))
        dfp_warn(hosts->emitter,
                 "a process has moved to another IPC namespace, so the markers of any program "
                 "that it has started since are not recorded");
}

void dfp_look_for_absentees(struct dfp_hosts *hosts, const struct dfp_tasks *tasks)
{
    dfp_each (each, &tasks->processes) {
        struct dfp_live_process *process = *each;
        if (process->awaits_exec)
            continue;
        if (process->looked_cpu_ns != process->cpu_ns || !process->cpu_ns)
            check_namespace(hosts, process);
        process->looked_cpu_ns = process->cpu_ns;
        if (process->checked_id == process->id || process->flags & DFP_PROCESS_FORKED ||
            (hosts->capture->attached && !process->start_ns))
            continue;
        enum dfp_attendance found = dfp_look_for_client(hosts, process->pid);
        process->loads_client_id = found == DFP_ABSENT ? 0 : process->loads_client_id; /* it is told once */
        if (found != DFP_NO_CLIENT_YET || ++process->checks % MOST_CHECKS == 0)
            process->checked_id = process->id;
    }
}

void dfp_note_library(struct dfp_live_process *process, const char *path)
{
    if (!strncmp(dfp_basename(path), "libdfprof.so", strlen("libdfprof.so")) &&
        !(process->flags & DFP_PROCESS_FORKED))
        process->loads_client_id = process->id;
}

/* Every program makes its first rings as it joins. One of version 1 does not, and so cannot be told. */
void dfp_check_attendance(struct dfp_hosts *hosts, const struct dfp_live_process *process)
{
    uint64_t joined_ns = dfp_pool_forget_creator(&hosts->pool, process->pid);

    if (process->loads_client_id == process->id && !hosts->pool.v1.control->rings_used &&
        joined_ns < hosts->capture->origin_ns + process->start_ns)
        dfp_warn(hosts->emitter,
                 "%s loaded libdfprof but did not join this capture, so its markers are not recorded; see "
                 "namespaces and seccomp filters in man 7 dfprof",
                 dfp_interned(&hosts->emitter->texts, process->name).text);
}
