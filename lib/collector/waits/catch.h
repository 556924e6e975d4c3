/* Sees a blocked thread through /proc.
 *
 * /proc/PID/task/TID/syscall gives a blocked thread's call, arguments, RSP and RIP, and its stack can be read
 * while it stays blocked. Neither stops the thread or sends it anything. */
#pragma once

#include "collector/waits/waiter.h"

/* As dfp_proc_read, for a file that is read often. */
int dfp_read_thread_file(struct dfp_waits *w, struct dfp_waiter *waiter, enum dfp_thread_file file,
                         char *text, size_t room);
/* Whether the thread is blocked. If so, replaces waiter->caught, which may have no locations. */
bool dfp_catch(struct dfp_waits *w, struct dfp_waiter *waiter);
