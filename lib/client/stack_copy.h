/* Copies the calling thread's stack, which may end at any page. Safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `page` is its first address. It makes no system call but futex(2), and changes errno. */
bool dfp_page_is_readable(uintptr_t page);
/* Gives how many bytes it copied, from `stack_pointer` up. */
size_t dfp_copy_stack(void *to, uintptr_t stack_pointer, size_t most_bytes);
/* How many such bytes may be read in place, with no system call as a rule; 0 when they must be copied. */
size_t dfp_own_stack_bytes(uintptr_t stack_pointer, size_t most_bytes);
