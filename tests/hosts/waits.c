/* Waits in known ways. Each phase adds a line to the file "clocks": its name, then its own wall, CPU and
 * run-queue nanoseconds. */
#include <dfprof.h>

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noipa)) static
#define MS 1000000L
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static FILE *clocks;
static int ends[2];
static long amount;
static volatile unsigned long sink;

static long clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static long queued_ns(void)
{
    char text[80] = "", *rest;
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);

    CHECK(read(fd, text, sizeof text - 1) > 0);
    close(fd);
    strtol(text, &rest, 10);
    return strtol(rest, NULL, 10);
}

static void phase(const char *name, void (*body)(void))
{
    df_scope scope = df_phase_begin(name);
    long wall = clock_ns(CLOCK_MONOTONIC), cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID), queued = queued_ns();

    body();
    queued = queued_ns() - queued;
    cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
    wall = clock_ns(CLOCK_MONOTONIC) - wall;
    df_phase_end(scope);
    fprintf(clocks, "%s %ld %ld %ld\n", name, wall, cpu, queued);
}

static void spin_ns(long ns)
{
    for (long end = clock_ns(CLOCK_MONOTONIC) + ns; clock_ns(CLOCK_MONOTONIC) < end;)
        for (int i = 0; i < 1000; i++)
            sink++;
}

static void sleep_ns(long ns)
{
    CHECK(nanosleep(&(struct timespec){ns / (1000 * MS), ns % (1000 * MS)}, NULL) == 0);
}

/* Goes on when standard input has a line, or ends. */
static void meet_the_test(void)
{
    fputs("here\n", stdout);
    fflush(stdout);
    getchar();
}

static pthread_t start(void *(*body)(void *), const char *name)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, body, (void *)name) == 0);
    pthread_setname_np(thread, name);
    return thread;
}

