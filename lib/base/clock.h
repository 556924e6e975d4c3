#pragma once

#include <stdint.h>
#include <time.h>

#define DFP_US UINT64_C(1000)
#define DFP_MS UINT64_C(1000000)
#define DFP_SECOND UINT64_C(1000000000)

/* 0 when the clock cannot be read. */
static inline uint64_t dfp_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * DFP_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t dfp_now_ns(void)
{
    return dfp_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec dfp_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / DFP_SECOND), .tv_nsec = (long)(ns % DFP_SECOND)};
}
