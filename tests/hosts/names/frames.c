/* Makes a system call from each kind of frame that is based on RBP, between two SIGUSR1s. The stack is
 * littered with old return addresses first. */
#include "spin.h"

#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile size_t some_bytes = 3000;

static OWN_FRAME void small(void)
{
    getppid();
}

static OWN_FRAME void tail_callee(void)
{
    char locals[200];

    USE(locals);
    getppid();
}

static __attribute__((noinline)) void tail_caller(void)
{
    tail_callee();
}

#define WITH_LOCALS(name, declaration)                                                                       \
    static OWN_FRAME void name(void)                                                                         \
    {                                                                                                        \
        declaration;                                                                                         \
        USE(locals);                                                                                         \
        getppid();                                                                                           \
    }
WITH_LOCALS(two_pages, char locals[9000])
WITH_LOCALS(many_pages, char locals[70000])
WITH_LOCALS(aligned, _Alignas(256) char locals[256])
WITH_LOCALS(with_array, char locals[some_bytes])
WITH_LOCALS(with_alloca, char *locals = alloca(some_bytes))

static OWN_FRAME void stack_arguments(void)
{
    syscall(110 /* getppid */, 1, 2, 3, 4, 5, 6, 7, 8, 9);
}

static OWN_FRAME void litter(int depth)
{
    char text[32];

    if (depth)
        litter(depth - 1);
    else
        snprintf(text, sizeof text, "%zu", some_bytes);
}

/* Called through a pointer over the remains of another call, its caller may be unknowable. */
static OWN_FRAME void ambiguous(void)
{
    char locals[some_bytes];

    USE(locals);
    getuid();
}

int main(void)
{
    void (*volatile pointers[])(void) = {small, two_pages, many_pages, stack_arguments, ambiguous};

    signal(SIGUSR1, SIG_IGN);
    raise(SIGUSR1);
    litter(20);
    small();
    tail_caller();
    aligned();
    litter(20);
    with_array();
    litter(20);
    with_alloca();
    for (size_t i = 0; i < sizeof pointers / sizeof *pointers; i++) {
        litter(20);
        pointers[i]();
    }

    litter(20);
    char *locals = alloca(some_bytes);
    USE(locals);
    getppid();
    raise(SIGUSR1);
    return 0;
}
