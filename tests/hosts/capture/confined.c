/* Hosts that confine themselves, lock their memory, or change who and where they are, during a capture. */
#include "host.h"

#include "dfprof.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { NOBODY = 65534, CALLS = 10 };

static void start(void)
{
    struct df_options options = DF_OPTIONS_INIT;

    options.artifact_path = "x.dfprofile";
    CHECK(df_start(&options) == 0);
}

static void *mark(void *unused)
{
    for (int i = 0; i < CALLS; i++) {
        DF_OPERATION("request");
        spin(100000);
    }
    return unused;
}

static pthread_barrier_t together;

static void *mark_together(void *unused)
{
    mark(NULL);
    pthread_barrier_wait(&together);
    return unused;
}

/* All of them hold a ring at once. */
static void mark_in_threads(unsigned count)
{
    pthread_t threads[64];

    pthread_barrier_init(&together, NULL, count);
    for (unsigned i = 0; i < count; i++)
        threads[i] = start_thread(mark_together, NULL);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void mark_in_a_child(void)
{
    pid_t child = fork();

    if (child == 0)
        _exit(mark(NULL) != NULL);
    await_child(child);
}

static void become_nobody(void)
{
    CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

/* ---- Seccomp ---- */

#define ALLOW(call)                                                                                          \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define LOAD_THE_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)
#define KILL_FOR_ANY_OTHER BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
/* As man 7 dfprof lists them. */
#define ALLOW_THE_CLIENTS_BASE                                                                               \
    ALLOW(futex), ALLOW(mmap), ALLOW(munmap), ALLOW(madvise), ALLOW(clock_gettime), ALLOW(rt_sigreturn)
#define ALLOW_THE_SCENES_OWN                                                                                 \
    ALLOW(write), ALLOW(read), ALLOW(brk), ALLOW(mprotect), ALLOW(clone), ALLOW(clone3),                     \
        ALLOW(set_robust_list), ALLOW(rseq), ALLOW(rt_sigaction), ALLOW(rt_sigprocmask), ALLOW(wait4),       \
        ALLOW(getrandom), ALLOW(exit), ALLOW(exit_group), ALLOW(restart_syscall)

static void install(struct sock_filter *filter, size_t bytes)
{
    struct sock_fprog whole = {(unsigned short)(bytes / sizeof *filter), filter};

    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &whole) == 0);
}

static void confine(void)
{
    struct sock_filter filter[] = {LOAD_THE_CALL, ALLOW_THE_CLIENTS_BASE, ALLOW_THE_SCENES_OWN,
                                   KILL_FOR_ANY_OTHER};
    install(filter, sizeof filter);
}

/* Makes 10 times CALLS calls, with no pause in which the collector could notice the filter. */
SCENE(confines_itself)
{
    struct df_options options = DF_OPTIONS_INIT;
    df_scope operation;

    start();
    confine();
    mark(NULL);
    mark_in_threads(8);
    mark_in_a_child();
    options.artifact_path = "second.dfprofile";
    CHECK(df_profile_begin("second", &options, &operation) == -EPERM && strstr(df_last_error(), "seccomp"));
    CHECK(!strcmp(arguments[0], "exit") || df_stop() == 0);
}

SCENE(confines_itself_and_loses_its_collector)
{
    start();
    confine();
    alpha(400); /* the collector looks four times a second */
    meet_the_test();
    mark_in_threads(8);
    mark_in_a_child();
}

static void work_and_confine(void)
{
    alpha(150);
    confine();
    beta(100);
}

/* A sample of such a stack is copied by the kernel, where that is allowed. */
SCENE(confines_itself_on_a_fiber)
{
    static char stack[128 * 1024];
    ucontext_t fiber, caller;

    start();
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &caller;
    makecontext(&fiber, work_and_confine, 0);
    CHECK(swapcontext(&caller, &fiber) == 0 && df_stop() == 0);
}

/* The test decides what happens to the collector before the filter comes, and after it. */
SCENE(confines_itself_when_told)
{
    start();
    meet_the_test();
    confine();
    meet_the_test();
    alpha(20);
}

