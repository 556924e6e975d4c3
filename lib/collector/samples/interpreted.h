/* Puts an interpreter's frames in their place among the native ones. Each run of them replaces the native
 * frame of the evaluator that runs it, which is the frame whose part of the stack holds the address that ends
 * the run. */
#pragma once

#include "unwind/unwind.h"

/* One stack, and the means to add to it. */
struct dfp_interleaving {
    struct dfp_binaries *binaries;
    struct dfp_unwinder *unwinder;
    dfp_u32_array *locations;            /* leaf first */
    const dfp_u64_array *stack_pointers; /* of its native frames */
    bool is_whole;                       /* it reaches its root */
};

/* `items` are as wire/python.h describes them, and are not trusted. Says whether any frame was added; if they
 * do not fit the stack, it is left as it was. */
bool dfp_interleave_python(struct dfp_interleaving *stack, const uint8_t *items, size_t bytes);
/* The location of a line of Python, or with no file of something that the interpreter does. */
struct dfp_location dfp_python_location(struct dfp_binaries *binaries, const char *function, const char *file,
                                        uint32_t first_line, uint32_t line);
