/* Scenes for the rules of attribution. Something else starts the capture. */
#include "host.h"

#include <dfprof.h>
#include <signal.h>
#include <sys/time.h>

static df_scope shared;
static pthread_barrier_t barrier;

static void meet(void)
{
    pthread_barrier_wait(&barrier);
}

static void timed_phase(const char *name, void (*burn)(double), double ms, uint64_t *total_ns)
{
    *total_ns -= clock_ns(CLOCK_MONOTONIC);
    df_scope phase = df_phase_begin(name);
    *total_ns += clock_ns(CLOCK_MONOTONIC);
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    burn(ms);
    *total_ns += clock_ns(CLOCK_MONOTONIC) - start_ns;
    df_phase_end(phase);
}

SCENE(shares)
{
    uint64_t ns[3] = {0};
    double scale = atof(arguments[0]);

    for (int i = 0; i < 2; i++) {
        DF_OPERATION("query");
        timed_phase("parse", alpha, 300 * scale, &ns[0]);
        timed_phase("plan", beta, 150 * scale, &ns[1]);
        timed_phase("emit", gamma_, 50 * scale, &ns[2]);
    }
    printf("%lu %lu %lu\n", ns[0], ns[1], ns[2]);
}

static void *second_operation(void *unused)
{
    for (int i = 0; i < 50; i++) {
        DF_OPERATION("second");
        beta(3);
    }
    return unused;
}

SCENE(at_once)
{
    pthread_t other = start_thread(second_operation, NULL);
    for (int i = 0; i < 50; i++) {
        DF_OPERATION("first");
        alpha(3);
    }
    pthread_join(other, NULL);
}

static void *pool_worker(void *scopes)
{
    for (int i = 0; i < 20; i++) {
        df_scope scope = ((df_scope *)scopes)[i % 2];
        df_scope_enter(scope);
        CHECK(df_scope_current() == scope);
        (i % 2 ? beta : alpha)(4);
        df_scope_add(scope, "rows", 5);
        df_phase_end(df_phase_begin("task"));
        df_scope_leave(scope);
        CHECK(df_scope_current() == 0);
    }
    return NULL;
}

SCENE(pool)
{
    df_scope scopes[] = {df_scope_begin(0, "first", DF_SCOPE_DETACHED),
                         df_scope_begin(0, "second", DF_SCOPE_DETACHED)};
    pthread_t workers[] = {start_thread(pool_worker, scopes), start_thread(pool_worker, scopes)};

    CHECK(df_scope_current() == 0);
    df_scope_tag(scopes[0], "table", "old");
    df_scope_tag(scopes[0], "table", "orders");
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
    df_scope_result(scopes[1], "error");
    df_scope_end(scopes[0]);
    df_scope_end(scopes[1]);
}

static void *burn_beta(void *unused)
{
    beta(100);
    return unused;
}

SCENE(inherited)
{
    DF_OPERATION("maker");
    in_thread(burn_beta, NULL);
}

static void *burn_three_times(void *unused)
{
    void (*burners[])(double) = {alpha, beta, gamma_};
    for (int i = 0; i < 3; i++) {
        meet();
        burners[i](60);
        meet();
    }
    return unused;
}

/* The thread is first unclaimed, then claimed, then claimed while another operation is open. */
SCENE(claims)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t other = start_thread(burn_three_times, NULL);
    meet(), meet();
    df_scope all = df_scope_begin(0, "all", DF_SCOPE_ALL_THREADS);
    df_scope deeper = df_scope_begin(all, "deeper", DF_SCOPE_ALL_THREADS);
    meet(), meet();
    df_scope rival = df_scope_begin(0, "rival", DF_SCOPE_DETACHED);
    meet(), meet();
    df_scope_end(rival);
    df_scope_end(deeper);
    df_scope_end(all);
    pthread_join(other, NULL);
}

SCENE(crossed)
{
    df_scope a = df_operation_begin("a");
    alpha(60);
    df_scope b = df_operation_begin("b");
    beta(60);
    df_operation_end(a);
    CHECK(df_scope_current() == b);
    gamma_(60);
    df_operation_end(b);
}

static void *leave_open(void *unused)
{
    df_operation_begin("thread exit");
    return unused;
}

SCENE(mismatches)
{
    df_scope operation = df_operation_begin("operation"), phase = df_phase_begin("forgotten");

    df_operation_end(operation);
    CHECK(df_scope_current() == 0);
    df_phase_end(phase);                    /* 1 */
    df_operation_end(operation);            /* 2 */
    df_scope_end(0x123456789);              /* 3 */
    df_scope_leave(operation);              /* 4 */
    df_scope_tag(operation, "late", "tag"); /* 5 */
    df_scope_end(0), df_scope_enter(0), df_scope_leave(0), df_scope_tag(0, NULL, NULL),
        df_scope_add(0, NULL, 0);
    in_thread(leave_open, NULL);
    df_operation_end(df_operation_begin("sound"));
    df_operation_begin("process exit");
}

static void *end_shared(void *unused)
{
    DF_OPERATION("bystander");
    df_scope_end(shared);
    beta(40);
    return unused;
}

SCENE(ended_elsewhere)
{
    shared = df_operation_begin("handed over");
    alpha(40);
    in_thread(end_shared, NULL);
    CHECK(df_scope_current() == 0);
    DF_PHASE("after");
    gamma_(40);
}

static void *end_each(void *handles)
{
    for (df_scope scope; read(*(int *)handles, &scope, sizeof scope) == sizeof scope; meet())
        df_scope_end(scope);
    return NULL;
}