/* The filter allows everything, which the first capture cannot know. */
SCENE(keeps_its_timers_and_starts_again)
{
    struct sock_filter filter[] = {LOAD_THE_CALL, BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    start();
    install(filter, sizeof filter);
    CHECK(df_stop() == 0);
    start();
    meet_the_test();
    CHECK(df_stop() == 0);
}

/* It has no thread of its own, and so no reason to allow the calls with which one ends. */
SCENE(confines_its_only_thread)
{
    struct sock_filter filter[] = {LOAD_THE_CALL, ALLOW_THE_CLIENTS_BASE, ALLOW(write), ALLOW(exit_group),
                                   KILL_FOR_ANY_OTHER};

    start();
    install(filter, sizeof filter);
    mark(NULL);
    CHECK(df_stop() == 0);
    alpha(50);
}

static void *leave(void *unused)
{
    pthread_exit(unused);
}

SCENE(confines_itself_and_ends_its_last_thread)
{
    in_thread(leave, NULL); /* the first pthread_exit loads a library */
    start();
    confine();
    CHECK(df_stop() == 0);
    leave(NULL);
}

/* The filter allows what the manual lists for a host that is trusted, and nothing else. */
SCENE(allows_what_is_listed)
{
    struct sock_filter filter[] = {LOAD_THE_CALL,        ALLOW_THE_CLIENTS_BASE,
                                   ALLOW_THE_SCENES_OWN, ALLOW(shmget),
                                   ALLOW(shmat),         ALLOW(shmctl),
                                   ALLOW(stat),          ALLOW(newfstatat),
                                   ALLOW(getppid),       ALLOW(prctl),
                                   ALLOW(socket),        ALLOW(connect),
                                   ALLOW(sendto),        ALLOW(poll),
                                   ALLOW(recvfrom),      ALLOW(close),
                                   ALLOW(getrusage),     ALLOW(getcwd),
                                   ALLOW(timer_create),  ALLOW(timer_settime),
                                   ALLOW(timer_delete),  ALLOW(tgkill),
                                   ALLOW(capget),        ALLOW(capset),
                                   ALLOW(readlink),      ALLOW(process_vm_readv),
                                   KILL_FOR_ANY_OTHER};
    struct df_options options = DF_OPTIONS_INIT;
    df_scope operation;

    start();
    install(filter, sizeof filter);
    mark(NULL);
    mark_in_threads(8);
    mark_in_a_child();
    options.artifact_path = "second.dfprofile";
    CHECK(df_profile_begin("second", &options, &operation) == 0 && df_profile_end(operation) == 0);
    CHECK(df_stop() == 0);
}

/* As a service manager does, when it forbids System V IPC. */
SCENE(execs_without_ipc)
{
    struct sock_filter filter[] = {LOAD_THE_CALL, BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, SYS_shmget, 0, 2),
                                   BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYS_shmctl, 1, 0), KILL_FOR_ANY_OTHER,
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    install(filter, sizeof filter);
    if (arguments[0])
        unsetenv(arguments[0]);
    execl(program, program, "works_for_a_while", NULL);
}

