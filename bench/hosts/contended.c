/* Threads that compete for one lock.
 *
 *   contended SECONDS mutex|rwlock ROLE...     ROLE is NAME:THREADS:spin|sleep|read:HOLD_US:REST_US
 *
 * In an operation with its role's name, a thread takes the lock and then rests, so that the operation's end
 * does not give away when it let go. Holds are up to a fifth longer than HOLD_US, and rests up to twice
 * REST_US. With LOG set, that file gets a line for each time: the role, the thread, and when it asked for the
 * lock, got it and gave it up. */
#include <dfprof.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct worker {
    pthread_t thread;
    char name[16], manner[8];
    long hold_us, rest_us;
    unsigned seed;
    char *log;
    size_t log_bytes;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static bool uses_rwlock;
static long end_ns;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A short sleep would last much longer than was asked. */
static __attribute__((noinline)) void pass(long us, bool sleeps)
{
    if (sleeps && us >= 200) {
        usleep((useconds_t)us);
        return;
    }
    for (long until_ns = now_ns() + us * 1000; now_ns() < until_ns;)
        continue;
}

static void *work(void *argument)
{
    struct worker *w = argument;
    FILE *log = getenv("LOG") ? open_memstream(&w->log, &w->log_bytes) : NULL;
    bool reads = !strcmp(w->manner, "read");

    while (now_ns() < end_ns) {
        df_scope operation = df_operation_begin(w->name);
        long asked_ns = now_ns();
        (void)(!uses_rwlock ? pthread_mutex_lock(&mutex)
               : reads      ? pthread_rwlock_rdlock(&rwlock)
                            : pthread_rwlock_wrlock(&rwlock));
        long got_ns = now_ns();
        pass(w->hold_us + rand_r(&w->seed) % (w->hold_us / 5 + 1), !strcmp(w->manner, "sleep"));
        long gave_ns = now_ns();
        (void)(uses_rwlock ? pthread_rwlock_unlock(&rwlock) : pthread_mutex_unlock(&mutex));
        pass(rand_r(&w->seed) % (2 * w->rest_us + 1), true);
        df_operation_end(operation);
        if (log)
            fprintf(log, "%s %d %ld %ld %ld\n", w->name, gettid(), asked_ns, got_ns, gave_ns);
    }
    if (log)
        fclose(log);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[64];
    unsigned count = 0;

    if (argc < 4)
        return 2;
    end_ns = now_ns() + (long)(strtod(argv[1], NULL) * 1e9);
    uses_rwlock = !strcmp(argv[2], "rwlock");
    for (int i = 3; i < argc; i++) {
        char *fields[5];
        for (int field = 0; field < 5; field++)
            if (!(fields[field] = strsep(&argv[i], ":")))
                return 2;
        for (long left = strtol(fields[1], NULL, 10); left > 0 && count < 64; left--) {
            struct worker *w = &workers[count++];
            *w = (struct worker){.hold_us = strtol(fields[3], NULL, 10),
                                 .rest_us = strtol(fields[4], NULL, 10),
                                 .seed = count};
            snprintf(w->name, sizeof w->name, "%s", fields[0]);
            snprintf(w->manner, sizeof w->manner, "%s", fields[2]);
            pthread_create(&w->thread, NULL, work, w);
        }
    }
    puts("here");
    fflush(stdout);

    FILE *log = getenv("LOG") ? fopen(getenv("LOG"), "w") : NULL;
    for (struct worker *w = workers; w < workers + count; w++) {
        pthread_join(w->thread, NULL);
        if (log)
            fwrite(w->log, 1, w->log_bytes, log);
    }
    return log && fclose(log) != 0;
}
