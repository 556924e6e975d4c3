/* Python frames are read from inside the process, so the library must be preloaded into it. Native programs
 * are left without, as a preload costs each exec some time and makes the loader complain in a chroot or a
 * 32-bit child. */
#pragma once

#include <stdbool.h>

/* Whether a command, whose words end with NULL, is seen to run CPython: a word names it or a .py file, or is
 * a program that holds or links it, or a script that names it. */
bool dfp_command_runs_python(const char *const *words);
