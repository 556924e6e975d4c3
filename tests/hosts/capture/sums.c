/* Scenes in which threads sum their scopes, because the test stops the collector between two meetings. */
#include "host.h"

#include <dfprof.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>

enum { REQUESTS = 60000, STEPS = 3 };

static df_scope shared;

/* Its first marker gets it a ring, which takes a collector. */
static void begin_scene(void)
{
    df_operation_end(df_operation_begin("first"));
    meet_the_test();
}

/* Leaves the thread summing. */
static void fill_ring(void)
{
    for (int i = 0; i < REQUESTS; i++) {
        DF_OPERATION("filler");
    }
}

static void serve(int requests)
{
    char name[16];

    for (int i = 0; i < requests; i++) {
        df_scope request = df_phase_begin("request");
        for (int step = 0; step < STEPS; step++) {
            DF_PHASE("step");
            df_scope_add(request, "rows", 2);
        }
        snprintf(name, sizeof name, "kind %d", i % 2);
        df_scope_end(df_scope_begin(request, name, 0));
        df_scope_add(shared, "served", 1);
        df_scope_result(request, i % 10 ? "ok" : "error");
        df_phase_end(request);
    }
}

SCENE(nested)
{
    begin_scene();
    shared = df_operation_begin("outer");
    serve(REQUESTS);
    df_operation_end(shared);
    meet_the_test();
}

/* Prints the least and the most that the slow calls can have taken in all. */
SCENE(durations)
{
    uint64_t least_ns = 0, most_ns = 0;

    begin_scene();
    fill_ring();
    for (int i = 0; i < 1000; i++) {
        uint64_t before_ns = clock_ns(CLOCK_MONOTONIC), now_ns;
        df_scope call = df_operation_begin("call");
        uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        while ((now_ns = clock_ns(CLOCK_MONOTONIC)) - start_ns < (i % 10 ? 2000 : 200000))
            continue;
        df_operation_end(call);
        least_ns += now_ns - start_ns;
        most_ns += clock_ns(CLOCK_MONOTONIC) - before_ns;
    }
    meet_the_test();
    printf("%ju %ju\n", (uintmax_t)least_ns, (uintmax_t)most_ns);
}

/* Short enough for the kernel's ring to hold its samples. */
SCENE(sampled)
{
    begin_scene();
    DF_OPERATION("outer");
    fill_ring();
    for (int i = 0; i < 4; i++) {
        gamma_(2);
        DF_PHASE("a");
        alpha(3);
        DF_PHASE("b");
        beta(3);
        usleep(5000);
    }
    meet_the_test();
}

static void use_names(int count)
{
    char name[16];

    for (int i = 0; i < count; i++) {
        snprintf(name, sizeof name, "name %d", i);
        df_phase_end(df_phase_begin(name));
    }
}

/* Its names take the room in which it would have told where it was. */
SCENE(unseen)
{
    begin_scene();
    DF_OPERATION("outer");
    fill_ring();
    use_names(750);
    df_scope phase = df_phase_begin("a");
    alpha(15);
    df_phase_end(phase);
    meet_the_test();
}

/* Each child marks until it is killed, and so mostly dies inside a marker. Prints how many scopes they ended.
 */
