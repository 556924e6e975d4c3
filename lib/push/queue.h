/* The files that wait for a store. The folder itself is the queue: nothing is copied, and nothing is removed.
 */
#pragma once

#include "push/journal.h"

/* Tells the user something, on one line. */
typedef void dfp_say_fn(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct dfp_queue {
    const char *folder; /* NULL for one file that was named, which is always sent */
    struct dfp_journal journal;
    uint32_t being_written; /* files that the latest scan passed over for that reason */
};

/* `store` tells destinations apart, each of which has a journal of its own. That is in the folder, unless
 * `state_dir` is given. *queue must be closed whatever the result. */
int dfp_queue_open(struct dfp_queue *queue, const char *operand, const char *store, const char *state_dir,
                   struct dfp_error *err);
void dfp_queue_close(struct dfp_queue *queue);

/* Adds the folder's new files that are finished, and tells of those that were removed before they were sent.
 */
int dfp_queue_scan(struct dfp_queue *queue, dfp_say_fn *say, struct dfp_error *err);
