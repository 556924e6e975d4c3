/* Stops a real program again and again, and unwinds each snapshot with the cached rules and with libunwind.
 *
 *     unwind timed|stepped|blocked COMMAND...
 *
 * "timed" stops the first thread every millisecond. "stepped" stops it at every instruction from its first
 * SIGUSR1 to its second, and takes each address once. "blocked" stops it at every system call, and holds the
 * stack from RSP and RIP alone against the one from all registers. Prints one JSON object; stacks that are
 * cut or that differ go to stderr, with names. */
#include "unwind/unwind.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"
#include "symbols/namer.h"
#include "unwind/x86_libunwind.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 256 << 10, MAX_KEPT = 2000, MAX_SHOWN = 20, BATCH = 32, ROUNDS = 5 };

enum mode { TIMED, STEPPED, BLOCKED };

struct trial {
    enum mode mode;
    pid_t pid;
    struct dfp_space *space;
    struct dfp_unwinder *unwinder;
    struct dfp_libunwind *libunwind;
    struct dfp_namer *namer;
    struct dfp_profile names;
    dfp_u32_array locations, informed;
    dfp_u64_array addresses;
    struct dfp_map seen;
    DFP_ARRAY(struct dfp_snapshot) kept; /* those that both unwinders take to the root */
    unsigned snapshots, whole, compared, differing, shown;
};

static struct dfp_snapshot take_snapshot(pid_t pid, const struct user_regs_struct *r)
{
    static uint8_t stack[STACK_BYTES];
    struct iovec ours = {stack, sizeof stack}, theirs = {(void *)r->rsp, sizeof stack};
    ssize_t len = process_vm_readv(pid, &ours, 1, &theirs, 1, 0);

    return (struct dfp_snapshot){.registers = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
                                               r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
                                               r->rip},
                                 .known = DFP_BIT(DFP_REGISTER_COUNT) - 1,
                                 .stack = stack,
                                 .stack_bytes = len > 0 ? (size_t)len : 0};
}

static void show(struct trial *trial, const char *problem)
{
    dfp_u32_array frames = {0};

    if (trial->shown++ >= MAX_SHOWN)
        return;
    fputs(problem, stderr);
    dfp_each (id, &trial->locations) {
        frames.len = 0;
        dfp_namer_frames(trial->namer, dfp_unwinder_location(trial->unwinder, *id), &frames);
        const struct dfp_frame *frame = &trial->names.frames.items[frames.items[0]];
        fprintf(stderr, " %s[%" PRIx64 "]",
                dfp_text(&trial->names, trial->names.functions.items[frame->function].name), frame->address);
    }
    fputc('\n', stderr);
    dfp_array_free(&frames);
}

/* Whether the rules found every frame that libunwind did. It may stop sooner, as it is given no guesses. */
static bool agree(const struct trial *trial)
{
    for (uint32_t i = 0; i < trial->addresses.len; i++) {
        struct dfp_location theirs = dfp_space_locate(trial->space, trial->addresses.items[i]);
        if (i >= trial->locations.len)
            return false;
        struct dfp_location ours = dfp_unwinder_location(trial->unwinder, trial->locations.items[i]);
        if (ours.binary != theirs.binary || theirs.address - ours.address > 1)
            return false;
    }
    return true;
}

static void count(struct trial *trial, bool whole, bool compared, bool same)
{
    trial->snapshots++;
    trial->whole += whole;
    trial->compared += compared;
    trial->differing += !same;
    if (!whole || !same)
        show(trial, same ? "cut:" : "differs:");
}

static void compare_blocked(struct trial *trial, struct dfp_snapshot snapshot)
{
    const dfp_u32_array *blocked = &trial->locations, *informed = &trial->informed;
    bool compared = dfp_unwind(trial->unwinder, trial->space, &snapshot, &trial->informed) == DFP_UNWIND_ROOT;

    snapshot.known = DFP_BIT(DFP_RSP) | DFP_BIT(DFP_RIP);
    for (int reg = 0; reg < DFP_REGISTER_COUNT; reg++)
        snapshot.registers[reg] *= snapshot.known >> reg & 1;
    bool whole = dfp_unwind(trial->unwinder, trial->space, &snapshot, &trial->locations) == DFP_UNWIND_ROOT;
    count(trial, whole, compared,
          (whole ? blocked->len == informed->len : blocked->len <= informed->len) &&
              !memcmp(blocked->items, informed->items, blocked->len * sizeof *blocked->items));
}

static void compare(struct trial *trial, struct dfp_snapshot snapshot)
{
    bool whole = dfp_unwind(trial->unwinder, trial->space, &snapshot, &trial->locations) == DFP_UNWIND_ROOT;
    bool compared =
        dfp_libunwind_walk(trial->libunwind, trial->space, &snapshot, &trial->addresses) == DFP_UNWIND_ROOT;

    count(trial, whole, compared,
          agree(trial) && (!compared || trial->addresses.len == trial->locations.len));
    if (whole && compared && trial->kept.len < MAX_KEPT) {
        snapshot.stack = memcpy(dfp_alloc(snapshot.stack_bytes + 1, 1), snapshot.stack, snapshot.stack_bytes);
        dfp_push(&trial->kept, snapshot);
    }
}

