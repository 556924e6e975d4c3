/* Names for kernel addresses. The kernel is slow to list them, so only as many are read as are needed. */
#pragma once

#include <stdint.h>

struct dfp_kallsyms;

struct dfp_kallsyms *dfp_kallsyms_open(const char *path);
/* Keeps the names of the kernel proper in a cache (cache.h), which holds until the machine is restarted. Call
 * it before the first search, on a thread that may block. `folder` may be NULL. */
void dfp_kallsyms_use_cache(struct dfp_kallsyms *kallsyms, const char *folder);
void dfp_kallsyms_close(struct dfp_kallsyms *kallsyms);
/* NULL when the address has no name, or addresses are hidden. The name lasts until the next call. */
const char *dfp_kallsyms_find(struct dfp_kallsyms *kallsyms, uint64_t address);
