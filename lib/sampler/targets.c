#include "sampler/targets.h"

#include "base/map.h"
#include "base/memory.h"
#include "sampler/cgroup.h"
#include "sampler/proc.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { CAP_SYS_ADMIN_BIT = 21, CAP_PERFMON_BIT = 38 };

static void add_once(dfp_u32_array *pids, struct dfp_map *listed, uint32_t pid)
{
    if (pid != (uint32_t)getpid() && !(*dfp_map_slot(listed, pid, 0))++)
        dfp_push(pids, pid);
}

int dfp_parse_pids(const char *list, dfp_u32_array *pids, struct dfp_error *err)
{
    static const char separators[] = ", \t\r\n";
    uint32_t before = pids->len;

    for (const char *at = list; *(at += strspn(at, separators)); at += strcspn(at, separators)) {
        size_t len = strcspn(at, separators);
        unsigned long pid = strspn(at, "0123456789") == len ? strtoul(at, NULL, 10) : 0;
        if (!pid || pid > INT_MAX)
            return dfp_fail(err, -EINVAL, NULL,
                            "--pid takes the number of a process, or a list such as 12,15, not '%.*s'",
                            (int)DFP_MIN(len, 40), at);
        dfp_push(pids, (uint32_t)pid);
    }
    return pids->len > before
               ? 0
               : dfp_fail(err, -EINVAL, NULL, "--pid takes the number of a process, and is empty");
}

/* A child's number can be below its parent's, so this goes over them until it finds no more. */
static void add_descendants(dfp_u32_array *pids, struct dfp_map *listed)
{
    dfp_u32_array all = {0}, parents = {0};

    dfp_proc_processes(&all);
    dfp_each (pid, &all) {
        struct dfp_proc_stat stat;
        dfp_push(&parents, dfp_proc_stat((pid_t)*pid, &stat) ? (uint32_t)stat.parent : 0);
    }
    for (uint32_t before = 0; before != pids->len;) {
        before = pids->len;
        for (uint32_t i = 0; i < parents.len; i++)
            if (dfp_map_get(listed, parents.items[i], 0))
                add_once(pids, listed, all.items[i]);
    }
    dfp_array_free(&all);
    dfp_array_free(&parents);
}

static int list_machine(dfp_u32_array *pids, struct dfp_error *err)
{
    uint64_t capabilities = dfp_proc_status(getpid(), "CapEff", 16);

    if (!(capabilities >> CAP_SYS_ADMIN_BIT & 1) && !(capabilities >> CAP_PERFMON_BIT & 1))
        return dfp_fail(err, -EPERM,
                        "run dfprof as root, or give --pid or --cgroup for processes of your own",
                        "--all needs the privilege to sample other users' processes");
    dfp_proc_processes(pids);
    return 0;
}

int dfp_targets_list(const struct dfp_targets *targets, dfp_u32_array *pids, struct dfp_error *err)
{
    struct dfp_map listed = {0};
    dfp_u32_array found = {0};
    int rc = targets->all      ? list_machine(&found, err)
             : targets->cgroup ? dfp_cgroup_processes(targets->cgroup, &found, err)
                               : 0;

    pids->len = 0;
    dfp_each (pid, &targets->pids)
        add_once(pids, &listed, *pid);
    if (targets->pids.len && !targets->without_children)
        add_descendants(pids, &listed);
    dfp_each (pid, &found)
        add_once(pids, &listed, *pid);
    dfp_map_free(&listed);
    dfp_array_free(&found);
    if (rc == 0 && !pids->len)
        rc = dfp_fail(err, -ESRCH, "check that the service is running", "there is no process in %s",
                      targets->cgroup ? targets->cgroup : "that list");
    return rc;
}
