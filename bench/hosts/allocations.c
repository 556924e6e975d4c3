/* A host that only allocates.
 *
 *     allocations pair THREADS BURSTS PAIRS   prints the CPU nanoseconds of a malloc and its free
 *     allocations sites SAMPLES               prints "operation bytes" for the function `counted` in each
 *                                             operation, which allocates enough for that many samples
 *     allocations contend COUNT               requests that allocate under one lock, and keep some for a
 * while
 */
#include "base/clock.h"
#include "dfprof.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DISTANCE = 512 * 1024, MOST_THREADS = 64, MOST_BURSTS = 256, MIXED_ROUNDS = 20, KEPT = 64 };

static long bursts, pairs;
static double burst_ns[MOST_THREADS * MOST_BURSTS];

static inline void *escape(void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A burst is long enough to hold its share of samples. The sizes are 16 to 256 bytes. */
static void *time_pairs(void *results)
{
    for (long burst = 0; burst < bursts; burst++) {
        uint64_t start_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        for (long i = 0, count = pairs; i < count; i++)
            free(escape(malloc(16 + (size_t)i % 16 * 16)));
        ((double *)results)[burst] =
            (double)(dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / (double)pairs;
    }
    return NULL;
}

static void pair(long threads)
{
    pthread_t others[MOST_THREADS];

    for (long i = 1; i < threads; i++)
        pthread_create(&others[i], NULL, time_pairs, burst_ns + i * bursts);
    time_pairs(burst_ns);
    for (long i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    qsort(burst_ns, (size_t)(threads * bursts), sizeof *burst_ns, by_value);
    printf("pair_ns %f\n", burst_ns[threads * bursts / 2]);
}

static __attribute__((noinline)) void counted(size_t bytes, size_t count)
{
    while (count--)
        free(escape(malloc(bytes)));
}

static __attribute__((noinline)) void other(size_t bytes, size_t count)
{
    while (count--)
        free(escape(calloc(1, bytes)));
}

/* In each period, `counted` allocates `count` blocks, and `other` allocates `others`. */
static void site(const char *kind, size_t number, size_t bytes, size_t count, size_t others, size_t samples)
{
    size_t periods = samples * (bytes < DISTANCE ? DISTANCE : bytes) / (bytes * count);
    char name[64];

    snprintf(name, sizeof name, "%s-%zu", kind, number);
    DF_OPERATION(name);
    for (size_t i = 0; i < periods; i++) {
        counted(bytes, count);
        other(bytes, others);
    }
    printf("%s %zu\n", name, periods * count * bytes);
    usleep(2000);
}

static void sites(size_t samples)
{
    for (size_t bytes = 16; bytes <= 64 << 20; bytes *= 2) {
        site("size", bytes, bytes, 1, 0, samples);
        site("size", bytes / 2 * 3, bytes / 2 * 3, 1, 0, samples);
    }
    for (size_t round = 0; round < MIXED_ROUNDS; round++) {
        site("slow", round, 4096, 4 * DISTANCE / 4096, 3 * DISTANCE / 4096 + round, samples);
        site("resonant", round, 16384, DISTANCE / 16384 / 2, DISTANCE / 16384 / 2, samples);
        site("fine", round, 4096, 1, 1, samples);
    }
}

static void *serve(void *count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *kept[KEPT] = {0};

    for (long i = 0; i < *(long *)count; i++) {
        DF_OPERATION("store");
        pthread_mutex_lock(&lock);
        free(kept[i % KEPT]);
        kept[i % KEPT] = malloc(256 * 1024);
        counted(1024, 512);
        usleep(i % 50 ? 500 : 10000);
        pthread_mutex_unlock(&lock);
        usleep(500);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    long first = argc > 2 ? atol(argv[2]) : 0;
    pthread_t second;

    bursts = argc > 4 ? atol(argv[3]) : 0;
    pairs = argc > 4 ? atol(argv[4]) : 0;
    if (first > 0 && first <= MOST_THREADS && bursts > 0 && bursts <= MOST_BURSTS && !strcmp(argv[1], "pair"))
        pair(first);
    else if (first > 0 && !strcmp(argv[1], "sites"))
        sites((size_t)first);
    else if (first > 0 && !strcmp(argv[1], "contend") && pthread_create(&second, NULL, serve, &first) == 0)
        return serve(&first) || pthread_join(second, NULL);
    else
        return 2;
    return 0;
}
