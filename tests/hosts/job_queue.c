/* Detached operations that one worker handles. Most start at once; every twentieth waits in the queue first.
 * With an argument, the jobs are instead plain operations, of which every fiftieth computes for long. */
#include <dfprof.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

__attribute__((noipa)) static void handle(double ms)
{
    for (double end = cpu_ms() + ms; cpu_ms() < end;)
        for (volatile int i = 0; i < 20000; i++)
            ;
}

struct job {
    df_scope scope;
    double ms;
};

static void *work(void *argument)
{
    const struct job *job = argument;

    df_scope_enter(job->scope);
    handle(job->ms);
    df_scope_leave(job->scope);
    df_scope_end(job->scope);
    return NULL;
}

static void run_queued(int i)
{
    struct job job = {df_scope_begin(0, "job", DF_SCOPE_DETACHED), i % 20 == 7 ? 20 : 1};
    pthread_t worker;

    if (i % 20 == 7)
        usleep(300000);
    pthread_create(&worker, NULL, work, &job);
    pthread_join(worker, NULL);
}

static void run_in_place(int i)
{
    DF_OPERATION("job");
    handle(i % 50 == 7 ? 300 : 0.5);
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int i = 0; i < (argc > 1 ? 100 : 40); i++)
        (argc > 1 ? run_in_place : run_queued)(i);
}
