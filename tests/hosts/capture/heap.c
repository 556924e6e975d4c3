/* Allocations whose sums are known. Each site is a function of its own. */
#include "dfprof.h"
#include "host.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it leaks on purpose

#define MB ((size_t)1 << 20)

static inline void *escape(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

#define SITE(name, allocation)                                                                               \
    static __attribute__((noipa, unused)) void *name(size_t bytes)                                           \
    {                                                                                                        \
        return escape(allocation);                                                                           \
    }

SITE(kept, malloc(bytes))
SITE(dropped, malloc(bytes))
SITE(in_child, malloc(bytes))
SITE(before_exec, malloc(bytes))
SITE(in_handler, malloc(bytes))
SITE(in_destructor, malloc(bytes))

static void *aligned(size_t bytes)
{
    void *block;
    return posix_memalign(&block, 256, bytes) ? NULL : block;
}

SITE(by_malloc, malloc(bytes))
SITE(by_calloc, calloc(bytes / 4, 4))
SITE(by_realloc, realloc(escape(NULL), bytes))
SITE(by_reallocarray, reallocarray(NULL, bytes / 4, 4))
SITE(by_memalign, memalign(64, bytes))
SITE(by_aligned_alloc, aligned_alloc(64, bytes))
SITE(by_posix_memalign, aligned(bytes))
SITE(by_valloc, valloc(bytes))

static void churn(void *(*site)(size_t), size_t each, size_t total)
{
    for (size_t done = 0; done < total; done += each)
        free(site(each));
}

/* Each allocates 17 MB, and keeps 1 MB. */
SCENE(forms)
{
    void *(*const sites[])(size_t) = {by_malloc,   by_calloc,        by_realloc,        by_reallocarray,
                                      by_memalign, by_aligned_alloc, by_posix_memalign, by_valloc};

    for (size_t i = 0; i < sizeof sites / sizeof *sites; i++) {
        churn(sites[i], 4096, 16 * MB);
        sites[i](MB);
    }
}

static __attribute__((noipa)) void *grown(void *old, size_t bytes)
{
    return escape(realloc(old, bytes));
}

SCENE(reallocs)
{
    grown(dropped(2 * MB), 3 * MB);
    CHECK(!grown(kept(5 * MB), (size_t)1 << 62) && errno == ENOMEM);
    CHECK(!grown(dropped(MB), 0));
    errno = EDOM;
    free(dropped(MB));
    CHECK(errno == EDOM);
}

/* Of every 64 KB, which is the distance in the test, a quarter comes from one site. */
SCENE(rhythm)
{
    for (int i = 0; i < 8000; i++) {
        free(by_calloc(16384));
        churn(by_malloc, 16384, 49152);
    }
}

static void *map(void *at, size_t bytes, int protection, int flags, int fd)
{
    void *address = mmap(at, bytes, protection, MAP_PRIVATE | flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    CHECK(address != MAP_FAILED);
    return address;
}

SITE(trimmed, map(NULL, bytes, PROT_WRITE, 0, -1))
SITE(unmapped, map(NULL, bytes, PROT_WRITE, 0, -1))
SITE(moved, mremap(unmapped(MB), MB, bytes, MREMAP_MAYMOVE))
SITE(no_heap, map(NULL, bytes, PROT_NONE, 0, -1))

SCENE(mappings)
{
    munmap(unmapped(2 * MB), 2 * MB);
    map(unmapped(4 * MB), 4 * MB, PROT_NONE, MAP_FIXED, -1);
    char *whole = trimmed(16 * MB);
    munmap(whole, MB);
    munmap(whole + 14 * MB, 2 * MB);
    munmap(whole + 4 * MB, 4 * MB);
    munmap(whole + MB, 3 * MB);
    moved(3 * MB);
    no_heap(1024 * MB);

    int file = memfd_create("file", 0);
    CHECK(ftruncate(file, 8 * MB) == 0);
    CHECK(mremap(map(NULL, MB, PROT_WRITE, 0, file), MB, 8 * MB, MREMAP_MAYMOVE) != MAP_FAILED);
    kept(5 * MB);
}

static __attribute__((noipa)) void from_pool(const char *block, size_t bytes)
{
    df_heap_alloc(block, bytes);
    escape(NULL);
}

SCENE(pools)
{
    char *chunk = kept(MB);

    DF_OPERATION("pooled");
    from_pool(chunk, 2 * MB);
    from_pool((char *)-4096, 3 * MB);
    for (size_t i = 1; i <= 32768; i++) {
        from_pool(chunk + i, 1024);
        df_heap_free(chunk + i);
    }
    df_heap_free(chunk);
    df_heap_free(NULL);
}

/* Without perf events the collector must read the mappings while the process is there. A request waits for
 * it. */
static void await_the_collector(void)
{
    struct df_options options = DF_OPTIONS_INIT;

    options.artifact_path = "awaited.dfprofile";
    CHECK(df_start(&options) == 0 && df_stop() == 0);
}

static void *allocate_in_phase(void *operation)
{
    df_scope_enter((df_scope)(uintptr_t)operation);
    df_scope phase = df_phase_begin("work");
    kept(MB);
    void *block = dropped(2 * MB);
    df_phase_end(phase);
    return block;
}

static void *only_free(void *block)
{
    free(block);
    return NULL;
}

SCENE(threads)
{
    DF_OPERATION("request");
    for (int round = 0; round < 5; round++) {
        pthread_t workers[4];
        for (int i = 0; i < 4; i++)
            workers[i] = start_thread(allocate_in_phase, (void *)(uintptr_t)df_scope_current());
        for (int i = 0; i < 4; i++) {
            void *block;
            pthread_join(workers[i], &block);
            in_thread(only_free, block);
        }
    }
    await_the_collector();
}

/* The parent waits, so that its blocks are its own to the end. */
SCENE(family)
{
    void *inherited = kept(4 * MB);

    await_the_collector();
    for (int by_exec = 0; by_exec < 2; by_exec++) {
        pid_t child = fork();
        if (child) {
            await_child(child);
            continue;
        }
        free(inherited);
        free(dropped(MB));
        if (by_exec && before_exec(8 * MB))
            execl(program, program, "after_exec", "await", NULL);
        in_child(2 * MB);
        await_the_collector();
        _exit(0);
    }
}

SCENE(after_exec)
{
    in_child(MB);
    if (arguments[0])
        await_the_collector();
}

SCENE(killed)
{
    kept(3 * MB);
    free(dropped(2 * MB));
    raise(SIGKILL);
}

/* Requests of a millisecond, with one slow one, that each keep 1 MB. Some blocks outlive their request. */
SCENE(requests)
{
    void *earlier = NULL;

    for (int i = 0; i < 12; i++) {
        DF_OPERATION("request");
        DF_PHASE("load");
        kept(MB);
        free(earlier);
        earlier = dropped(2 * MB);
        free(dropped(MB));
        usleep(i == 3 ? 250000 : 1000);
    }
    free(earlier);
    usleep(250000);
}

static df_scope left_open;

static void *leave_behind(void *what)
{
    CHECK(prctl(PR_SET_NAME, what) == 0);
    if (!strcmp(what, "block")) {
        kept(2 * MB);
    } else if (!strcmp(what, "scope")) {
        left_open = df_scope_begin(0, "open", DF_SCOPE_DETACHED);
    } else if (!strcmp(what, "visit")) {
        df_scope_enter(left_open);
        df_scope_leave(left_open);
    }
    return NULL;
}

/* Threads end early, and what they have left behind is written some pieces later. */
SCENE(outlived)
{
    static char *const threads[] = {"nothing", "block", "nothing", "scope", "nothing", "visit"};

    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        in_thread(leave_behind, threads[i]);
    for (int i = 0; i < 8; i++) {
        usleep(60000);
        in_thread(leave_behind, "nothing");
    }
}

SCENE(outputs)
{
    struct df_options options = DF_OPTIONS_INIT;
    df_scope operation;

    for (int round = 0; round < 2; round++) {
        void *earlier = dropped(4 * MB);
        options.artifact_path = round ? "second.dfprofile" : "first.dfprofile";
        CHECK(df_start(&options) == 0);
        free(earlier);
        churn(by_malloc, 1024, 16 * MB);
        kept(MB);
        options.artifact_path = "operation.dfprofile";
        CHECK(df_profile_begin("one", &options, &operation) == 0);
        by_calloc(2 * MB);
        CHECK(df_profile_end(operation) == 0 && df_stop() == 0);
    }
}

/* The test stops the collector between the meetings. */
SCENE(flood)
{
    enum { COUNT = 200 };
    void *blocks[COUNT];

    for (int i = 0; i < COUNT; i++)
        blocks[i] = dropped(MB);
    kept(MB);
    meet_the_test();
    churn(by_malloc, 64 * MB, 20000 * 64 * MB);
    for (int i = 0; i < COUNT; i++)
        free(blocks[i]);
    meet_the_test();
}

/* The program allocates nothing that a handler could interrupt, but a pool's calls are interrupted. */
static void on_alarm(int signal)
{
    (void)signal;
    free(in_handler(MB));
    from_pool((char *)1, MB);
    df_heap_free((char *)1);
}

static void destroy(void *block)
{
    free(block);
    in_destructor(MB);
}

static void *end_with_a_destructor(void *key)
{
    DF_OPERATION("ending");
    pthread_setspecific(*(pthread_key_t *)key, dropped(MB));
    return NULL;
}

static __attribute__((constructor, noipa)) void before_main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "awkward"))
        escape(malloc(2 * MB));
}

