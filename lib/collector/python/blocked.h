/* Reads the Python frames of a blocked thread from outside. They cannot change while it stays blocked, and
 * the caller keeps a look only if it did. */
#pragma once

#include "collector/python/interpreters.h"

struct dfp_remote_python;

struct dfp_remote_python *dfp_remote_python_open(void);
void dfp_remote_python_close(struct dfp_remote_python *remote);

/* Gives the size of the frames, which last until the next call; or 0. *thread_state is the thread's
 * PyThreadState as it was last found, or 0, and is brought up to date. */
size_t dfp_read_blocked_frames(struct dfp_remote_python *remote, const struct dfp_interpreter *interpreter,
                               pid_t tid, const struct dfp_snapshot *snapshot, uint64_t *thread_state,
                               const uint8_t **frames);
