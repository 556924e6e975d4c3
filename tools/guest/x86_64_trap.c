/* libdfprof-trap.so, which `dfprof record` preloads to read text without privilege; see text_trap.h.
 *
 * The host must not lose its life to our SIGTRAP, so this stands in for the C library's functions that set
 * handlers and masks. Our handler stays installed, and passes on every SIGTRAP that is not a breakpoint's. */
#include "probes/gate.h"
#include "probes/text_trap.h"

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define EXPORT __attribute__((visibility("default")))

enum { CODE_TRAP_PERF = 6, PERF_DATA_OFFSET = 24, PERF_TYPE_OFFSET = 32, STACK_REACH = 32768 };

typedef int action_setter(int, const struct sigaction *, struct sigaction *);
typedef int mask_setter(int, const sigset_t *, sigset_t *);
typedef sighandler_t handler_setter(int, sighandler_t);

static action_setter *next_sigaction;
static mask_setter *next_sigprocmask, *next_pthread_sigmask;
static handler_setter *next_signal, *next_sysv_signal;
static struct sigaction hosts_action;

/* Every signal must be blocked, as the stack pointer is the text's for one instruction. */
__attribute__((visibility("hidden"))) void carry_text(uint64_t request, uint64_t stack_pointer,
                                                      uint64_t text);
__asm__(".text\n"
        "carry_text: .cfi_startproc\n"
        "    mov %rsp, %rax\n"
        "    .cfi_def_cfa_register %rax\n"
        "    mov %rdx, %rsp\n"
        ".globl " DFP_COURIER_SYMBOL "\n"
        ".type " DFP_COURIER_SYMBOL ", @function\n" DFP_COURIER_SYMBOL ":\n"
        "    mov %rax, %rsp\n"
        "    ret\n"
        "    .cfi_endproc\n");

static void serve_request(uint32_t request, const greg_t *registers)
{
    static const uint8_t by_dwarf_number[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                              REG_R12, REG_R13, REG_R14, REG_R15};
    uint64_t word = (uint64_t)registers[by_dwarf_number[request & DFP_TRAP_REGISTER_MASK]];
    uint64_t stack_pointer = (uint64_t)registers[REG_RSP];

    if (request & DFP_TRAP_ON_STACK) {
        word += (uint64_t)(int16_t)(request >> DFP_TRAP_OFFSET_SHIFT);
        if (word - stack_pointer > STACK_REACH)
            return;
        memcpy(&word, (const void *)word, sizeof word);
    }
    carry_text(request, stack_pointer, word);
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    struct sigaction action = hosts_action;

    if (action.sa_handler == SIG_IGN && info->si_code <= 0)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        next_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(number);
        return;
    }
    if (action.sa_flags & (int)SA_RESETHAND)
        hosts_action = (struct sigaction){.sa_handler = SIG_DFL};
    sigorset(&action.sa_mask, &action.sa_mask, &((ucontext_t *)context)->uc_sigmask);
    next_pthread_sigmask(SIG_SETMASK, &action.sa_mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t requests;
    uint32_t type;

    memcpy(&type, (const char *)info + PERF_TYPE_OFFSET, sizeof type);
    if (info->si_code != CODE_TRAP_PERF || type != PERF_TYPE_BREAKPOINT) {
        pass_on(number, info, context);
        return;
    }
    /* A signal that was blocked comes late, when the text may be another call's. */
    if ((greg_t)info->si_addr != registers[REG_RIP])
        return;
    memcpy(&requests, (const char *)info + PERF_DATA_OFFSET, sizeof requests);
    for (; requests & DFP_TRAP_VALID; requests >>= 32)
        serve_request((uint32_t)requests, registers);
}

/* Another library's constructor may call us before ours has run. */
static void install(void)
{
    struct sigaction ours = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_RESTART};

    if (next_sigaction)
        return;
    next_sigprocmask = (mask_setter *)dlsym(RTLD_NEXT, "sigprocmask");
    next_pthread_sigmask = (mask_setter *)dlsym(RTLD_NEXT, "pthread_sigmask");
    next_signal = (handler_setter *)dlsym(RTLD_NEXT, "signal");
    next_sysv_signal = (handler_setter *)dlsym(RTLD_NEXT, "sysv_signal");
    next_sigaction = (action_setter *)dlsym(RTLD_NEXT, "sigaction");
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    next_sigaction(SIGTRAP, &ours, &hosts_action);
}

/* The collector asks for SIGTRAP only in a process that it has seen at the gate with a handler. */
__attribute__((constructor)) static void start(void)
{
    const char *gate = getenv(DFP_GATE_VARIABLE);

    install();
    if (gate && dfp_may_wait_at_gate(dfp_number_at(getenv(DFP_GATE_FILTERS_VARIABLE))))
        dfp_wait_at_gate(gate);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    install();
    if (number != SIGTRAP)
        return next_sigaction(number, action, old);

    struct sigaction before = hosts_action;
    if (action)
        hosts_action = *action;
    if (old)
        *old = before;
    return 0;
}

static sighandler_t set_hosts_handler(sighandler_t handler, unsigned flags)
{
    sighandler_t before = hosts_action.sa_handler;

    hosts_action = (struct sigaction){.sa_handler = handler, .sa_flags = (int)flags};
    return before;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    install();
    return number == SIGTRAP ? set_hosts_handler(handler, SA_RESTART) : next_signal(number, handler);
}

/* This is what `signal` means in a program that is built as strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    install();
    return number == SIGTRAP ? set_hosts_handler(handler, SA_RESETHAND) : next_sysv_signal(number, handler);
}

/* While SIGTRAP is blocked there is no text, and sigwait could take the signal for the host's own. */
static int set_mask(mask_setter *const *setter, int how, const sigset_t *set, sigset_t *old)
{
    sigset_t without_trap;

    install();
    if (!set || how == SIG_UNBLOCK)
        return (*setter)(how, set, old);
    without_trap = *set;
    sigdelset(&without_trap, SIGTRAP);
    return (*setter)(how, &without_trap, old);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return set_mask(&next_sigprocmask, how, set, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return set_mask(&next_pthread_sigmask, how, set, old);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