SCENE(awkward)
{
    static char alternate[16384];
    pthread_key_t key;

    pthread_key_create(&key, destroy);
    in_thread(end_with_a_destructor, &key);
    CHECK(dlopen("libm.so.6", RTLD_NOW) && !dlerror());

    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (uint64_t until = clock_ns(CLOCK_MONOTONIC) + 30000000; clock_ns(CLOCK_MONOTONIC) < until;) {
        from_pool((char *)2, MB);
        df_heap_free((char *)2);
    }
    signal(SIGALRM, SIG_IGN);
}

static void confine(void)
{
#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  ALLOW(futex),
                                  ALLOW(mmap),
                                  ALLOW(munmap),
                                  ALLOW(madvise),
                                  ALLOW(clock_gettime),
                                  ALLOW(brk),
                                  ALLOW(exit_group),
                                  BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};

    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) == 0);
}

/* The child is confined before it has any ring. */
SCENE(confined)
{
    pid_t child = fork();

    free(escape(malloc(1)));
    if (child)
        await_child(child);
    confine();
    free(dropped(MB));
    (child ? kept : in_child)(2 * MB);
    _exit(0);
}

static void on_fiber(void)
{
    escape(kept(MB));
}

/* Nothing above the fiber's stack can be read. */
static void *run_a_fiber(void *unused)
{
    enum { STACK_BYTES = 16384 };
    ucontext_t fiber, home;

    getcontext(&fiber);
    fiber.uc_stack =
        (stack_t){map(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_STACK, -1), 0, STACK_BYTES};
    mprotect((char *)fiber.uc_stack.ss_sp + STACK_BYTES, STACK_BYTES, PROT_NONE);
    fiber.uc_link = &home;
    makecontext(&fiber, on_fiber, 0);
    swapcontext(&home, &fiber);
    return unused;
}

