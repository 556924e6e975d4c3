/* Hosts that are hard on a collector.
 *
 *     crowd threads COUNT MILLISECONDS    busy threads
 *     crowd sessions COUNT MILLISECONDS   busy processes, each with the scheduler share of a session
 *     crowd create COUNT MILLISECONDS     after that time of the same, creates and joins COUNT threads, and
 *                                         prints the median of the microseconds that one takes */
#include "base/clock.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST = 10000 };

static uint64_t end_ns;

static void *work(void *unused)
{
    while (dfp_now_ns() < end_ns)
        for (volatile int step = 0; step < 10000; step++)
            continue;
    return unused;
}

static int threads(long count)
{
    static pthread_t all[MOST];

    for (long i = 0; i < count; i++)
        if (pthread_create(&all[i], NULL, work, NULL))
            return 1;
    for (long i = 0; i < count; i++)
        pthread_join(all[i], NULL);
    return 0;
}

static int sessions(long count)
{
    int status = 0;

    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child < 0)
            return 1;
        if (!child)
            _exit(setsid() < 0 || work(NULL));
    }
    while (!status && wait(&status) > 0)
        continue;
    return status != 0;
}

static void *nothing(void *unused)
{
    return unused;
}

static uint64_t create_one(void)
{
    uint64_t start_ns = dfp_now_ns();
    pthread_t thread;

    if (pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL))
        exit(1);
    return dfp_now_ns() - start_ns;
}

static int by_size(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* On one CPU the time includes the thread's exit, and no waking of an idle CPU. */
static int create(long count)
{
    static uint64_t times_ns[MOST];
    cpu_set_t one = {0};

    CPU_SET((size_t)sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one))
        return 1;
    while (dfp_now_ns() < end_ns)
        create_one();
    for (long i = 0; i < count; i++)
        times_ns[i] = create_one();
    qsort(times_ns, (size_t)count, sizeof *times_ns, by_size);
    uint64_t median_ns = times_ns[count / 2];
    return printf("%f\n", (double)median_ns / DFP_US) < 0;
}

int main(int argc, char **argv)
{
    long count = argc == 4 ? strtol(argv[2], NULL, 10) : 0;

    if (count <= 0 || count > MOST)
        return 2;
    end_ns = dfp_now_ns() + strtoull(argv[3], NULL, 10) * DFP_MS;
    return !strcmp(argv[1], "threads")    ? threads(count)
           : !strcmp(argv[1], "sessions") ? sessions(count)
           : !strcmp(argv[1], "create")   ? create(count)
                                          : 2;
}
