/* Runs a command inside a profiler, and tells what the command alone took.
 *
 *     timed FILE COMMAND...
 *
 * FILE gets its wall and CPU seconds, and the time of its exit on CLOCK_MONOTONIC. */
#include "base/clock.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    uint64_t start_ns = dfp_now_ns();
    struct rusage usage;
    pid_t child;
    int status;

    if (argc < 3 || posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) != 0 ||
        wait4(child, &status, 0, &usage) < 0)
        return 127;
    uint64_t end_ns = dfp_now_ns();
    FILE *file = fopen(argv[1], "we");
    if (!file)
        return 127;
    fprintf(file, "%.6f %.6f %.6f\n", (double)(end_ns - start_ns) / 1e9,
            seconds(usage.ru_utime) + seconds(usage.ru_stime), (double)end_ns / 1e9);
    return fclose(file) != 0 || status != 0;
}
