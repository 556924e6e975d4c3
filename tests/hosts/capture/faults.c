/* The host of tests/faults. Its arguments are steps. The main thread takes each while two other threads make
 * markers and compute, and then prints what they computed, which depends on the arguments alone. */
#include "host.h"

#include <dfprof.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { NOBODY = 65534, WORKERS = 2, JOBS = 150, FLOOD_JOBS = 30000, TURNS = 6000 };

/* The file "made", which every process of a round maps. A thread can die inside a marker, so the number of
 * scopes that were made lies between these two. */
static struct {
    _Atomic uint64_t at_least, at_most;
} * made;

static df_scope counted(df_scope (*begin)(const char *), const char *name)
{
    made->at_most++;
    df_scope scope = begin(name);
    made->at_least++;
    return scope;
}

static uint64_t work(int jobs, int turns)
{
    uint64_t sum = 1;

    for (int job = 0; job < jobs; job++) {
        errno = job;
        df_scope operation = counted(df_operation_begin, "job");
        df_scope phase = counted(df_phase_begin, "compute");
        for (int turn = 0; turn < turns; turn++)
            sum = (sum ^ sum >> 29) * 6364136223846793005u + 1;
        df_phase_end(phase);
        df_operation_end(operation);
        sum += (uint64_t)errno;
    }
    return sum;
}

static void *worker(void *sum)
{
    *(uint64_t *)sum = work(JOBS, TURNS);
    return NULL;
}

static void *short_lived(void *unused)
{
    work(3, 1);
    return unused;
}

static void flood(void)
{
    work(FLOOD_JOBS, 0);
}

static void start_many_threads(void)
{
    for (int i = 0; i < 20; i++)
        in_thread(short_lived, NULL);
}

static void fork_a_worker(void)
{
    pid_t child = fork();

    if (child == 0) {
        work(JOBS, TURNS);
        _exit(0);
    }
    await_child(child);
}

static void fork_and_kill(void)
{
    pid_t child = fork();
    int status;

    if (child == 0)
        for (;;)
            work(JOBS, TURNS);
    usleep(1000);
    CHECK(child > 0 && kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child && status == SIGKILL);
}

static void spawn(void)
{
    pid_t child;

    CHECK(posix_spawn(&child, program, NULL, NULL, (char *[]){program, "steps", "threads", NULL}, environ) ==
          0);
    await_child(child);
}

/* The new program takes the remaining steps. */
static void exec(void)
{
    arguments[-1] = program;
    arguments[0] = "steps";
    CHECK(execv(program, arguments - 1) == 0);
}

static void close_descriptors(void)
{
    for (int fd = 3; fd < 256; fd++)
        close(fd);
}

static void borrow_a_user(void)
{
    CHECK(seteuid(NOBODY) == 0);
    in_thread(short_lived, NULL);
    CHECK(seteuid(0) == 0);
}

static void give_up_root(void)
{
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static void change_root(void)
{
    CHECK(chroot(".") == 0);
}

static void leave_namespaces(void)
{
    CHECK(unshare(CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWUTS) == 0);
}

static void linger(void)
{
    usleep(500000);
}

static void start_a_capture(void)
{
    struct df_options options = DF_OPTIONS_INIT;

    options.artifact_path = getenv("ARTIFACT");
    CHECK(!options.artifact_path || df_start(&options) == 0);
}

/* It fails when the test has harmed the capture, but it must return. */
static void stop_the_capture(void)
{
    df_stop();
}

static void exit_at_once(void)
{
    _exit(3);
}

static void die(void)
{
    raise(SIGKILL);
}

static void take(const char *step)
{
    static const struct scene steps[] = {{"meet", meet_the_test},
                                         {"flood", flood},
                                         {"threads", start_many_threads},
                                         {"fork", fork_a_worker},
                                         {"kill_child", fork_and_kill},
                                         {"spawn", spawn},
                                         {"exec", exec},
                                         {"close", close_descriptors},
                                         {"seteuid", borrow_a_user},
                                         {"setuid", give_up_root},
                                         {"chroot", change_root},
                                         {"unshare", leave_namespaces},
                                         {"_exit", exit_at_once},
                                         {"die", die},
                                         {"linger", linger}};
    size_t i = 0;

    while (strcmp(steps[i].name, step) != 0)
        CHECK(++i < sizeof steps / sizeof *steps);
    steps[i].play();
}

static void take_while_busy(const char *step)
{
    pthread_t threads[WORKERS];
    uint64_t sums[WORKERS];

    for (int i = 0; i < WORKERS; i++)
        threads[i] = start_thread(worker, &sums[i]);
    take(step);
    uint64_t sum = work(JOBS, 1);
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(threads[i], NULL);
        sum += sums[i];
    }
    dprintf(STDOUT_FILENO, "%s %lx\n", step, sum);
}

SCENE(steps)
{
    int fd = open("made", O_RDWR);

    made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(made != MAP_FAILED && close(fd) == 0);
    for (; *arguments; arguments++) {
        if (!strcmp(*arguments, "start"))
            start_a_capture();
        else if (!strcmp(*arguments, "stop"))
            stop_the_capture();
        else
            take_while_busy(*arguments);
    }
    CHECK(wait(NULL) < 0 && errno == ECHILD);
}
