/* Copies the calling thread's stack, which may end at any page. Safe in a signal handler. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Gives how many bytes it copied, from `stack_pointer` up. */
size_t dfp_copy_stack(void *to, uintptr_t stack_pointer, size_t most_bytes);