SCENE(always_ended_elsewhere)
{
    int ends[2];

    CHECK(pipe(ends) == 0);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t other = start_thread(end_each, &ends[0]);
    for (int i = 0; i < 5000; i++, meet())
        CHECK(write(ends[1], &(df_scope){df_operation_begin("request")}, sizeof(df_scope)) > 0);
    close(ends[1]);
    pthread_join(other, NULL);
}

static void *resume(void *phase)
{
    df_scope_enter(*(df_scope *)phase);
    beta(250); /* a new thread gets its timer late on a slow machine */
    df_scope_leave(*(df_scope *)phase);
    df_phase_end(*(df_scope *)phase);
    return NULL;
}

SCENE(fiber)
{
    df_scope request = df_scope_begin(0, "request", DF_SCOPE_DETACHED);
    DF_OPERATION("scheduler");
    df_scope scheduler = df_scope_current();

    df_scope_enter(request);
    df_scope phase = df_phase_begin("step");
    alpha(40);
    df_scope_leave(request);
    CHECK(df_scope_current() == scheduler);
    gamma_(40);
    in_thread(resume, &phase);
    df_scope_end(request);
}

SCENE(strings)
{
    char buffer[16], *huge = calloc(1 << 20, 1);

    for (int i = 0; i < 6; i++) {
        snprintf(buffer, sizeof buffer, "name %d", i % 2);
        errno = EDOM;
        df_scope scope = df_operation_begin(buffer);
        strcpy(buffer, "overwritten");
        df_operation_end(scope);
        CHECK(errno == EDOM);
    }
    df_operation_end(df_operation_begin(NULL));
    df_scope scope = df_operation_begin(memset(huge, 'x', (1 << 20) - 1));
    df_scope_tag(scope, "bytes", "a\xff<b>\n");
    df_operation_end(scope);
    free(huge);
}

static void recurse(int depth)
{
    DF_PHASE("level");
    if (depth > 1)
        recurse(depth - 1);
}

SCENE(deep)
{
    recurse(5000);
    df_operation_end(df_operation_begin("after"));
}

SCENE(child)
{
    DF_OPERATION("child program");
    gamma_(40);
}

SCENE(forks)
{
    df_scope operation = df_operation_begin("parent");
    pid_t pid = fork();

    if (pid == 0) {
        CHECK(df_scope_current() == operation);
        df_scope phase = df_phase_begin("in child");
        alpha(40);
        df_phase_end(phase);
        df_operation_end(operation);
        CHECK(df_stop() == -EINVAL);
        df_phase_begin("cut by exec");
        execl(program, program, "child", NULL);
    }
    await_child(pid);
    beta(40);
    df_operation_end(operation);
}

/* The test stops the collector between the two meetings. */
SCENE(flood)
{
    DF_OPERATION("outer");
    meet_the_test();
    for (int i = 0; i < 100000; i++) {
        df_scope item = df_phase_begin("item"),
                 detached = df_scope_begin(item, "lifecycle", DF_SCOPE_DETACHED);
        CHECK(item && detached);
        df_phase_end(df_phase_begin("step"));
        df_scope_end(detached);
        df_phase_end(item);
    }
    df_scope_add(df_scope_current(), "a counter whose name is too long for what room is left in the ring", 1);
    meet_the_test();
}

static void *mark_once(void *name)
{
    df_phase_end(df_phase_begin(name));
    return NULL;
}

/* Nothing of the program's own orders these threads, which use the same rings in turn. */
SCENE(detached_threads)
{
    static char name[] = "a name that is not constant";

    for (int i = 0; i < 8; i++) {
        pthread_detach(start_thread(mark_once, name));
        usleep(50000);
    }
}

static volatile sig_atomic_t handled;

static void mark_in_handler(int signal)
{
    df_operation_end(df_operation_begin("handler")); /* NOLINT(bugprone-signal-handler) */
    handled += signal > 0;
}

SCENE(in_a_handler)
{
    long calls = 0;

    df_operation_end(df_operation_begin("loop"));
    signal(SIGALRM, mark_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (; calls < 30000 || !handled; calls++)
        df_operation_end(df_operation_begin("loop"));
    signal(SIGALRM, SIG_IGN);
    printf("%ld %d\n", calls + 1, handled);
}

SCENE(mostly_fast)
{
    for (int i = 0; i < 300; i++) {
        DF_OPERATION("request");
        df_scope_add(df_scope_current(), "rows", 2);
        df_scope_result(df_scope_current(), i % 3 ? "ok" : "error");
        df_scope_tag(df_scope_current(), "kind", i % 150 == 7 ? "slow" : "fast");
        DF_PHASE("work");
        if (i % 150 == 7)
            usleep(400000);
        alpha(0.4);
    }
}

SCENE(long_operation)
{
    DF_OPERATION("long");
    for (int i = 0; i < 35; i++) {
        DF_PHASE("step");
        alpha(20);
    }
}

/* It serves until its stdin is closed. */
static void *serve(void *unused)
{
    for (;;) {
        DF_OPERATION("request");
        alpha(2);
        usleep(500);
    }
    return unused;
}

SCENE(server)
{
    start_thread(serve, NULL);
    puts("here");
    fflush(stdout);
    while (getchar() != EOF)
        in_thread(burn_beta, NULL);
}

/* Only a constant's address may stand for its text. */
SCENE(names_at_one_site)
{
    static char changing[] = "changing 0";
    const char *const names[] = {"first", "second", changing, changing};

    for (volatile int i = 0; i < 400; i++) {
        changing[9] = (char)('0' + i % 2);
        DF_PHASE(names[i % 4]);
    }
}
