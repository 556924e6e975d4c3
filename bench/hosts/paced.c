/* A service with a steady load, which runs until it is stopped. Each millisecond it handles as many requests
 * as its first argument says, and computes for the percentage of the time in its second. */
#include <dfprof.h>
#include <stdlib.h>
#include <time.h>

enum { TICK_NS = 1000000, SECOND_NS = 1000000000 };

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

__attribute__((noinline)) static void compute(long ns)
{
    for (long end = now_ns() + ns; now_ns() < end;)
        for (volatile int i = 0; i < 200; i++)
            ;
}

static void handle(long ns)
{
    DF_OPERATION("request");
    {
        DF_PHASE("parse");
        compute(ns / 4);
    }
    DF_PHASE("run");
    compute(ns - ns / 4);
}

int main(int argc, char **argv)
{
    long requests = argc > 2 ? atol(argv[1]) : 1, busy_ns = argc > 2 ? atol(argv[2]) * TICK_NS / 100 : 0;

    for (long tick_ns = now_ns() + TICK_NS;; tick_ns += TICK_NS) {
        for (long i = 0; i < requests; i++)
            handle(busy_ns / requests);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){tick_ns / SECOND_NS, tick_ns % SECOND_NS}, NULL);
    }
}
