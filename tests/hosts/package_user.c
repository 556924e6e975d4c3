/* A user of the installed library, valid as C and as C++. It profiles itself to argv[1], if any. */
#include <dfprof.h>

#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;

static __attribute__((noinline)) void crunch(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (unsigned long i = 0; i < 3000000; i++)
            sink = sink + i;
}

static void job(void)
{
    DF_OPERATION("job");
    DF_PHASE("crunch");
    crunch();
}

int main(int argc, char **argv)
{
    struct df_options options = DF_OPTIONS_INIT;

    options.artifact_path = argv[1];
    int rc = argc > 1 ? df_start(&options) : 0;
    job();
    if (rc < 0 || (argc > 1 && df_stop() < 0)) {
        fprintf(stderr, "%s\n", df_last_error());
        return 1;
    }
    return 0;
}
