/* Sends files, and the finished files of folders, to a store, and tries again as its protocol says. */
#pragma once

#include "push/queue.h"
#include "push/sender.h"

#include <signal.h>

struct dfp_push_options {
    struct dfp_destination to;
    struct dfp_store_options labels;
    bool redact;
    bool follow;           /* watch the folders until *stop, and never give up */
    uint64_t retry_for_ns; /* otherwise, give up when the store has taken nothing for this long */
    const char *state_dir; /* or NULL */
    dfp_say_fn *say;
    const volatile sig_atomic_t *stop; /* once it is set, the request under way is the last */
};

struct dfp_push_totals {
    uint64_t sent, bytes;
    uint64_t sent_before; /* files in the folders that an earlier push had sent */
    uint64_t failed;      /* refused, in whole or part, or unreadable; each has been told of */
    uint64_t waiting, being_written;
};

/* Fails when it cannot start, cannot keep its journal, or gives up. *totals is filled whatever the result. */
int dfp_push_files(const struct dfp_push_options *options, const dfp_text_array *operands,
                   struct dfp_push_totals *totals, struct dfp_error *err);
