/* What the hosts of the stack and name tests share. */
#pragma once

#ifdef __clang__
#define OWN_FRAME __attribute__((noinline, disable_tail_calls))
#else
#define OWN_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif
#define INLINED static inline __attribute__((always_inline))

/* About 40 ms. */
#ifndef SPIN_TURNS
#define SPIN_TURNS 30000000L
#endif

/* Computes in the function that holds it, with no call. */
#define SPIN_FOR(turns)                                                                                      \
    for (long left = (turns), value = 3; left; left--)                                                       \
    __asm__ volatile("imul %0, %0; inc %0" : "+r"(value))
#define SPIN() SPIN_FOR(SPIN_TURNS)

/* Keeps a variable on the stack. */
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
