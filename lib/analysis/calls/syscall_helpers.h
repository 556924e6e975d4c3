/* From 2.41, glibc makes every system call that can block in one helper, so the deepest user frame no longer
 * tells what a thread waits in. */
#pragma once

#include "profile/profile.h"

/* Whether a stack's leaf only makes the system call for its caller. In a stripped C library such helpers have
 * no names, so there it holds for any unnamed function that the library itself calls. */
bool dfp_is_syscall_helper(const struct dfp_profile *profile, uint32_t stack);