/* As a sandbox does, when it forbids the network. */
SCENE(execs_without_sockets)
{
    struct sock_filter filter[] = {LOAD_THE_CALL, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
                                   KILL_FOR_ANY_OTHER, BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    install(filter, sizeof filter);
    execv(arguments[0], arguments);
    CHECK(false);
}

static void *mark_and_profile_anew(void *unused)
{
    mark(NULL);
    CHECK(df_stop() == 0);
    start();
    mark(NULL);
    CHECK(df_stop() == 0);
    return unused;
}

static void *take_the_last_ring(void *unused)
{
    mark(NULL);
    in_thread(mark_and_profile_anew, NULL);
    return unused;
}

/* The second capture is started under the filter, which is then no obstacle. */
SCENE(starts_again_under_its_filter)
{
    struct sock_filter filter[] = {BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    start();
    install(filter, sizeof filter);
    mark(NULL);
    in_thread(take_the_last_ring, NULL);
}

SCENE(works_for_a_while)
{
    mark(NULL);
    alpha(400);
}

/* ---- Memory ---- */

static long kilobytes_of(const char *field)
{
    char line[256];
    long kilobytes = -1;
    FILE *status = fopen("/proc/self/status", "r");

    while (fgets(line, sizeof line, status))
        if (!strncmp(line, field, strlen(field)))
            kilobytes = atol(line + strlen(field));
    fclose(status);
    return kilobytes;
}

/* Prints how much the capture and its threads' rings add to the locked memory. */
SCENE(locks_its_memory)
{
    pthread_attr_t small;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 * 1024);
    pthread_setattr_default_np(&small);
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    long before = kilobytes_of("VmLck:");
    start();
    if (atoi(arguments[0]))
        mark_in_threads((unsigned)atoi(arguments[0]));
    else
        mark(NULL);
    printf("%ld", kilobytes_of("VmLck:") - before);
    CHECK(df_stop() == 0);
}

/* ---- Other users ---- */

static bool can_read(const char *text)
{
    FILE *maps = fopen("/proc/self/maps", "r"), *segments = fopen("/proc/sysvipc/shm", "r");
    char line[4400], mode[5], *from, *to;
    bool found = false;
    size_t bytes;
    int id;

    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%p-%p %4s", (void **)&from, (void **)&to, mode) == 3 && !strcmp(mode + 3, "s"))
            found |= memmem(from, (size_t)(to - from), text, strlen(text)) != NULL;
    while (fgets(line, sizeof line, segments)) {
        pid_t creator;
        if (sscanf(line, "%*d %d %*o %zu %d", &id, &bytes, &creator) == 3 && creator == getppid())
            found |= syscall(SYS_shmat, id, NULL, 010000) != -1; /* read only */
    }
    return found;
}

static pid_t fork_by(const char *way)
{
    return !strcmp(way, "fork") ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
}

SCENE(keeps_a_secret_from_its_worker)
{
    int tagged[2];
    char byte = 0;

    start();
    mark(NULL);
    CHECK(pipe(tagged) == 0);
    pid_t worker = fork_by(arguments[0]);
    if (worker == 0) {
        CHECK(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY) == 0 && read(tagged[0], &byte, 1) == 1);
        CHECK(!can_read("the parent's secret"));
        mark(NULL);
        CHECK(!can_read("the parent's secret") && can_read("request"));
        _exit(0);
    }
    df_scope login = df_operation_begin("login");
    df_scope_tag(login, "key", "the parent's secret");
    df_operation_end(login);
    CHECK(can_read("the parent's secret") && write(tagged[1], &byte, 1) == 1);
    await_child(worker);
    CHECK(df_stop() == 0);
}

/* Makes 18 times CALLS calls. */
SCENE(changes)
{
    const char *what = arguments[0];

    start();
    if (!strcmp(what, "uid"))
        become_nobody();
    else if (!strcmp(what, "root"))
        CHECK(chroot(".") == 0);
    else if (!strcmp(what, "descriptors"))
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    else
        CHECK(unshare(atoi(what)) == 0);
    mark(NULL);
    mark_in_a_child();
    if (atoi(what) == CLONE_NEWPID) /* which allows no more threads */
        for (int i = 0; i < 16; i++)
            mark(NULL);
    else
        mark_in_threads(16);
    CHECK(df_stop() == 0);
}

SCENE(moves_and_works)
{
    CHECK(unshare(CLONE_NEWIPC) == 0);
    alpha(400);
}

SCENE(execs_as_another_user)
{
    start();
    pid_t worker = fork();
    if (worker == 0) {
        int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
        char *library_path;
        CHECK(asprintf(&library_path, "LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH")) > 0);
        become_nobody();
        fexecve(self, (char *[]){program, "marks", NULL}, (char *[]){library_path, NULL});
        CHECK(false);
    }
    await_child(worker);
    CHECK(df_stop() == 0);
}

static _Atomic bool done;

static void *burn_until_done(void *unused)
{
    while (!done)
        beta(1);
    return unused;
}

