/* The frames of a CPython that runs in this process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the program has an interpreter whose layout is known. */
bool dfp_has_python(void);
/* Writes the calling thread's frames as wire/python.h describes, and gives their size. Safe in a signal
 * handler. */
size_t dfp_copy_python_frames(uint8_t *out, size_t room);