SCENE(killed_in_a_marker)
{
    volatile long *begun =
        mmap(NULL, sizeof *begun, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t children[5];

    for (size_t i = 0; i < sizeof children / sizeof *children; i++) {
        if ((children[i] = fork()) != 0)
            continue;
        df_operation_end(df_operation_begin("first"));
        raise(SIGSTOP);
        for (;; ++*begun) {
            DF_OPERATION("call");
        }
    }
    for (size_t i = 0; i < sizeof children / sizeof *children; i++)
        CHECK(waitpid(children[i], NULL, WUNTRACED) == children[i]);
    meet_the_test();
    for (size_t i = 0; i < sizeof children / sizeof *children; i++) {
        long until = *begun + REQUESTS;
        kill(children[i], SIGCONT);
        while (*begun < until)
            usleep(500);
        CHECK(kill(children[i], SIGKILL) == 0 && waitpid(children[i], NULL, 0) == children[i]);
    }
    meet_the_test();
    printf("%ld\n", *begun);
}

SCENE(left_open)
{
    begin_scene();
    fill_ring();
    df_scope request = df_operation_begin("request");
    df_phase_end(df_phase_begin("step"));
    df_scope_result(request, "ok");
    df_scope step = df_phase_begin("step");
    meet_the_test();
    alpha(60);
    meet_the_test();
    df_phase_end(step);
    df_operation_end(request);
}

SCENE(allocating)
{
    static void *volatile block;

    free(block = malloc(8 << 20)); /* for the rings that the heap needs */
    begin_scene();
    fill_ring();
    for (int i = 0; i < 10; i++) {
        DF_OPERATION("small");
        DF_PHASE("large");
        free(block = malloc(8 << 20));
    }
    meet_the_test();
}

SCENE(tagged)
{
    begin_scene();
    fill_ring();
    for (int i = 0; i < 100; i++) {
        DF_OPERATION("tagged");
        df_scope_tag(df_scope_current(), "key", "value");
    }
    meet_the_test();
}

static pthread_barrier_t barrier;

static void *help(void *unused)
{
    df_operation_end(df_operation_begin("first"));
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 3; i++) {
        pthread_barrier_wait(&barrier);
        df_scope_enter(shared);
        df_phase_end(df_phase_begin("task"));
        df_scope_leave(shared);
        df_scope_add(shared, "rows", 5);
        df_scope_end(shared);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

SCENE(handed_over)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t helper = start_thread(help, NULL);
    pthread_barrier_wait(&barrier);
    begin_scene();
    for (int i = 0; i < 3; i++) {
        fill_ring();
        shared = df_operation_begin("job");
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        df_phase_end(df_phase_begin("after"));
    }
    pthread_join(helper, NULL);
    meet_the_test();
}

/* The child waits for the collector, since it needs rings of its own. */
SCENE(forking)
{
    int turn[2];
    char byte;

    begin_scene();
    fill_ring();
    DF_OPERATION("parent");
    CHECK(pipe(turn) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(read(turn[0], &byte, 1) == 1);
        df_phase_end(df_phase_begin("in child"));
        _exit(0);
    }
    meet_the_test();
    CHECK(write(turn[1], "", 1) == 1);
    await_child(child);
}

static void *fill_and_end(void *idles)
{
    df_operation_end(df_operation_begin("first"));
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    fill_ring();
    df_operation_begin("cut short");
    pthread_barrier_wait(&barrier);
    while (idles)
        pause();
    return NULL;
}

/* A thread ends in a summed scope, in the way that the argument names. */
SCENE(ending)
{
    struct df_options options = DF_OPTIONS_INIT;
    bool stops = !strcmp(arguments[0], "stop"), exits = !strcmp(arguments[0], "exit");

    options.artifact_path = "inner.dfprofile";
    CHECK(!stops || df_start(&options) == 0);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(fill_and_end, exits ? NULL : &options);
    pthread_barrier_wait(&barrier);
    meet_the_test();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    if (exits)
        pthread_join(thread, NULL);
    if (!strcmp(arguments[0], "kill"))
        CHECK(write(STDOUT_FILENO, "here\n", 5) == 5 && raise(SIGKILL));
    meet_the_test();
    CHECK(!stops || df_stop() == 0);
}

SCENE(many_names)
{
    begin_scene();
    fill_ring();
    use_names(5000);
    fill_ring();
    meet_the_test();
}

static void *serve_requests(void *unused)
{
    serve(atoi(arguments[0]));
    return unused;
}

/* For a collector that runs, and so closes stretches in the midst of markers. */
SCENE(racing)
{
    pthread_t other = start_thread(serve_requests, NULL);

    serve_requests(NULL);
    pthread_join(other, NULL);
}
