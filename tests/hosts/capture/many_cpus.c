/* Preloaded into a collector, it makes the machine seem to have 128 CPUs. An event on one that does not exist
 * is opened on one that does and never enabled, so it costs a new thread what the real one would. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CPUS = 128, DESCRIPTORS = 1 << 20 };

static cpu_set_t real;
static bool is_simulated[DESCRIPTORS];

int sched_getaffinity(pid_t tid, size_t size, cpu_set_t *set)
{
    int (*next)(pid_t, size_t, cpu_set_t *) = dlsym(RTLD_NEXT, "sched_getaffinity");
    int rc = next(tid, size, set);

    next(0, sizeof real, &real);
    for (int cpu = 0; cpu < CPUS; cpu++)
        CPU_SET_S(cpu, size, set);
    return rc;
}

long syscall(long number, ...)
{
    static long (*next)(long, ...);
    long words[6];
    va_list list;

    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    next = next ? next : dlsym(RTLD_NEXT, "syscall");

    int cpu = (int)words[2];
    bool simulated = number == SYS_perf_event_open && cpu >= 0 && !CPU_ISSET(cpu, &real);
    struct perf_event_attr attr;
    if (simulated) {
        attr = *(struct perf_event_attr *)words[0];
        attr.disabled = true;
        attr.enable_on_exec = false;
        words[0] = (long)&attr;
        for (words[2] = 0; !CPU_ISSET(words[2], &real);)
            words[2]++;
    }
    long rc = next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_perf_event_open && rc >= 0 && rc < DESCRIPTORS)
        is_simulated[rc] = simulated;
    return rc;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list list;

    va_start(list, request);
    long argument = va_arg(list, long);
    va_end(list);
    return request == PERF_EVENT_IOC_ENABLE && is_simulated[fd]
               ? 0
               : (int)syscall(SYS_ioctl, fd, request, argument);
}
