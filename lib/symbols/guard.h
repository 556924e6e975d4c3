/* Binaries are read through mmap, and touching a page of a file that has since been cut short raises SIGBUS.
 * Between these calls such a page reads as zeros. They nest, and each thread has its own. */
#pragma once

#include <stdbool.h>

void dfp_guard_begin(void);
/* False when a page was missing since the outermost begin: what was read must not be used. */
bool dfp_guard_end(void);
