/* Names for interpreted code, which the interpreter itself gave when the sample was taken. A line's address
 * is that of a copy which never moves or changes, so the thread that names it needs no lock. */
#pragma once

#include "base/intern.h"

struct dfp_interpreted_line {
    const char *function, *file;
    uint32_t first_line, line; /* where the function starts, and what it is running; 0 when unknown */
};

uint64_t dfp_interpreted_address(struct dfp_interner *copies, const struct dfp_interpreted_line *line);
/* The strings last as long as the copies. */
struct dfp_interpreted_line dfp_interpreted_line_at(uint64_t address);