static pid_t start(char **command)
{
    pid_t pid = fork();

    if (!pid) {
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
            execvp(command[0], command);
        perror(command[0]);
        _exit(127);
    }
    return pid;
}

static void inspect(struct trial *trial)
{
    struct user_regs_struct registers;

    if (ptrace(PTRACE_GETREGS, trial->pid, NULL, &registers) ||
        (trial->mode == STEPPED && (*dfp_map_slot(&trial->seen, registers.rip, 0))++))
        return;
    dfp_space_load(trial->space, trial->pid);
    (trial->mode == BLOCKED ? compare_blocked : compare)(trial, take_snapshot(trial->pid, &registers));
}

/* Gives the command's wait status. */
static int follow(struct trial *trial)
{
    enum __ptrace_request resume = trial->mode == BLOCKED ? PTRACE_SYSCALL : PTRACE_CONT;
    int status = -1;

    while (waitpid(trial->pid, &status, 0) > 0 && WIFSTOPPED(status)) {
        bool trapped = WSTOPSIG(status) == SIGTRAP;
        bool marked = trial->mode == STEPPED && WSTOPSIG(status) == SIGUSR1;
        if (trapped)
            inspect(trial);
        if (marked)
            resume = resume == PTRACE_CONT ? PTRACE_SINGLESTEP : PTRACE_CONT;
        ptrace(resume, trial->pid, NULL, trapped || marked ? 0L : WSTOPSIG(status));
        if (trapped && trial->mode == TIMED) {
            usleep(1000);
            tgkill(trial->pid, trial->pid, SIGTRAP);
        }
    }
    return status;
}

/* Gives the frames that it found. */
static uint64_t unwind_all(struct trial *trial, const struct dfp_snapshot *snapshots, uint32_t count,
                           bool by_libunwind)
{
    uint64_t frames = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (by_libunwind)
            dfp_libunwind_walk(trial->libunwind, trial->space, &snapshots[i], &trial->addresses);
        else
            dfp_unwind(trial->unwinder, trial->space, &snapshots[i], &trial->locations);
        frames += by_libunwind ? trial->addresses.len : trial->locations.len;
    }
    return frames;
}

/* As in the collector, snapshots are unwound a batch at a time, soon after they are written into a ring. */
static double ns_per_frame_once(struct trial *trial, bool by_libunwind)
{
    static uint8_t ring[BATCH * STACK_BYTES];
    struct dfp_snapshot batch[BATCH];
    uint64_t frames = 0, spent_ns = 0;

    for (uint32_t first = 0; first + BATCH <= trial->kept.len; first += BATCH) {
        uint8_t *room = ring;
        for (uint32_t i = 0; i < BATCH; room += batch[i++].stack_bytes) {
            batch[i] = trial->kept.items[first + i];
            batch[i].stack = memcpy(room, batch[i].stack, batch[i].stack_bytes);
        }
        uint64_t began_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        frames += unwind_all(trial, batch, BATCH, by_libunwind);
        spent_ns += dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    }
    return (double)spent_ns / (double)DFP_MAX(frames, 1);
}

static double ns_per_frame(struct trial *trial, bool by_libunwind)
{
    double best = ns_per_frame_once(trial, by_libunwind);

    for (int round = 1; round < ROUNDS; round++) {
        double ns = ns_per_frame_once(trial, by_libunwind);
        best = DFP_MIN(best, ns);
    }
    return best;
}

/* For callgrind, which counts what is run inside this function. */
static __attribute__((noinline, noclone)) uint64_t unwind_kept(struct trial *trial)
{
    return unwind_all(trial, trial->kept.items, trial->kept.len, false);
}

int main(int argc, char **argv)
{
    static const char *const modes[] = {[TIMED] = "timed", [STEPPED] = "stepped", [BLOCKED] = "blocked"};
    static const struct dfp_symbol_options options;
    static struct trial trial;

    while (argc > 2 && trial.mode < DFP_COUNT(modes) && strcmp(argv[1], modes[trial.mode]) != 0)
        trial.mode++;
    if (argc <= 2 || trial.mode == DFP_COUNT(modes)) {
        fputs("usage: unwind timed|stepped|blocked COMMAND...\n", stderr);
        return 2;
    }
    struct dfp_binaries *binaries = dfp_binaries_open(&options);
    dfp_profile_init(&trial.names);
    trial.space = dfp_space_open(binaries);
    trial.unwinder = dfp_unwinder_open(binaries);
    trial.libunwind = dfp_libunwind_open(dfp_cfi_open(binaries));
    trial.namer = dfp_namer_open(binaries, &trial.names);
    trial.pid = start(argv + 2);
    int status = follow(&trial);

    printf("{\"snapshots\": %u, \"whole\": %u, \"compared\": %u, \"differing\": %u", trial.snapshots,
           trial.whole, trial.compared, trial.differing);
    if (trial.mode == TIMED)
        printf(", \"rules_ns\": %.1f, \"libunwind_ns\": %.1f", ns_per_frame(&trial, false),
               ns_per_frame(&trial, true));
    printf(", \"frames\": %ju}\n", (uintmax_t)unwind_kept(&trial));
    return status != 0;
}
