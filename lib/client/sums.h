/* The thread's side of wire/sums.h. Each function is for a thread that holds its state, and says whether it
 * has dealt with the marker. If not, the caller makes an ordinary one. */
#pragma once

#include "client/thread.h"

/* For a child of the current scope, or an operation. It opens a stretch if the thread is pressed. */
bool dfp_sum_begin(struct dfp_thread_state *t, bool is_operation, const char *name, void *site);
bool dfp_sum_end(struct dfp_thread_state *t, df_scope scope);
bool dfp_sum_note(struct dfp_thread_state *t, unsigned record, df_scope scope, const char *key,
                  int64_t amount);
