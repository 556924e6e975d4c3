/* All that the client knows of x86_64. */
#pragma once

#include "wire/heap.h"

#include <stddef.h>
#include <ucontext.h>
#include <x86intrin.h>

enum { DFP_PAGE_BYTES = 4096 };

static inline uint64_t dfp_tsc(void)
{
    return __rdtsc();
}

/* Waits for earlier loads. */
static inline uint64_t dfp_ordered_tsc(void)
{
    unsigned cpu;
    return __rdtscp(&cpu);
}

static inline uintptr_t dfp_stack_pointer(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

/* In DWARF's order. */
static inline void dfp_copy_registers(uint64_t to[DFP_SAMPLE_REGISTERS], const ucontext_t *context)
{
    static const uint8_t order[DFP_SAMPLE_REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                        REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                        REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

    for (size_t i = 0; i < DFP_SAMPLE_REGISTERS; i++)
        to[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
}

/* Those that a caller's frame can be found by, as they are at this very place. */
static inline __attribute__((always_inline)) void dfp_keep_registers(uint64_t to[DFP_KEPT_REGISTERS])
{
    __asm__ volatile("mov %%rbx, (%0); mov %%rbp, 8(%0); mov %%rsp, 16(%0); mov %%r12, 24(%0);"
                     "mov %%r13, 32(%0); mov %%r14, 40(%0); mov %%r15, 48(%0);"
                     "1: lea 1b(%%rip), %%rax; mov %%rax, 56(%0)"
                     :
                     : "c"(to)
                     : "rax", "memory");
}

/* If the line at `from` differs from `known`, it is copied there and to `out`, which may overlap it. */
static inline bool dfp_update_line(uint64_t *known, uintptr_t from, uint64_t *out)
{
    __m128i now[4], differences = _mm_setzero_si128();

#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        now[i] = _mm_loadu_si128((const __m128i *)from + i);
        differences |= now[i] ^ _mm_load_si128((const __m128i *)known + i);
    }
    if (_mm_movemask_epi8(_mm_cmpeq_epi8(differences, _mm_setzero_si128())) == 0xffff)
        return false;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        _mm_store_si128((__m128i *)known + i, now[i]);
        _mm_storeu_si128((__m128i *)out + i, now[i]);
    }
    return true;
}

/* A memcpy that a host's sanitizer does not see, since a stack has red zones. */
static inline void dfp_copy_unchecked(void *to, uintptr_t from, size_t len)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(len) : : "memory");
}

enum dfp_valgrind_request { DFP_VALGRIND_IS_RUNNING = 0x1001, DFP_VALGRIND_MUTE_ERRORS = 0x1801 };

/* Valgrind takes these instructions, which otherwise do nothing, for a request. Without it the result is 0.
 */
static inline uint64_t dfp_valgrind(enum dfp_valgrind_request request, int64_t argument)
{
    const uint64_t words[6] = {request, (uint64_t)argument};
    uint64_t result = 0;

    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                     : "+d"(result)
                     : "a"(words)
                     : "cc", "memory");
    return result;
}
