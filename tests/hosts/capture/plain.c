/* Scenes of a host that knows nothing of dfprof, and does what profilers tend to break. */
#include "host.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/time.h>

SCENE(burn)
{
    alpha(atof(arguments[0]));
}

SCENE(ends_by)
{
    alpha(200);
    if (!strcmp(arguments[0], "_exit"))
        _exit(3);
    raise(atoi(arguments[0]));
}

SCENE(waits_for_a_signal)
{
    alpha(200);
    puts("here");
    fflush(stdout);
    pause();
}

SCENE(sleeps)
{
    int epoll = epoll_create1(0);

    for (int i = 0; i < 30; i++) {
        alpha(3);
        uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        CHECK(poll(NULL, 0, 2) == 0 && epoll_wait(epoll, &(struct epoll_event){0}, 1, 2) == 0);
        CHECK(nanosleep(&(struct timespec){0, 2000000}, NULL) == 0);
        CHECK(clock_ns(CLOCK_MONOTONIC) - start_ns >= 6000000);
    }
}

SCENE(forks_when_large)
{
    size_t bytes = (size_t)atoi(arguments[0]) << 20;

    CHECK(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) !=
          MAP_FAILED);
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        await_child(child);
    }
}

SCENE(execs)
{
    char left[16];

    alpha(2);
    snprintf(left, sizeof left, "%d", atoi(arguments[0]) - 1);
    CHECK(atoi(left) == 0 || execl(program, program, "execs", left, NULL) == 0);
}

static volatile sig_atomic_t ticks;

static void tick(int signal)
{
    ticks += signal == SIGPROF;
}

SCENE(profiles_itself)
{
    struct sigaction action;
    struct itimerval timer = {{0, 10000}, {0, 10000}};
    sigset_t mask;

    signal(SIGPROF, tick);
    setitimer(ITIMER_PROF, &timer, NULL);
    alpha(300);
    CHECK(sigaction(SIGPROF, NULL, &action) == 0 && action.sa_handler == tick);
    CHECK(getitimer(ITIMER_PROF, &timer) == 0 && timer.it_interval.tv_usec == 10000);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigisemptyset(&mask));
    CHECK(ticks > 0);
}

SCENE(resets_and_blocks_every_signal)
{
    sigset_t all;

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    alpha(100);
}

SCENE(closes_everything)
{
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    for (int i = 0; i < 8; i++)
        CHECK(open("own", O_WRONLY | O_CREAT | O_APPEND, 0600) == 3 + i && write(3 + i, "x", 1) == 1);
    alpha(150);
}

static void *take_locks(void *unused)
{
    for (uint64_t until = clock_ns(CLOCK_MONOTONIC) + (uint64_t)atoi(arguments[0]) * 1000000;
         clock_ns(CLOCK_MONOTONIC) < until;) {
        void *frames[16], *volatile block = malloc(100000), *library = dlopen("libm.so.6", RTLD_NOW);
        CHECK(library && backtrace(frames, 16) > 1);
        dlclose(library);
        free(block);
    }
    return unused;
}

