#include "wire/launch.h"

#include "base/clock.h"
#include "base/linux.h"
#include "prefix.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 32 * 1024, START_PATIENCE_MS = 60000, REAP_PATIENCE_MS = 2000 };

/* The clones share the caller's memory and thread-local storage, so they keep away from libc. */
#define IN_A_CLONE __attribute__((no_sanitize("address", "undefined"), no_stack_protector))

struct plan {
    const char **arguments, **environment;
    char *stacks;
    int socket;
    int descriptor_limit;
    bool stay;
    long error;
    _Atomic uint32_t pending; /* a futex, cleared by a keeper that stays */
};

IN_A_CLONE static long raw(long number, long a, long b, long c)
{
    register long fourth __asm__("r10") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
    return number;
}

/* clone(2), which sanitizers would take for a fork. The child ends with what `run` gives. */
IN_A_CLONE static long raw_clone(long flags, char *stack_top, long (*run)(struct plan *), struct plan *plan)
{
    register long function __asm__("r12") = (long)run, argument __asm__("r13") = (long)plan;
    long result = SYS_clone;

    __asm__ volatile("syscall; test %%rax, %%rax; jnz 1f;"
                     "mov %%r13, %%rdi; call *%%r12; mov %%rax, %%rdi; mov %[exit], %%eax; syscall; 1:"
                     : "+a"(result)
                     : "D"(flags), "S"(stack_top), "r"(function), "r"(argument), [exit] "i"(SYS_exit)
                     : "rcx", "r11", "memory");
    return result;
}

IN_A_CLONE static long run_collector(struct plan *plan)
{
    plan->error = raw(SYS_execve, (long)plan->arguments[0], (long)plan->arguments, (long)plan->environment);
    return 127;
}

IN_A_CLONE static void keep_only_the_socket(const struct plan *plan)
{
    raw(SYS_dup2, plan->socket, DFP_FIRST_REQUEST_FD, 0);
    raw(SYS_fcntl, DFP_FIRST_REQUEST_FD, F_SETFD, 0);
    if (raw(DFP_SYS_CLOSE_RANGE, DFP_FIRST_REQUEST_FD + 1, INT_MAX, 0) < 0)
        for (int fd = DFP_FIRST_REQUEST_FD + 1; fd < plan->descriptor_limit; fd++)
            raw(SYS_close, fd, 0, 0);
    for (int fd = 0; fd < DFP_FIRST_REQUEST_FD; fd++) {
        raw(SYS_close, fd, 0, 0);
        raw(SYS_open, (long)"/dev/null", O_RDWR, 0);
    }
}

IN_A_CLONE static long run_keeper(struct plan *plan)
{
    raw(SYS_setsid, 0, 0, 0);
    keep_only_the_socket(plan);
    long collector =
        raw_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, plan->stacks + STACK_BYTES, run_collector, plan);
    if (collector < 0)
        plan->error = collector;
    if (!plan->stay)
        return 0;

    raw(SYS_close, DFP_FIRST_REQUEST_FD, 0, 0);
    plan->pending = 0;
    raw(SYS_futex, (long)&plan->pending, FUTEX_WAKE, 1);
    while (raw(SYS_wait4, -1, 0, __WALL) != -ECHILD)
        continue;
    return 0;
}

void dfp_keeper_reap(struct dfp_keeper *keeper)
{
    struct dfp_deadline deadline = dfp_deadline(REAP_PATIENCE_MS, NULL);

    while (keeper->pid > 0 && waitpid(keeper->pid, NULL, WNOHANG | (int)__WCLONE) == 0) {
        if (dfp_deadline_passed(&deadline))
            *keeper = (struct dfp_keeper){0}; /* its stacks stay, since it is still running on them */
        dfp_pause(200 * DFP_US);
    }
    if (keeper->stacks)
        munmap(keeper->stacks, 2 * STACK_BYTES);
    *keeper = (struct dfp_keeper){0};
}

static bool adopts_orphans(void)
{
    int subreaper = 0;
    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &subreaper) == 0 && subreaper);
}

static int spawn(struct plan *plan, struct dfp_keeper *keeper)
{
    uint64_t all_signals = UINT64_MAX, old_signals;
    struct rlimit descriptors = {0};

    plan->stacks = mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (plan->stacks == MAP_FAILED)
        return -errno;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    plan->descriptor_limit = descriptors.rlim_cur < 1 << 20 ? (int)descriptors.rlim_cur : 1 << 20;
    plan->stay = adopts_orphans();
    plan->pending = 1;

    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &old_signals, sizeof all_signals);
    long pid = raw_clone(CLONE_VM | (plan->stay ? 0 : CLONE_VFORK), plan->stacks + 2 * STACK_BYTES,
                         run_keeper, plan);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &old_signals, NULL, sizeof old_signals);

    *keeper = (struct dfp_keeper){.pid = (pid_t)pid, .stacks = plan->stacks};
    /* The wait has a limit only to notice a keeper that was killed. */
    while (pid > 0 && plan->stay && plan->pending) {
        siginfo_t ended = {0};
        dfp_futex_wait(&plan->pending, 1, 100 * DFP_MS);
        if (waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT | (int)__WCLONE) < 0 || ended.si_pid)
            break;
    }
    if (pid < 0 || !plan->stay || plan->error)
        dfp_keeper_reap(keeper);
    return (int)(pid < 0 ? pid : plan->error);
}

