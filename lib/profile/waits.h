/* What is derived from blocked waits: the category of each, and for locks, what their holders were doing.
 * A file has only the waits and their labels, which man 5 dfprofile lists. */
#pragma once

#include "profile/profile.h"

#define DFP_LABEL_OBJECT                                                                                     \
    "object" /* of a futex: mutex, rwlock, lock, semaphore, condition, barrier, thread, futex */
#define DFP_LABEL_LOCK "lock"
#define DFP_LABEL_FILE "file"
#define DFP_LABEL_SOCKET "socket"
#define DFP_LABEL_HOLDER_PID "holder_pid"
#define DFP_LABEL_HOLDER_TID "holder_tid"
#define DFP_LABEL_HOLDER_SCOPE "holder_scope_" /* and a depth, from 0: the names on the holder's path */

enum dfp_category {
    DFP_BY_OTHER,
    DFP_BY_LOCK,
    DFP_BY_IO,
    DFP_BY_SLEEP,
    DFP_BY_IDLE, /* waiting for work, on a thread with no scope of its own */
    DFP_CATEGORIES
};

extern const char *const dfp_category_names[DFP_CATEGORIES];
extern const char *const dfp_holder_state_names[DFP_HOLDER_STATES];
/* The order in which to show them. */
extern const enum dfp_category dfp_category_order[DFP_CATEGORIES];

/* Any sample but a blocked wait gives DFP_BY_OTHER. */
static inline enum dfp_category dfp_category_of(const struct dfp_sample *sample)
{
    return (enum dfp_category)(sample->flags / DFP_SAMPLE_CATEGORY & 7);
}

/* Puts `lock_waits` back in order. */
void dfp_sort_lock_waits(struct dfp_profile *profile);

/* Waits are timed by the kernel and scopes by the host, so waits may overshoot. This cuts them to a total. */
void dfp_fit_categories(int64_t ns[DFP_CATEGORIES], int64_t total_ns);