static void in_threads(int count, void *(*run)(void *))
{
    pthread_t *threads = calloc((size_t)count, sizeof *threads);

    for (int i = 0; i < count; i++)
        threads[i] = start_thread(run, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

SCENE(locks)
{
    in_threads(4, take_locks);
}

static void *burn_beta(void *unused)
{
    beta(atof(arguments[1]));
    return unused;
}

SCENE(threads)
{
    in_threads(atoi(arguments[0]), burn_beta);
}

/* As PostgreSQL's workers do. Each session weighs as much with the scheduler as the collector's. */
SCENE(sessions)
{
    int count = atoi(arguments[0]);
    pid_t workers[count];

    for (int i = 0; i < count; i++) {
        workers[i] = fork();
        if (workers[i] == 0) {
            CHECK(setsid() > 0);
            burn_beta(NULL);
            _exit(0);
        }
    }
    for (int i = 0; i < count; i++)
        await_child(workers[i]);
}

SCENE(threads_in_turn)
{
    for (int i = atoi(arguments[0]); i > 0; i--)
        in_thread(burn_beta, NULL);
    alpha(atoi(arguments[0]) * atof(arguments[1]));
}

SCENE(outlives_main)
{
    start_thread(burn_beta, NULL);
    pthread_exit(NULL);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

SCENE(many_idle_threads)
{
    pthread_attr_t small;
    pthread_t thread;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    for (int i = atoi(arguments[0]); i > 0; i--)
        CHECK(pthread_create(&thread, &small, idle, NULL) == 0);
    for (int i = 0; i < 50; i++)
        CHECK(open("/dev/null", O_RDONLY) >= 0);
    meet_the_test();
    in_thread(burn_beta, NULL);
}

/* glibc repeats each of these calls in every thread, which wakes the timer's helper. */
SCENE(sets_its_user_often)
{
    for (int i = 0; i < 2000; i++)
        CHECK(seteuid(geteuid()) == 0);
    alpha(100);
}

SCENE(half_in_the_kernel)
{
    static char bytes[1 << 20];

    alpha(300);
    for (uint64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 300000000;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < until;)
        CHECK(getrandom(bytes, sizeof bytes, 0) == sizeof bytes);
}

static long turns[2];

static __attribute__((noinline)) void nine_tenths(uint64_t until)
{
    for (; clock_ns(CLOCK_MONOTONIC) < until; turns[0]++)
        spin(500);
}

static __attribute__((noinline)) void one_tenth(uint64_t until)
{
    for (; clock_ns(CLOCK_MONOTONIC) < until; turns[1]++)
        spin(500);
}

/* Cycles of the given microseconds, by the clock, for some CPU milliseconds. It prints the share that it
 * really got. */
SCENE(periodic)
{
    uint64_t cycle_ns = (uint64_t)atoi(arguments[0]) * 1000, at = clock_ns(CLOCK_MONOTONIC);

    for (; clock_ns(CLOCK_THREAD_CPUTIME_ID) < 1000000 * (uint64_t)atoi(arguments[1]); at += cycle_ns) {
        nine_tenths(at + cycle_ns * 9 / 10);
        one_tenth(at + cycle_ns);
    }
    printf("%f\n", (double)turns[1] / (double)(turns[0] + turns[1]));
}

SCENE(becomes_a_daemon)
{
    if (fork() != 0)
        return;
    setsid();
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    while (access("go", F_OK) != 0)
        usleep(5000);
    beta(150);
}

SCENE(drops_privileges)
{
    pid_t child = fork();

    if (child == 0) {
        CHECK(chroot(".") == 0 && setgid(65534) == 0 && setuid(65534) == 0);
        in_threads(20, burn_beta);
        _exit(0);
    }
    await_child(child);
}

/* As setpriv does. Then it checks, as careful daemons do, that root cannot be had back. */
SCENE(keeps_capabilities_for_a_while)
{
    struct __user_cap_header_struct self = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

    CHECK(syscall(SYS_capget, &self, sets) == 0 && prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0);
    CHECK(setuid(65534) == 0 && syscall(SYS_capset, &self, sets) == 0 && setgid(65534) == 0);
    memset(sets, 0, sizeof sets);
    CHECK(syscall(SYS_capset, &self, sets) == 0 && setuid(0) < 0);
}

static void *fork_and_read(void *text)
{
    pid_t child = fork();

    if (child == 0)
        _exit(strspn(text, "x") != 8191);
    await_child(child);
    return NULL;
}

static void *lend_stack(void *unused)
{
    char text[8192] = "";

    in_thread(fork_and_read, memset(text, 'x', sizeof text - 1));
    return unused;
}

SCENE(forks_with_data_on_another_stack)
{
    in_thread(lend_stack, NULL);
    alpha(20);
}

static void move_to(const cpu_set_t *allowed, int nth)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    for (int cpu = 0, seen = 0; !CPU_COUNT(&one); cpu++)
        if (CPU_ISSET(cpu, allowed) && seen++ == nth % CPU_COUNT(allowed))
            CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

/* The test stops the collector between the two meetings. On another CPU, the full ring gets no more records.
 */
static void *late_thread(void *next_cpu)
{
    cpu_set_t allowed;
    double (*cosine)(double) = (double (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "cos");

    pthread_setname_np(pthread_self(), "late");
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    move_to(&allowed, 0);
    beta(300);
    move_to(&allowed, atoi(next_cpu));
    meet_the_test();
    usleep(200000);
    for (uint64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 100000000;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (int i = 0; i < 10000; i++)
            cosine(i);
    return NULL;
}

SCENE(gap)
{
    meet_the_test();
    in_thread(late_thread, arguments[0]);
}
