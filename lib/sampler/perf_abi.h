/* <linux/perf_event.h>, with the later additions that dfprof uses, so that it builds on Linux 4.18's headers.
 * access.h finds out which of them the running kernel has. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>

enum {
    DFP_PERF_FORMAT_LOST = 1 << 4,    /* Linux 6.0 */
    DFP_PERF_MISC_BUILD_ID = 1 << 14, /* Linux 5.12 */
};

/* By their places in the bit field that follows read_format. */
enum dfp_perf_flag {
    DFP_PERF_BUILD_ID = 34,       /* Linux 5.12 */
    DFP_PERF_INHERIT_THREAD = 35, /* Linux 5.13 */
    DFP_PERF_REMOVE_ON_EXEC = 36, /* Linux 5.13 */
    DFP_PERF_SIGTRAP = 37,        /* Linux 5.13 */
};

/* Long enough for sig_data, of Linux 5.13. An older kernel takes a longer one whose tail is zero. */
enum { DFP_PERF_SIGNAL_DATA_WORD = 15 };

union dfp_perf_long_attr {
    struct perf_event_attr attr;
    uint64_t words[32];
};

static inline void dfp_perf_set_flag(struct perf_event_attr *attr, enum dfp_perf_flag flag)
{
    uint8_t *flags = (uint8_t *)attr + __builtin_offsetof(struct perf_event_attr, read_format) + 8;

    flags[flag / 8] |= (uint8_t)(1 << flag % 8);
}
