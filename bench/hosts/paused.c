/* Starts a command stopped, in a process group of its own, so that turns.py can let it run in turns.
 *
 *     paused PID_FILE MICROSECONDS COMMAND...
 *
 * It first burns that much CPU time, which is the known cost that the method is checked against. */
#include "base/clock.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * DFP_SECOND + (uint64_t)now.tv_nsec;
}

int main(int argc, char **argv)
{
    FILE *file = argc > 3 && setpgid(0, 0) == 0 ? fopen(argv[1], "we") : NULL;

    if (!file || fprintf(file, "%d\n", getpid()) < 0 || fclose(file) != 0 || raise(SIGSTOP) != 0)
        return 127;
    for (uint64_t until_ns = cpu_ns() + strtoull(argv[2], NULL, 10) * DFP_US; cpu_ns() < until_ns;)
        continue;
    execvp(argv[3], argv + 3);
    perror(argv[3]);
    return 127;
}
