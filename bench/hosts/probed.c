/* Calls a function, and prints the CPU time of a call and the wall time of all of them, in nanoseconds.
 * Usage: probed CALLS MICROSECONDS [bare]. With "bare" it sets two breakpoints on itself, which only count.
 */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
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

static void set_breakpoint(uintptr_t address)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                   .size = sizeof attr,
                                   .bp_type = HW_BREAKPOINT_X,
                                   .bp_addr = address,
                                   .bp_len = sizeof(long),
                                   .exclude_kernel = 1};

    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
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
        set_breakpoint((uintptr_t)work);
        set_breakpoint(return_site);
    }
    long long before_ns = now_ns(CLOCK_THREAD_CPUTIME_ID), wall_ns = time_calls(calls, us);
    printf("%lld %lld\n", (now_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) / calls, wall_ns);
    return 0;
}
