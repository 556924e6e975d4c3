/* Forty lookups, of which two miss the cache and are far slower, then a commit that only sleeps. The first
 * argument, if any, names the commit. */
#include <dfprof.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define SPIN(ms)                                                                                             \
    for (long end = cpu_ms() + (ms); cpu_ms() < end;)                                                        \
        for (int i = 0; i < 50000; i++)                                                                      \
    sink += (unsigned long)i

__attribute__((noipa)) static void parse_key(void)
{
    SPIN(3);
}

__attribute__((noipa)) static void read_disk(void)
{
    SPIN(200); /* the hot line */
}

__attribute__((noipa)) static void wal_flush(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 400000000}, NULL);
    sink++;
}

__attribute__((noipa)) static void lookup(int missed)
{
    df_scope operation = df_operation_begin("lookup");

    df_scope_tag(operation, "cache", missed ? "miss" : "hit");
    df_scope_add(operation, "keys", 2);
    {
        DF_PHASE("parse");
        parse_key();
    }
    if (missed) {
        DF_PHASE("fetch");
        read_disk();
    }
    df_scope_result(operation, missed ? "error" : "ok");
    df_operation_end(operation);
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 40; i++)
        lookup(i % 20 == 7);
    DF_OPERATION(argc > 1 ? argv[1] : "commit");
    wal_flush();
    return 0;
}
