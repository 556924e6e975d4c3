/* The workloads that no Debian program gives.
 *
 *     loads ping-pong ROUNDS    two threads on one CPU pass a byte through pipes
 *     loads threads COUNT       threads of 0.1 to 1.9 ms, one after another
 *     loads spin MILLISECONDS   reads the clock in a loop, and prints the share of the time that it lost */
#include "base/clock.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A shorter gap is the loop's own doing; a longer one is another program's turn on the CPU. */
#define SHORTEST_GAP_NS 500
#define LONGEST_GAP_NS (500 * DFP_US)

enum { STEPS_A_THREAD = 80000 };

static int there[2], back[2];

static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

static int ping_pong(long rounds)
{
    pthread_t other;
    cpu_set_t one = {0};
    char byte = 0;

    CPU_SET((size_t)sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) || pipe(there) || pipe(back) ||
        pthread_create(&other, NULL, echo, NULL))
        return 1;
    while (rounds--)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            return 1;
    close(there[1]);
    return pthread_join(other, NULL);
}

static void *compute(void *steps)
{
    uintptr_t state = 1;

    for (long left = *(long *)steps; left--;)
        state = state * 6364136223846793005u + 1442695040888963407u;
    *(long *)steps = (long)state;
    return NULL;
}

static int short_threads(long count)
{
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        long steps = STEPS_A_THREAD * (1 + i % 19);
        if (pthread_create(&thread, NULL, compute, &steps) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}

static int spin(long milliseconds)
{
    uint64_t ran_ns = 0, lost_ns = 0;

    for (uint64_t last_ns = dfp_now_ns(); ran_ns < (uint64_t)milliseconds * DFP_MS;) {
        uint64_t gap_ns = dfp_now_ns() - last_ns;
        last_ns += gap_ns;
        if (gap_ns < LONGEST_GAP_NS)
            *(gap_ns < SHORTEST_GAP_NS ? &ran_ns : &lost_ns) += gap_ns;
    }
    return printf("%f\n", (double)lost_ns / (double)ran_ns) < 0;
}

int main(int argc, char **argv)
{
    long amount = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

    if (amount <= 0)
        return 2;
    return !strcmp(argv[1], "ping-pong") ? ping_pong(amount)
           : !strcmp(argv[1], "threads") ? short_threads(amount)
           : !strcmp(argv[1], "spin")    ? spin(amount)
                                         : 2;
}
