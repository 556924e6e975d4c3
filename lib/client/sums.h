/* The thread's side of wire/sums.h. The first three are for a thread that holds its state. Each says whether
 * it has dealt with the marker. If not, the caller makes an ordinary one. */
#pragma once

#include "client/thread.h"

/* For a child of the current scope, or an operation. It opens a stretch if the thread is pressed. */
bool dfp_sum_begin(struct dfp_thread_state *t, bool is_operation, const char *name, void *site);
bool dfp_sum_end(struct dfp_thread_state *t, df_scope scope);
bool dfp_sum_note(struct dfp_thread_state *t, unsigned record, df_scope scope, const char *key,
                  int64_t amount);

/* For a thread that takes a sample of itself, too quickly to make a long interval between its markers. */
static inline void dfp_sums_tell_interval(void)
{
    if (dfp_self)
        dfp_self->sums.sampled = true;
}

/* Shorter ways for a thread that does not hold its state, and most likely has a stretch open. They give 0 or
 * false unless the marker is of the usual kind. */
df_scope dfp_sum_usual_begin(const char *name, void *site, bool is_operation);
bool dfp_sum_usual_end(df_scope scope);
