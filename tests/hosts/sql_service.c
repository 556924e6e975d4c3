/* 100 queries, of which one is slow in a function of its own; then a sleep, and threads that share one CPU.
 */
#include <dfprof.h>

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { QUERIES = 100, SLOW_QUERY = 40, RIVALS = 3 };

static volatile unsigned long sink;

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline void stir(void)
{
    for (int i = 0; i < 20000; i++)
        sink += (unsigned long)i;
}

#define BURN(us, work)                                                                                       \
    for (long end = cpu_us() + (us); cpu_us() < end;)                                                        \
    work

__attribute__((noipa)) static void usual_work(void)
{
    BURN(1000, stir());
}

__attribute__((noipa)) static void rare_work(void)
{
    BURN(100000, for (int i = 0; i < 20000; i++) sink ^= (unsigned long)i);
    usleep(400000);
}

__attribute__((noipa)) static void allocate(void)
{
    for (int i = 0; i < 1000; i++) {
        void *volatile block = malloc(2000);
        free(block);
    }
}

static void *rival(void *unused)
{
    BURN(30000, allocate());
    return unused;
}

static void share_one_cpu(void)
{
    pthread_t rivals[RIVALS];
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    for (int i = 0; i < RIVALS; i++)
        pthread_create(&rivals[i], NULL, rival, NULL);
    for (int i = 0; i < RIVALS; i++)
        pthread_join(rivals[i], NULL);
}

int main(void)
{
    for (int i = 0; i < QUERIES; i++) {
        df_scope query = df_operation_begin("query");
        df_scope_tag(query, "plan", i == SLOW_QUERY ? "scan" : "index");
        df_scope_add(query, "rows", i);
        df_scope phase = df_phase_begin("execute");
        (i == SLOW_QUERY ? rare_work : usual_work)();
        df_phase_end(phase);
        df_scope_result(query, "ok");
        df_operation_end(query);
    }
    share_one_cpu();
    return 0;
}
