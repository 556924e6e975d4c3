/* Something for other profilers to profile: main calls grind, and mix is inlined into that. */
#include <stdlib.h>

static volatile unsigned long state;

static inline __attribute__((always_inline)) void mix(void)
{
    __asm__ volatile(".globl in_mix\nin_mix: nop");
    state = state * 6364136223846793005UL + 1;
}

__attribute__((noinline)) static void grind(long rounds)
{
#pragma GCC unroll 1
    do
        mix();
    while (--rounds > 0);
}

int main(int argc, char **argv)
{
    grind(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
    return 0;
}
