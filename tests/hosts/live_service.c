/* A service that runs until it is stopped, or for the seconds in its argument. "compute" has two phases and
 * runs; "wait" mostly sleeps; the third operation has a name that a terminal would obey. */
#include <dfprof.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#define WORKER(name, start)                                                                                  \
    __attribute__((noipa)) static void name(double ms)                                                       \
    {                                                                                                        \
        for (double end = read_ms(CLOCK_THREAD_CPUTIME_ID) + ms; read_ms(CLOCK_THREAD_CPUTIME_ID) < end;)    \
            for (volatile int i = start; i < 20000; i++)                                                     \
                ;                                                                                            \
    }

WORKER(split_words, 0)
WORKER(score_words, 1)

__attribute__((noipa)) static int await_reply(void)
{
    return usleep(20000) + 1;
}

static void compute(void)
{
    DF_OPERATION("compute");
    {
        DF_PHASE("split");
        split_words(1);
    }
    DF_PHASE("score");
    score_words(3);
}

int main(int argc, char **argv)
{
    double end_ms = read_ms(CLOCK_MONOTONIC) + (argc > 1 ? atof(argv[1]) : 600) * 1e3;

    printf("service %d started\n", getpid());
    fflush(stdout);
    while (read_ms(CLOCK_MONOTONIC) < end_ms) {
        compute();
        compute();
        df_operation_end(df_operation_begin("odd\033]0;title\007name"));
        DF_OPERATION("wait");
        await_reply();
    }
    return 3;
}
