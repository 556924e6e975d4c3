/* Computes in `hot`, below a stack of the shape that the first argument names. */
#include "spin.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum { SMALL_STACK_BYTES = 64 << 10, FIBER_SWITCHES = 3000 };

OWN_FRAME void hot(void)
{
    SPIN();
}

static OWN_FRAME void recurse(long depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        hot();
}

static OWN_FRAME void big_frame(long bytes)
{
    char locals[bytes > 0 ? bytes : 1];

    USE(memset(locals, 0, sizeof locals)); /* the kernel's copy ends at a page that was never touched */
    hot();
}

static OWN_FRAME void shallow_then_big(long bytes)
{
    SPIN();
    big_frame(bytes);
}

/* gcc describes such a frame with DWARF expressions. */
static OWN_FRAME void realigned(long bytes)
{
    _Alignas(128) char fixed[128];
    char varying[bytes > 0 ? bytes : 1];

    USE(fixed);
    USE(varying);
    hot();
}

static OWN_FRAME void nap(long bytes)
{
    char locals[bytes];

    USE(locals);
    usleep(300000);
}

static OWN_FRAME void sleeper(long bytes)
{
    nap(bytes);
}

static OWN_FRAME void handler(int signal)
{
    (void)signal;
    hot();
}

static OWN_FRAME void signalled(long own_stack)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = own_stack ? SA_ONSTACK : 0};

    sigaltstack(&(stack_t){.ss_sp = malloc(SMALL_STACK_BYTES), .ss_size = SMALL_STACK_BYTES}, NULL);
    sigaction(SIGUSR2, &action, NULL);
    raise(SIGUSR2);
}

static OWN_FRAME void *worker(void *unused)
{
    hot();
    return unused;
}

static OWN_FRAME void threaded(long unused)
{
    pthread_t thread;

    (void)unused;
    if (!pthread_create(&thread, NULL, worker, NULL))
        pthread_join(thread, NULL);
}

static ucontext_t scheduler, fiber[2];

static OWN_FRAME void take_turns(int self)
{
    for (int turn = 0; turn < FIBER_SWITCHES; turn++) {
        SPIN_FOR(SPIN_TURNS / FIBER_SWITCHES);
        swapcontext(&fiber[self], &fiber[!self]);
    }
}

static OWN_FRAME void ping(void)
{
    take_turns(0);
}

static OWN_FRAME void pong(void)
{
    take_turns(1);
}

static OWN_FRAME void fibers(long unused)
{
    (void)unused;
    for (int i = 0; i < 2; i++) {
        getcontext(&fiber[i]);
        fiber[i].uc_stack = (stack_t){.ss_sp = malloc(SMALL_STACK_BYTES), .ss_size = SMALL_STACK_BYTES};
        fiber[i].uc_link = &scheduler;
        makecontext(&fiber[i], i ? pong : ping, 0);
    }
    swapcontext(&scheduler, &fiber[0]);
}

#define ASSEMBLY(name, body)                                                                                 \
    void name(long);                                                                                         \
    __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function;" #name ":" body               \
            "; ret; .size " #name ", . - " #name "; .popsection")
#define LOOP "mov $30000000, %ecx; 1: imul %rax, %rax; inc %rax; dec %ecx; jnz 1b;"

/* None of these has CFI but the last, whose CFA takes an operation (DW_OP_dup) that only libunwind knows. */
ASSEMBLY(wrecks_rbp, "push %rbp; mov %rsp, %rbp; add $0x55550, %rbp;" LOOP "pop %rbp");
ASSEMBLY(leaves_rbp, "push %rdi;" LOOP "pop %rdi");
ASSEMBLY(calls_on, "push %rdi; call hot; pop %rdi");
ASSEMBLY(keeps_frame, "push %rbp; mov %rsp, %rbp; call hot; leave");
ASSEMBLY(odd_cfi, ".cfi_startproc; push %rdi; .cfi_escape 0x0f, 4, 0x77, 16, 0x12, 0x13;"
                  "call hot; pop %rdi; .cfi_def_cfa %rsp, 8; .cfi_endproc");

static OWN_FRAME void via_assembly(long unused)
{
    calls_on(unused);
}

OWN_FRAME int main(int argc, char **argv)
{
#define SHAPE(name)                                                                                          \
    {                                                                                                        \
#name, name                                                                                          \
    }
    static const struct {
        const char *name;
        void (*run)(long);
    } shapes[] = {SHAPE(recurse),     SHAPE(big_frame),   SHAPE(shallow_then_big), SHAPE(realigned),
                  SHAPE(signalled),   SHAPE(threaded),    SHAPE(fibers),           SHAPE(wrecks_rbp),
                  SHAPE(leaves_rbp),  SHAPE(keeps_frame), SHAPE(odd_cfi),          SHAPE(sleeper),
                  SHAPE(via_assembly)};

    for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++)
        if (!strcmp(argv[1], shapes[i].name)) {
            shapes[i].run(argc > 2 ? atol(argv[2]) : 0);
            return 0;
        }
    return 2;
}