static bool try_folder(const char *folder, int len, const char *between, const char *file,
                       char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%.*s%s%s", len, folder, between, file) < PATH_MAX &&
           access(path, R_OK) == 0;
}

/* /proc/self/maps has the path in full, even after a chdir, and also in a static program. */
static bool find_own_file(char path[PATH_MAX])
{
    FILE *maps = fopen("/proc/self/maps", "re");
    uintptr_t start, end, here = (uintptr_t)find_own_file;
    bool found = false;

    while (maps && !found && fscanf(maps, "%lx-%lx %*s %*s %*s %*s%4095[^\n]", &start, &end, path) >= 2)
        found = start <= here && here < end && strchr(path, '/');
    if (found)
        memmove(path, strchr(path, '/'), strlen(strchr(path, '/')) + 1);
    if (maps)
        fclose(maps);
    return found;
}

bool dfp_find_installed(const char *relative_path, char path[PATH_MAX])
{
    char own[PATH_MAX];

    if (find_own_file(own)) {
        int len = (int)(strrchr(own, '/') - own);
        if (try_folder(own, len, strrchr(relative_path, '/'), "", path) ||
            try_folder(own, len, "/../", relative_path, path) ||
            try_folder(own, len, "/../../", relative_path, path))
            return true;
    }
    return try_folder(DFP_PREFIX, PATH_MAX, "/", relative_path, path);
}

static size_t count_words(const char *const *words)
{
    size_t count = 0;

    while (words && words[count])
        count++;
    return count;
}

static void copy_environment(const char **to, const char *const *from, size_t count)
{
    for (size_t i = 0; i < count && from[i]; i++)
        if (strncmp(from[i], "LD_PRELOAD=", 11) != 0 && strncmp(from[i], "LD_AUDIT=", 9) != 0)
            *to++ = from[i];
}

static int start_process(const char *program, const char *const *settings, int socket,
                         struct dfp_keeper *keeper)
{
    /* A privileged program's environment is not to be trusted, so its collector gets none. */
    const char *const *environment = getauxval(AT_SECURE) ? NULL : (const char *const *)environ;
    size_t setting_count = count_words(settings), variable_count = count_words(environment);
    const char **words = calloc(setting_count + variable_count + 3, sizeof *words);

    if (!words)
        return -ENOMEM;
    struct plan plan = {.arguments = words, .environment = words + setting_count + 2, .socket = socket};
    words[0] = program;
    for (size_t i = 0; i < setting_count; i++)
        words[i + 1] = settings[i];
    copy_environment(plan.environment, environment, variable_count);
    int rc = spawn(&plan, keeper);
    free(words);
    return rc;
}

int dfp_launch(const char *const *settings, struct dfp_request *first, struct dfp_reply *reply,
               struct dfp_keeper *keeper)
{
    char found[PATH_MAX];
    const char *program = secure_getenv("DFPROF_COLLECTOR");
    int ends[2];

    if (!program || !*program) {
        if (!dfp_find_installed("libexec/dfprof-collector", found))
            return dfp_reply_fail(reply, -ENOENT,
                                  "dfprof-collector is neither beside dfprof nor in " DFP_PREFIX
                                  "/libexec; run 'make install', or set DFPROF_COLLECTOR to its path");
        program = found;
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return dfp_reply_fail(reply, -errno, "cannot make a socket for dfprof-collector: %m");

    int rc = start_process(program, settings, ends[1], keeper);
    close(ends[1]);
    first->has_keeper = rc == 0 && keeper->pid > 0;
    if (rc < 0)
        dfp_reply_fail(reply, rc, "cannot run %s: %s; set DFPROF_COLLECTOR to the path of dfprof-collector",
                       program, strerror(-rc));
    else
        rc = dfp_request_on(ends[0], first, reply, dfp_deadline(START_PATIENCE_MS, NULL));
    close(ends[0]);
    if (rc == -EPIPE)
        dfp_reply_fail(reply, rc, "%s ended before it answered; run it by hand to see why", program);
    if (rc < 0 && rc != -ETIMEDOUT)
        dfp_keeper_reap(keeper);
    return rc;
}
