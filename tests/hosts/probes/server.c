/* A program with no markers, for probes. Its first argument names a scene. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1 // NOLINT(bugprone-reserved-identifier): <sys/sdt.h> asks for it
#include <sys/sdt.h>

#define APART __attribute__((noipa))

__attribute__((section(".probes"))) volatile unsigned short shop_order__start_semaphore,
    shop_order__done_semaphore;

__attribute__((weak)) int plugin_rest(void);

static jmp_buf way_out;
static volatile int sink;

static long long now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

APART static void compute(int us)
{
    for (long long until = now_ns(CLOCK_THREAD_CPUTIME_ID) + us * 1000LL;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (int i = 0; i < 20000; i++)
            sink++;
}

APART void parse(int us)
{
    compute(us);
    sink++;
}

APART void handle(int number, const char *path, int us)
{
    parse(us / 2);
    compute(us / 2);
    sink += number + !path;
}

APART int descend(int depth)
{
    int below = depth ? descend(depth - 1) : 0;

    sink++;
    return below + sink;
}

APART int is_odd(int number);

APART int is_even(int number)
{
    return number ? is_odd(number - 1) : 1;
}

APART int is_odd(int number)
{
    return number ? is_even(number - 1) : 0;
}

APART void forward(int us)
{
    parse(us); /* a tail call */
}

void (*volatile handler)(int) = parse;

APART void dispatch(int us)
{
    handler(us); /* a tail call through a pointer */
}

void (*volatile dispatcher)(int) = dispatch;

APART void risky(int fails)
{
    if (fails)
        longjmp(way_out, 1);
    compute(200);
    sink++;
}

APART void empty(void)
{
}

__attribute__((always_inline)) static inline void vanishes(void)
{
    compute(sink & 1);
    sink++;
}

APART static void order(int number, const char *item, int completes)
{
    if (shop_order__start_semaphore)
        DTRACE_PROBE2(shop, order__start, number, item);
    compute(300);
    if (completes && shop_order__done_semaphore)
        DTRACE_PROBE(shop, order__done);
}

static void *serve(void *calls)
{
    char path[32];

    for (int i = 0; i < (long)calls; i++) {
        snprintf(path, sizeof path, "/page/%d", i);
        handle(-i, path, 2000);
    }
    return NULL;
}

static void meet_the_test(void)
{
    puts("here");
    fflush(stdout);
    getchar();
}

APART void long_call(void)
{
    meet_the_test();
    sink++;
}

static void play_family(char **argv)
{
    pthread_t threads[3];

    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, serve, (void *)5);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    if (fork() == 0)
        _exit(serve((void *)5) != NULL);
    if (fork() == 0)
        execl("/proc/self/exe", argv[0], "serve", "5", NULL);
    while (wait(NULL) > 0)
        continue;
    serve((void *)5);
}

static void play_timed(void)
{
    long long total_ns = 0;

    for (int i = 0; i < 20; i++) {
        long long before_ns = now_ns(CLOCK_MONOTONIC);
        handle(i, "", 2000);
        total_ns += now_ns(CLOCK_MONOTONIC) - before_ns;
    }
    printf("%lld\n", total_ns);
}

static void play_jumps(void)
{
    for (volatile int i = 0; i < 12; i++)
        if (!setjmp(way_out))
            risky(i % 3 == 0);
        else
            compute(20000);
}

static void play_plugin(const char *path)
{
    for (int round = 0; round < 2; round++) {
        void *plugin = dlopen(path, RTLD_NOW);
        for (int i = 0; i < 4; i++)
            ((void (*)(void))dlsym(plugin, "plugin_work"))();
        dlclose(plugin);
        sink += mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != NULL; /* so it moves */
    }
}

static void count_trap(int number)
{
    sink = number;
}

static void play_texts(void)
{
    char long_text[1000] = "";
    sigset_t all;

    for (int number = 1; number < 32; number++)
        signal(number, SIG_DFL);
    signal(SIGTRAP, count_trap);
    raise(SIGTRAP);
    if (sink != SIGTRAP)
        exit(1);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    handle(0, memset(long_text, 'x', sizeof long_text - 1), 0);
    handle(1, NULL, 0);
    handle(2, (const char *)8, 0);
}

static void play_attached(void)
{
    long_call();
    serve((void *)6);
    for (int i = 0; i < 6; i++)
        order(i, "tea", 1);
    meet_the_test();
    printf("%d\n", shop_order__start_semaphore + shop_order__done_semaphore);
}

static void play_flood(void)
{
    meet_the_test();
    for (int i = 0; i < 20000; i++)
        empty();
    meet_the_test();
    for (int i = 0; i < 100; i++)
        empty();
}

static void repeat(const char *scene, int i)
{
    if (!strcmp(scene, "recursion"))
        descend(5);
    else if (!strcmp(scene, "mutual"))
        sink = is_even(6 + i);
    else if (!strcmp(scene, "linked"))
        plugin_rest();
    else if (!strcmp(scene, "tail"))
        forward(500);
    else if (!strcmp(scene, "pointer"))
        dispatch(500);
    else if (!strcmp(scene, "hidden"))
        dispatcher(3000);
    else if (!strcmp(scene, "orders"))
        order(-i, i % 2 ? "tea" : "jam", i % 5 != 4);
    else if (!strcmp(scene, "empty"))
        empty();
    else
        vanishes();
    sink++;
}

int main(int argc, char **argv)
{
    const char *scene = argv[1];
    long count = argc > 2 ? atol(argv[2]) : 0;

    if (!strcmp(scene, "serve"))
        serve((void *)count);
    else if (!strcmp(scene, "family"))
        play_family(argv);
    else if (!strcmp(scene, "timed"))
        play_timed();
    else if (!strcmp(scene, "jumps"))
        play_jumps();
    else if (!strcmp(scene, "plugin"))
        play_plugin(argv[2]);
    else if (!strcmp(scene, "texts"))
        play_texts();
    else if (!strcmp(scene, "attached"))
        play_attached();
    else if (!strcmp(scene, "flood"))
        play_flood();
    else
        for (int i = 0; i < count; i++)
            repeat(scene, i);
    return 0;
}
