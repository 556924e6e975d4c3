#pragma once

#include <pthread.h>

/* A condition variable whose deadlines are in CLOCK_MONOTONIC, which no one can set. */
static inline void dfp_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;

    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}
