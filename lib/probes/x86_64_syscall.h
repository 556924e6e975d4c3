/* A system call that needs no C library and leaves errno alone. It gives -errno on failure. */
#pragma once

static inline long dfp_syscall(long number, long first, long second, long third)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}
