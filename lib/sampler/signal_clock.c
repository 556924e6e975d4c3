#include "sampler/signal_clock.h"

#include "base/linux.h"
#include "sampler/access.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

int dfp_signal_clock_open(pid_t pid, pid_t tid, uint64_t period_ns, int signal)
{
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_period = period_ns,
                                   .disabled = true,
                                   .exclude_kernel = true,
                                   .exclude_hv = true};
    int fd = dfp_perf_event_open(&attr, tid, -1);

    if (fd < 0)
        return fd;
    /* The thread may have ended long ago, and its number have gone to a stranger. */
    if (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 && dfp_tgkill(pid, tid, 0) == 0 &&
        fcntl(fd, F_SETSIG, signal) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0 &&
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0)
        return fd;
    int rc = -errno;
    close(fd);
    return rc;
}
