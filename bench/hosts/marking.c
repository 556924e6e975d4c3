/* A host that makes markers, in captures of its own, and prints what they cost as JSON.
 *
 *     marking pair FILE                       a begin and its end, beside two reads of the counter
 *     marking rate FILE SCOPES_A_SECOND SECONDS
 *     marking count FILE SCOPES               for callgrind: phases in marked_phases(), after a line of input
 *     marking count-summed FILE SCOPES        the same, once the ring is full
 *     marking restart FILE                    df_start and df_stop
 *     marking memory FILE
 *     marking requests COUNT                  one a millisecond, in the capture that it was started in */
#include "base/clock.h"
#include "dfprof.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <x86intrin.h>

enum {
    BURSTS = 301,
    PAIRS_A_BURST = 10000,
    PHASES_AN_OPERATION = 9,
    OPERATIONS_A_LOOK = 10,
    BURSTS_A_RING = 5,
    RESTARTS = 21,
    THREADS = 8
};

static struct df_options options = DF_OPTIONS_INIT;

static void check(int rc)
{
    if (rc != 0) {
        fprintf(stderr, "marking: %s\n", df_last_error());
        exit(1);
    }
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

/* ---- A pair ---- */

static void read_counter_twice(void)
{
    for (int i = 0; i < PAIRS_A_BURST; i++) {
        __asm__ volatile("" : : "r"(__rdtsc()));
        __asm__ volatile("" : : "r"(__rdtsc()));
    }
}

static void mark_phases(void)
{
    for (int i = 0; i < PAIRS_A_BURST; i++) {
        DF_PHASE("parse_row");
    }
}

/* By the thread's CPU time. That includes waking the collector, but not the turns that it then takes. */
static double time_burst(void (*burst)(void))
{
    uint64_t start_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

    burst();
    return (double)(dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / PAIRS_A_BURST;
}

/* Bursts fit the ring, so that no scope is summed. */
static void time_pairs(void)
{
    double idle[BURSTS], counter[BURSTS], capturing[BURSTS];

    for (int i = 0; i < BURSTS; i++)
        idle[i] = time_burst(mark_phases);
    options.flags = DF_MARKERS_ONLY;
    check(df_start(&options));
    for (int i = 0; i < BURSTS; i++) {
        usleep(4000);
        counter[i] = time_burst(read_counter_twice);
        capturing[i] = time_burst(mark_phases);
    }
    check(df_stop());
    printf("{\"idle_ns\": %f, \"counter_ns\": %f, \"capturing_ns\": %f}\n", median(idle, BURSTS),
           median(counter, BURSTS), median(capturing, BURSTS));
}

static __attribute__((noinline, noclone)) void marked_phases(long count)
{
    while (count--) {
        DF_PHASE("parse_row");
    }
}

/* Whoever runs it may stop the collector between the two lines that it prints. The second is the
 * nanoseconds that a scope took. */
static void count_phases(long count, int filling_bursts)
{
    options.flags = DF_MARKERS_ONLY;
    check(df_start(&options));
    marked_phases(1);
    puts("started");
    fflush(stdout);
    getchar();
    while (filling_bursts--)
        mark_phases();
    uint64_t start_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    marked_phases(count);
    printf("%f\n", (double)(dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / (double)count);
    fflush(stdout);
    check(df_stop());
}

/* ---- A steady rate ---- */

static void mark_operation(void)
{
    DF_OPERATION("request");
    for (int i = 0; i < PHASES_AN_OPERATION; i++) {
        DF_PHASE("step");
    }
}

/* It makes up in a burst for time that it loses off the CPU. It looks at the clock only now and then, which
 * would otherwise hold it below the highest rates. */
static void sustain(double scopes_a_second, double seconds)
{
    uint64_t step_ns =
                 (uint64_t)(1e9 * OPERATIONS_A_LOOK * (PHASES_AN_OPERATION + 1) / (1.01 * scopes_a_second)),
             scopes = 0;

    check(df_start(&options));
    uint64_t start_ns = dfp_now_ns(), now_ns = start_ns;
    for (uint64_t due_ns = start_ns; (double)(now_ns - start_ns) < seconds * 1e9;) {
        for (int i = 0; i < OPERATIONS_A_LOOK; i++, scopes += PHASES_AN_OPERATION + 1)
            mark_operation();
        due_ns += step_ns;
        while ((now_ns = dfp_now_ns()) < due_ns)
            continue;
    }
    check(df_stop());
    printf("{\"scopes\": %ju, \"seconds\": %f, \"stop_ms\": %f}\n", (uintmax_t)scopes,
           (double)(now_ns - start_ns) / 1e9, (double)(dfp_now_ns() - now_ns) / 1e6);
}

static void serve_requests(long count)
{
    char id[32];

    while (count--) {
        df_scope request = df_scope_begin(0, "served", DF_SCOPE_DETACHED);
        snprintf(id, sizeof id, "%ju", (uintmax_t)dfp_now_ns());
        df_scope_tag(request, "id", id);
        df_scope_enter(request);
        {
            DF_PHASE("answer");
            df_scope_add(request, "rows", count);
        }
        df_scope_leave(request);
        df_scope_end(request);
        usleep(1000);
    }
}

/* ---- Starting and stopping ---- */

static void time_restarts(void)
{
    double start[RESTARTS], both[RESTARTS];

    for (int i = 0; i < RESTARTS; i++) {
        uint64_t start_ns = dfp_now_ns();
        check(df_start(&options));
        start[i] = (double)(dfp_now_ns() - start_ns) / 1e6;
        check(df_stop());
        both[i] = (double)(dfp_now_ns() - start_ns) / 1e6;
        usleep(20000);
    }
    printf("{\"start_ms\": %f, \"both_ms\": %f}\n", median(start, RESTARTS), median(both, RESTARTS));
}

/* ---- Memory ---- */

static pthread_barrier_t barrier;

static long resident_kb(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    char text[512] = "";

    if (!file || !fread(text, 1, sizeof text - 1, file) || !strstr(text, "Rss:"))
        exit(1);
    fclose(file);
    return strtol(strstr(text, "Rss:") + 4, NULL, 10);
}

static void *mark_many_laps(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 20; i++) {
        mark_phases();
        usleep(20000);
    }
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

static void measure_memory(void)
{
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        check(pthread_create(&thread, NULL, mark_many_laps, NULL));
    long before_kb = resident_kb();
    check(df_start(&options));
    long started_kb = resident_kb();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    printf("{\"start_kb\": %ld, \"thread_kb\": %ld}\n", started_kb - before_kb,
           (resident_kb() - started_kb) / THREADS);
    check(df_stop());
}

int main(int argc, char **argv)
{
    options.artifact_path = argc > 2 ? argv[2] : NULL;
    if (argc == 3 && !strcmp(argv[1], "pair"))
        time_pairs();
    else if (argc == 5 && !strcmp(argv[1], "rate"))
        sustain(strtod(argv[3], NULL), strtod(argv[4], NULL));
    else if (argc == 4 && !strcmp(argv[1], "count"))
        count_phases(strtol(argv[3], NULL, 10), 0);
    else if (argc == 4 && !strcmp(argv[1], "count-summed"))
        count_phases(strtol(argv[3], NULL, 10), BURSTS_A_RING);
    else if (argc == 3 && !strcmp(argv[1], "restart"))
        time_restarts();
    else if (argc == 3 && !strcmp(argv[1], "memory"))
        measure_memory();
    else if (argc == 3 && !strcmp(argv[1], "requests"))
        serve_requests(strtol(argv[2], NULL, 10));
    else
        return 2;
    return 0;
}