/* glibc aborts if such a call fails in one thread and not in another. */
SCENE(changes_its_user_beside_busy_threads)
{
    start();
    pthread_t threads[] = {start_thread(burn_until_done, NULL), start_thread(burn_until_done, NULL)};
    alpha(20);
    for (int i = 0; i < 20; i++) { /* the helper has not heard of the newest thread yet */
        pthread_t newest = start_thread(mark, NULL);
        CHECK(seteuid(NOBODY) == 0 && seteuid(0) == 0);
        pthread_join(newest, NULL);
    }
    become_nobody();
    done = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    CHECK(df_stop() == 0);
}

SCENE(marks)
{
    mark(NULL);
}

SCENE(marks_until_killed)
{
    for (meet_the_test();;)
        mark(NULL);
}

SCENE(runs)
{
    pid_t child = fork();

    if (child == 0)
        _exit(execv(arguments[0], arguments));
    await_child(child);
}

/* ---- A collector that stands still ---- */

/* Makes 17 times CALLS calls. */
SCENE(needs_rings_from_a_stopped_collector)
{
    start();
    mark(NULL);
    meet_the_test();
    mark_in_threads(8);
    meet_the_test();
    alpha(100);
    mark_in_threads(8);
    CHECK(df_stop() == 0);
}

static df_scope jobs[CALLS];

static void *complete_jobs(void *unused)
{
    df_scope_tag(jobs[0], "state", "taken");
    meet_the_test();
    alpha(100);
    for (int i = 0; i < CALLS; i++)
        df_scope_end(jobs[i]);
    return unused;
}

static void *work_inside_one_phase(void *unused)
{
    DF_PHASE("worker");
    meet_the_test();
    alpha(100);
    return mark(unused);
}

static void *hold_a_ring(void *unused)
{
    df_operation_end(df_operation_begin("holder"));
    pthread_barrier_wait(&together);
    pause();
    return unused;
}

/* A thread finds no ring at its first marker, and never again begins a scope with none open. */
SCENE(gets_a_ring_late)
{
    bool completes = !strcmp(arguments[0], "completes");

    start();
    df_operation_end(df_operation_begin("holder"));
    for (int i = 0; completes && i < CALLS; i++)
        jobs[i] = df_scope_begin(0, "request", DF_SCOPE_DETACHED);
    pthread_barrier_init(&together, NULL, 2);
    start_thread(hold_a_ring, NULL);
    pthread_barrier_wait(&together);
    meet_the_test();
    in_thread(completes ? complete_jobs : work_inside_one_phase, NULL);
    CHECK(df_stop() == 0);
}

static void *burn(void *unused)
{
    beta(200);
    return unused;
}

SCENE(starts_a_thread_later)
{
    start();
    meet_the_test();
    meet_the_test();
    in_thread(burn, NULL);
    CHECK(df_stop() == 0);
}

SCENE(ends_its_last_thread)
{
    start();
    meet_the_test();
    pthread_exit(NULL);
}

SCENE(stays_until_told)
{
    start();
    meet_the_test();
}

/* ---- Forks from a signal handler ---- */

static volatile sig_atomic_t forks, is_child;

static void fork_and_return(int signal)
{
    pid_t child = fork();

    (void)signal;
    is_child = child == 0;
    if (child)
        await_child(child);
    forks++;
}

/* The child goes on with whatever marker was interrupted. */
SCENE(forks_inside_markers)
{
    start();
    df_operation_end(df_operation_begin("first"));
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_and_return}, NULL) == 0);
    for (int seen = -1; forks < 30 && !is_child; df_phase_end(df_phase_begin("step")))
        if (seen != forks && (seen = forks) >= 0)
            ualarm(300, 0);
    if (is_child)
        _exit(mark(NULL) != NULL);
    signal(SIGALRM, SIG_IGN);
    CHECK(df_stop() == 0);
}

/* ---- Under checkers ---- */

SCENE(forks_and_starts_threads)
{
    start();
    pid_t child = fork();
    if (child == 0) {
        mark_in_threads(4);
        _exit(0);
    }
    await_child(child);
    CHECK(df_stop() == 0);
}

/* The capture comes from the variables, or from `record`. */
SCENE(works_in_a_thread_and_a_child)
{
    in_thread(mark, NULL);
    alpha(20);
    mark_in_a_child();
}
