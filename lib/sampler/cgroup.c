#include "sampler/cgroup.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "sampler/proc.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* ---- Processes ---- */

/* False when the folder is no cgroup. A process of another pid namespace is listed as 0. */
static bool add_processes(const char *folder_path, dfp_u32_array *pids)
{
    char *path = dfp_format("%s/cgroup.procs", folder_path), line[32];
    FILE *list = fopen(path, "re");

    free(path);
    if (!list)
        return false;
    while (fgets(line, sizeof line, list))
        if (*line != '0')
            dfp_push(pids, (uint32_t)strtoul(line, NULL, 10));
    fclose(list);

    DIR *folder = opendir(folder_path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        path = dfp_format("%s/%s", folder_path, entry->d_name);
        add_processes(path, pids);
        free(path);
    }
    if (folder)
        closedir(folder);
    return true;
}

int dfp_cgroup_processes(const char *name, dfp_u32_array *pids, struct dfp_error *err)
{
    /* Version 2 alone, version 2 beside version 1, and version 1 alone. */
    static const char *const trees[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"};
    bool found = *name && add_processes(name, pids);

    for (size_t i = 0; *name && !found && i < 2 * DFP_COUNT(trees); i++) {
        char *path = dfp_format("%s/%s%s", trees[i / 2], i % 2 ? "system.slice/" : "", name);
        found = add_processes(path, pids);
        free(path);
    }
    return found
               ? 0
               : dfp_fail(err, -ENOENT, "/proc/PID/cgroup gives a process's, and 'systemctl status' a unit's",
                          "there is no cgroup '%s' that this user can read", name);
}

/* ---- Quotas ---- */

static bool read_throttled(const char *stat_path, uint64_t *ns)
{
    static const char in_version_1[] = "\nthrottled_time ", in_version_2[] = "\nthrottled_usec ";
    char text[1024];

    dfp_proc_read(text, sizeof text, "%s", stat_path);
    const char *in_ns = strstr(text, in_version_1), *in_us = strstr(text, in_version_2);
    *ns = in_ns   ? strtoull(in_ns + strlen(in_version_1), NULL, 10)
          : in_us ? strtoull(in_us + strlen(in_version_2), NULL, 10) * DFP_US
                  : 0;
    return in_ns || in_us;
}

/* A container may see only its own part of the tree, at the top, so levels that are absent are passed over.
 */
static void add_levels(dfp_cgroup *cgroup, const char *top, char *path)
{
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        struct dfp_cgroup_level level = {dfp_format("%s%s/cpu.stat", top, path), 0};
        if (read_throttled(level.stat_path, &level.before_ns))
            dfp_push(cgroup, level);
        else
            free(level.stat_path);
    }
}

static bool has_cpu_controller(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (!strcmp(name, "cpu"))
            return true;
    return false;
}

/* Each line is "NUMBER:CONTROLLERS:PATH", and that of version 2 names no controllers. */
void dfp_cgroup_init(dfp_cgroup *cgroup, pid_t pid)
{
    char text[8192];

    dfp_proc_read(text, sizeof text, "/proc/%d/cgroup", pid);
    for (char *rest = text, *path; (path = strsep(&rest, "\n"));) {
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        if (!path || strstr(path, "/..")) /* it lies outside our cgroup namespace */
            continue;
        if (!*controllers)
            add_levels(cgroup, "/sys/fs/cgroup", path);
        else if (has_cpu_controller(controllers))
            add_levels(cgroup, "/sys/fs/cgroup/cpu", path);
    }
}

void dfp_cgroup_deinit(dfp_cgroup *cgroup)
{
    dfp_each (level, cgroup)
        free(level->stat_path);
    dfp_array_free(cgroup);
}

uint64_t dfp_cgroup_throttled_ns(const dfp_cgroup *cgroup)
{
    uint64_t most_ns = 0, ns;

    dfp_each (level, cgroup)
        if (read_throttled(level->stat_path, &ns) && ns > level->before_ns)
            most_ns = DFP_MAX(most_ns, ns - level->before_ns);
    return most_ns;
}