static __attribute__((noipa)) void descend(int levels)
{
    char frame[1000];

    escape(frame);
    levels ? descend(levels - 1) : (void)by_malloc(MB);
    escape(frame);
}

/* Each stack differs from the last, which the collector has to rebuild it from. */
static void *vary_the_depth(void *unused)
{
    for (int levels = 0; levels < 25; levels++)
        descend(levels * 7 % 25);
    return run_a_fiber(unused);
}

SCENE(stacks)
{
    vary_the_depth(NULL);
    in_thread(vary_the_depth, NULL);
}

/* More samples than the table holds, at a pace that the collector can follow. */
SCENE(hoard)
{
    for (int i = 0; i < 150000; i++) {
        kept(64);
        if (i % 1000 == 0)
            usleep(1000);
    }
}

static _Atomic int calm;

static void *stir(void *unused)
{
    while (!calm) {
        free(grown(dropped(MB), 2 * MB));
        munmap(unmapped(MB), MB);
        usleep(1);
    }
    return unused;
}

/* Captures start and stop, and children are made, under threads that take samples all the time. */
SCENE(turmoil)
{
    struct df_options options = DF_OPTIONS_INIT;
    pthread_t threads[] = {start_thread(stir, NULL), start_thread(stir, NULL), start_thread(stir, NULL)};

    options.artifact_path = "x.dfprofile";
    for (int round = atoi(arguments[0]); round--;) {
        CHECK(df_start(&options) == 0);
        for (int i = 0; i < 3; i++) {
            pid_t child = fork();
            if (!child)
                _exit(!in_child(MB) || munmap(unmapped(MB), MB));
            await_child(child);
        }
        calm = !round;
        for (size_t i = 0; calm && i < sizeof threads / sizeof *threads; i++)
            pthread_join(threads[i], NULL);
        CHECK(df_stop() == 0);
    }
}

SCENE(waits_for_attach)
{
    by_calloc(8 * MB);
    meet_the_test();
    churn(by_malloc, 1024, MB);
    kept(MB);
    meet_the_test();
}

SCENE(plugin)
{
    void *library = dlopen(arguments[0], RTLD_NOW);

    CHECK(library);
    ((void (*)(void))dlsym(library, "play"))();
}

static __attribute__((noipa)) void from_elsewhere(size_t bytes)
{
    memset(map(NULL, bytes, PROT_WRITE, MAP_NORESERVE, -1), 1, bytes);
    usleep(250000);
}

SCENE(hidden_allocator)
{
    from_elsewhere(80 * MB);
}

#ifdef OWN_MALLOC
extern void *__libc_malloc(size_t bytes);

void *malloc(size_t bytes)
{
    return __libc_malloc(bytes);
}
#endif
// NOLINTEND(clang-analyzer-unix.Malloc)
