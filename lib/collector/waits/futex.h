/* What a thread in futex(2) is waiting for, and who owns it.
 *
 * A futex word alone says nothing: the bytes after it are a mutex's only if glibc's mutex code is what waits
 * on it. So the code decides what the object is, and the object's fields must then agree. */
#pragma once

#include "collector/samples/stacks.h"

enum dfp_futex_object {
    DFP_FUTEX_NONE,
    DFP_FUTEX_MUTEX, /* these three record their owner */
    DFP_FUTEX_PI,
    DFP_FUTEX_RWLOCK,
    DFP_FUTEX_LOCK, /* one that does not, such as malloc's, Rust's or the GIL */
    DFP_FUTEX_SEMAPHORE,
    DFP_FUTEX_CONDITION,
    DFP_FUTEX_BARRIER,
    DFP_FUTEX_THREAD,
    DFP_FUTEX_UNKNOWN,
    DFP_FUTEX_OBJECTS
};

/* The values of the label "object". */
extern const char *const dfp_futex_object_names[DFP_FUTEX_OBJECTS];

struct dfp_futex {
    enum dfp_futex_object object;
    uint64_t address; /* of the object, which for a rwlock is not that of the word */
    bool is_private;
};

static inline bool dfp_records_owner(enum dfp_futex_object object)
{
    return object >= DFP_FUTEX_MUTEX && object <= DFP_FUTEX_RWLOCK;
}

/* Where each binary that has made a futex call has glibc's waiting functions. A zeroed table is empty. */
struct dfp_futex_code {
    DFP_ARRAY(struct dfp_futex_library) libraries; /* by binary id */
};

void dfp_futex_code_free(struct dfp_futex_code *code);

/* `locations` are the user frames of the thread, leaf first, and `registers` those of its call. */
struct dfp_futex dfp_futex_of(struct dfp_futex_code *code, const struct dfp_unwinder *unwinder,
                              const uint32_t *locations, uint32_t depth, const uint64_t *registers);

struct dfp_futex_owner {
    pid_t tid;  /* in the owner's pid namespace; 0 when there is none, or none can be read */
    bool wakes; /* the lock is marked as contended, so its release will wake a waiter */
};

/* Reads it from the memory of the thread `reader`. */
struct dfp_futex_owner dfp_futex_owner_of(pid_t reader, struct dfp_futex futex);
