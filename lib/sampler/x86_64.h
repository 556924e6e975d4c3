/* What the sampler knows of x86_64, apart from the numbers of its system calls (x86_64_syscalls.c). */
#pragma once

#include "unwind/unwind.h"

#include <x86intrin.h>

enum { DFP_PAGE_BYTES = 4096 };

/* The general registers and RIP, by the bits of <asm/perf_regs.h>. */
#define DFP_PERF_REGISTERS UINT64_C(0xff01ff)
/* RSP and RIP alone. Each register adds to what a probe's hit costs. */
#define DFP_PERF_POINTERS UINT64_C(0x180)
/* All that can be used of a 32-bit program's registers. */
#define DFP_LEAF_REGISTERS (1u << DFP_RIP | 1u << DFP_RSP)

/* The register of one of those bits. */
static inline enum dfp_register dfp_perf_register(int bit)
{
    static const uint8_t registers[DFP_REGISTER_COUNT] = {
        DFP_RAX, DFP_RBX, DFP_RCX, DFP_RDX, DFP_RSI, DFP_RDI, DFP_RBP, DFP_RSP, DFP_RIP,
        DFP_R8,  DFP_R9,  DFP_R10, DFP_R11, DFP_R12, DFP_R13, DFP_R14, DFP_R15};
    return registers[bit < 16 ? bit : bit - 7]; /* the flags and segment registers lie between */
}

/* The time stamp counter, read after all earlier instructions have finished. */
static inline uint64_t dfp_read_tsc(void)
{
    unsigned cpu;
    return __rdtscp(&cpu);
}
