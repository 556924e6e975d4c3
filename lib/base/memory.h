/* Allocation for dfprof's own programs, which print one line and exit with status 2 when memory runs out.
 * Code that runs inside a host (lib/client, lib/wire) never uses it. */
#pragma once

#include <stddef.h>

#define DFP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define DFP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define DFP_MAX(a, b) ((a) > (b) ? (a) : (b))

_Noreturn void dfp_out_of_memory(void);
/* If set, that calls it first. It must not allocate. */
extern void (*dfp_before_out_of_memory)(void);
/* From now on smaller blocks get huge pages too, which spares most page faults. For one thread only. */
void dfp_expect_large_tables(void);
/* Zeroed. */
void *dfp_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *dfp_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* printf into a new string. */
char *dfp_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