static void pin(int nth)
{
    static cpu_set_t allowed;
    cpu_set_t one = {0};
    int cpu = -1;

    if (!CPU_COUNT(&allowed))
        sched_getaffinity(0, sizeof allowed, &allowed);
    for (nth %= CPU_COUNT(&allowed); nth >= 0;)
        nth -= CPU_ISSET(++cpu, &allowed) != 0;
    CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

/* ---- phases MS ---- */

STEP void spin(void)
{
    spin_ns(amount * MS);
}

STEP void take_nap(void)
{
    sleep_ns(amount * MS);
    sink++;
}

STEP void take_mutex(void)
{
    pthread_mutex_lock(&mutex);
    sink++;
}

STEP void read_slowly(void)
{
    for (char byte; read(ends[0], &byte, 1) == 1;)
        sink++;
}

STEP void await_child(void)
{
    if (!fork()) {
        sleep_ns(amount * MS);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
}

static void *hold_mutex(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_barrier_wait(&barrier);
    sleep_ns(amount * MS);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void *write_slowly(void *unused)
{
    for (int i = 0; i < 4; i++) {
        sleep_ns(amount * MS / 4);
        CHECK(write(ends[1], "x", 1) == 1);
    }
    close(ends[1]);
    return unused;
}

static void read_phase(const char *name)
{
    pthread_t writer = start(write_slowly, "writer");

    phase(name, read_slowly);
    pthread_join(writer, NULL);
}

static void phases(void)
{
    phase("spin", spin);
    phase("sleep", take_nap);
    pthread_t holder = start(hold_mutex, "holder");
    pthread_barrier_wait(&barrier);
    phase("mutex", take_mutex);
    pthread_join(holder, NULL);
    CHECK(pipe(ends) == 0);
    read_phase("pipe");
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    read_phase("socket");
    phase("child", await_child);
}

/* ---- nap MS ---- */

static void nap(void)
{
    phase("sleep", take_nap);
}

/* ---- work N: that many million additions ---- */

STEP void add_up(void)
{
    for (long i = 0; i < amount * 1000000; i++)
        sink = sink * 3 + i % 7;
}

static void work(void)
{
    phase("work", add_up);
}

/* ---- private MS: a program whose memory only root may read ---- */

static void nap_in_private(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    nap();
}

/* ---- spinners MS: two on one CPU ---- */

static void *spinner(void *name)
{
    pthread_barrier_wait(&barrier);
    phase(name, spin);
    return NULL;
}

static void share_a_cpu(void *(*run)(void *))
{
    pin(0);
    pthread_t left = start(run, "left"), right = start(run, "right");
    pthread_join(left, NULL);
    pthread_join(right, NULL);
}

static void spinners(void)
{
    share_a_cpu(spinner);
}

/* ---- yielders N: the same, but they also take the CPU from each other while other sessions want it ---- */

static void *yielder(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (long i = 0; i < amount; i++) {
        spin_ns(MS / 5);
        sched_yield();
    }
    return unused;
}

static void yielders(void)
{
    share_a_cpu(yielder);
}

/* ---- alternate N: short waits in two places, which must not be mixed up ---- */

STEP void nap_briefly(void)
{
    sleep_ns(MS / 2);
    sink++;
}

STEP void poll_briefly(void)
{
    CHECK(ppoll(NULL, 0, &(struct timespec){0, MS / 2}, NULL) == 0);
}

STEP void spin_briefly(void)
{
    spin_ns(MS / 2);
}

static void alternate(void)
{
    for (long i = 0; i < amount; i++) {
        phase("nap", nap_briefly);
        phase("poll", poll_briefly);
        phase("spin", spin_briefly);
    }
}

/* ---- doze N: waits that are as short as the kernel makes them ---- */

STEP void doze_often(void)
{
    CHECK(prctl(PR_SET_TIMERSLACK, 1) == 0);
    for (long i = 0; i < amount; i++)
        sleep_ns(MS / 50);
    sink++;
}

static void doze(void)
{
    phase("doze", doze_often);
}

/* ---- unbroken N: no call may return early ---- */

static void unbroken(void)
{
    int epoll = epoll_create1(0);

    for (long i = 0; i < amount; i++) {
        spin_ns(MS);
        long before = clock_ns(CLOCK_MONOTONIC);
        CHECK(poll(NULL, 0, 2) == 0);
        CHECK(epoll_wait(epoll, &(struct epoll_event){0}, 1, 2) == 0);
        sleep_ns(2 * MS);
        CHECK(clock_ns(CLOCK_MONOTONIC) - before >= 6 * MS);
    }
}

/* ---- volley N: two threads on one CPU pass a byte to and fro ---- */

static void *return_bytes(void *unused)
{
    for (char byte; read(ends[1], &byte, 1) == 1;)
        CHECK(write(ends[1], &byte, 1) == 1);
    return unused;
}

STEP void serve_bytes(void)
{
    char byte = 0;

    for (long i = 0; i < amount; i++)
        CHECK(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1);
}

static void print_switches(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    fprintf(clocks, "switches %ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
}

static void volley(void)
{
    pin(0);
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    start(return_bytes, "returner");
    meet_the_test();
    phase("volley", serve_bytes);
    meet_the_test();
    print_switches();
    amount = 200;
    nap();
}

/* ---- sleepers N: threads that sleep, for good or PERIOD_MS at a time ---- */

STEP void *sleep_on(void *unused)
{
    const char *period_ms = getenv("PERIOD_MS");

    for (;;)
        sleep_ns((period_ms ? atol(period_ms) : 3600000) * MS);
    return unused;
}

static void sleepers(void)
{
    for (long i = 0; i < amount; i++)
        start(sleep_on, "sleeper");
    meet_the_test();
}

/* ---- inside MS: a capture by the API, begun while a thread is already blocked ---- */

static void inside(void)
{
    struct df_options options = DF_OPTIONS_INIT;

    start(sleep_on, "sleeper");
    sleep_ns(20 * MS);
    options.artifact_path = getenv("ARTIFACT");
    options.flags = DF_WAITS | (getenv("MARKERS_ONLY") ? DF_MARKERS_ONLY : 0);
    df_scope outer = df_operation_begin("outer");
    sleep_ns(20 * MS);
    CHECK(df_start(&options) == 0);
    df_scope inner = df_operation_begin("inner");
    phase("spin", spin);
    nap();
    df_operation_end(inner);
    df_operation_end(outer);
    CHECK(df_stop() == 0);
}

/* ---- events N: page faults, switches and migrations ---- */

STEP void touch_pages(void)
{
    char *pages = mmap(NULL, amount * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(pages != MAP_FAILED);
    madvise(pages, amount * 4096, MADV_NOHUGEPAGE);
    for (long i = 0; i < amount; i++)
        pages[i * 4096] = 1;
}

STEP void nap_often(void)
{
    for (int i = 0; i < 50; i++)
        nap_briefly();
}

STEP void hop(void)
{
    for (int i = 1; i <= 20; i++)
        pin(i);
}

STEP void use_cpu(void)
{
    for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 100 * MS; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        spin_briefly();
}

static void events(void)
{
    pin(0);
    phase("touch", touch_pages);
    phase("naps", nap_often);
    phase("hop", hop);
    phase("spin", use_cpu);
}

/* ---- flush N: that many 64 KB writes, each synced, in the current folder ---- */

STEP void write_and_sync(void)
{
    static char block[65536] = "data";
    int fd = open("flushed", O_WRONLY | O_CREAT, 0600);

    for (long i = 0; i < amount; i++)
        CHECK(write(fd, block, sizeof block) == sizeof block && fsync(fd) == 0);
}

static void flush(void)
{
    phase("flush", write_and_sync);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"phases", phases},     {"nap", nap},
                 {"work", work},         {"private", nap_in_private},
                 {"spinners", spinners}, {"alternate", alternate},
                 {"unbroken", unbroken}, {"volley", volley},
                 {"sleepers", sleepers}, {"inside", inside},
                 {"events", events},     {"flush", flush},
                 {"doze", doze},         {"yielders", yielders}};

    CHECK(clocks = fopen("clocks", "w"));
    pthread_barrier_init(&barrier, NULL, 2);
    for (size_t i = 0; argc == 3 && i < sizeof modes / sizeof *modes; i++) {
        if (!strcmp(argv[1], modes[i].name)) {
            amount = atol(argv[2]);
            modes[i].run();
            return 0;
        }
    }
    return 2;
}
