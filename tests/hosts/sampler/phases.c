/* Computes in one phase and sleeps in another. With an argument, it first moves to that CPU. */
#include <dfprof.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    if (argc > 1)
        CPU_SET(atoi(argv[1]), &cpus);
    if (argc > 1 && sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        return 1;
    for (int round = 1; round <= 5; round++) {
        DF_OPERATION("request");
        {
            DF_PHASE("compute");
            while (clock() < round * CLOCKS_PER_SEC / 50)
                for (volatile int i = 0; i < 50000; i++)
                    continue;
        }
        DF_PHASE("sleep");
        usleep(10000);
    }
    return 0;
}
