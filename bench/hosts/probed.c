/* Calls a function, and prints the CPU time of a call and the wall time of all of them, in nanoseconds.
 * Usage: probed CALLS MICROSECONDS [count|record]. With either word it sets two breakpoints on itself, which
 * only count their hits, or record the time of each in a ring that nobody reads. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile uintptr_t return_site;

static long long now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) void work(long us)
{
    for (long long until = us ? now_ns(CLOCK_MONOTONIC) + us * 1000 : 0;
         until && now_ns(CLOCK_MONOTONIC) < until;)
        continue;
    return_site = (uintptr_t)__builtin_return_address(0);
}

static void set_breakpoint(uintptr_t address, int records)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                   .size = sizeof attr,
                                   .sample_period = records != 0,
                                   .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                   .bp_type = HW_BREAKPOINT_X,
                                   .bp_addr = address,
                                   .bp_len = sizeof(long),
                                   .exclude_kernel = 1};
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

    if (fd < 0 || (records && mmap(NULL, 65 * 4096, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED))
        exit(1);
}

__attribute__((noinline)) static long long time_calls(long calls, long us)
{
    long long wall_ns = 0;

    for (long i = 0; i < calls; i++) {
        long long before_ns = now_ns(CLOCK_MONOTONIC);
        work(us);
        wall_ns += now_ns(CLOCK_MONOTONIC) - before_ns;
    }
    return wall_ns;
}

int main(int argc, char **argv)
{
    long calls = atol(argv[1]), us = atol(argv[2]);

    if (argc > 3) {
        time_calls(calls > 0, 0);
        set_breakpoint((uintptr_t)work, *argv[3] == 'r');
        set_breakpoint(return_site, *argv[3] == 'r');
    }
    long long before_ns = now_ns(CLOCK_THREAD_CPUTIME_ID), wall_ns = time_calls(calls, us);
    printf("%lld %lld\n", (now_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) / calls, wall_ns);
    return 0;
}
