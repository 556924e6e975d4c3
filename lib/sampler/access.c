#include "sampler/access.h"

#include "sampler/proc.h"
#include "sampler/x86_64.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int open_sized(struct perf_event_attr *attr, size_t size, pid_t tid, int cpu)
{
    attr->size = (uint32_t)size;
    long fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

int dfp_perf_event_open(struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return open_sized(attr, sizeof *attr, tid, cpu);
}

void dfp_perf_record_hits(struct perf_event_attr *attr, bool with_arguments)
{
    attr->sample_type |=
        PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = with_arguments ? DFP_PERF_REGISTERS : DFP_PERF_POINTERS;
    attr->sample_period = 1;
    attr->disabled = false;
    attr->exclude_kernel = true;
}

int dfp_perf_trigger_open(const struct dfp_perf_trigger *trigger, struct perf_event_attr attr, pid_t tid,
                          int cpu)
{
    union dfp_perf_long_attr whole = {.words = {0}};

    attr.type = trigger->type;
    attr.config = trigger->type == PERF_TYPE_TRACEPOINT ? trigger->target : 0;
    if (trigger->type == PERF_TYPE_BREAKPOINT) {
        attr.bp_type = HW_BREAKPOINT_X;
        attr.bp_addr = trigger->target;
        attr.bp_len = sizeof(long);
    }
    whole.attr = attr;
    if (trigger->signal_data) {
        dfp_perf_set_flag(&whole.attr, DFP_PERF_SIGTRAP);
        whole.words[DFP_PERF_SIGNAL_DATA_WORD] = trigger->signal_data;
    }
    return open_sized(&whole.attr, sizeof whole, tid, cpu);
}

struct perf_event_attr dfp_perf_idle_attr(void)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .disabled = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .watermark = true,
                                    .use_clockid = true,
                                    .clockid = CLOCK_MONOTONIC};
}

static int try_access(struct dfp_perf_access access)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .disabled = true,
                                   .exclude_kernel = !access.kernel,
                                   .exclude_hv = true,
                                   .read_format = access.lost_count ? DFP_PERF_FORMAT_LOST : 0};

    if (access.build_ids)
        dfp_perf_set_flag(&attr, DFP_PERF_BUILD_ID);
    if (access.remove_on_exec)
        dfp_perf_set_flag(&attr, DFP_PERF_REMOVE_ON_EXEC);
    int fd = dfp_perf_event_open(&attr, 0, -1);

    return fd < 0 ? fd : close(fd);
}

static int refused(int code, struct dfp_error *err)
{
    long level = dfp_proc_number(DFP_PARANOID_PATH, LONG_MIN);

    if (level == LONG_MIN)
        return dfp_fail(err, code, "use a kernel with CONFIG_PERF_EVENTS, outside any sandbox that hides it",
                        "perf events are refused (%s), and this kernel or sandbox has no perf_event_paranoid",
                        strerror(-code));
    if (code == -EACCES)
        return dfp_fail(
            err, code,
            level > 2 ? "allow them with 'sudo sysctl kernel.perf_event_paranoid=2'"
                      : "they need 'sysctl kernel.perf_event_paranoid=2' or less, and no seccomp filter "
                        "or security module that refuses perf_event_open",
            "perf events are refused (%s), with kernel.perf_event_paranoid at %ld", strerror(-code), level);
    if (code == -EPERM || code == -ENOSYS)
        return dfp_fail(
            err, code, "allow perf_event_open there, as with 'docker run --cap-add PERFMON'",
            "perf events are refused (%s) by a sandbox such as a container's seccomp filter, with "
            "kernel.perf_event_paranoid at %ld",
            strerror(-code), level);
    return dfp_fail(err, code, "see 'dfprof doctor'", "cannot open a perf event: %s", strerror(-code));
}

int dfp_perf_probe(struct dfp_perf_access *access, struct dfp_error *err)
{
    *access = (struct dfp_perf_access){true, true, true, true};
    for (int rc; (rc = try_access(*access)) < 0;) {
        /* An older kernel takes what it does not know for invalid, so features go from the newest back. */
        if (rc == -EINVAL && access->lost_count)
            access->lost_count = false;
        else if (rc == -EINVAL && access->remove_on_exec)
            access->remove_on_exec = false;
        else if (rc == -EINVAL && access->build_ids)
            access->build_ids = false;
        else if ((rc == -EACCES || rc == -EPERM) && access->kernel)
            access->kernel = false;
        else
            return refused(rc, err);
    }
    return 0;
}

int dfp_perf_refused_for(pid_t pid, int code, struct dfp_error *err)
{
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);
    if (code == -ESRCH || code == -ENOENT)
        return dfp_fail(err, -ESRCH, "check the number with ps", "there is no process %d", pid);
    if (code == -EMFILE || code == -ENFILE)
        return dfp_fail(
            err, code, "raise the hard limit, 'ulimit -Hn', or start the capture before the threads",
            "perf events need descriptors for each thread of process %d on each CPU, and the limit is %ju",
            pid, (uintmax_t)descriptors.rlim_cur);
    if (code == -EACCES || code == -EPERM)
        return dfp_fail(err, code, "run dfprof as root, or as that user if the process is dumpable",
                        "perf events are refused on process %d, which is another user's or is not dumpable",
                        pid);
    return dfp_fail(err, code, "see 'dfprof doctor'", "cannot open a perf event on process %d: %s", pid,
                    strerror(-code));
}
