/* The capture behind a live view: `dfprof record` in a child process, rotating into a temporary folder. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

enum { LIVE_KEPT_S = 60 }; /* what can be saved, and the longest window */

struct live_recorder {
    char *folder;
    pid_t pid; /* 0 once it has been reaped */
    int log;   /* holds what would have been written on the screen; or -1 */
    int exit_status;
};

/* `arguments` are record's. With `on_screen`, the output that was meant for the terminal is held back until
 * live_recorder_close; otherwise the command's standard output goes to standard error. */
int live_recorder_start(struct live_recorder *recorder, const dfp_text_array *arguments, bool waits,
                        bool on_screen, struct dfp_error *err);
bool live_recorder_has_ended(struct live_recorder *recorder);
/* Ends the capture, and the command if there is one, and waits for that. The files stay. */
void live_recorder_stop(struct live_recorder *recorder);
/* Prints what was held back, and removes the folder. */
void live_recorder_close(struct live_recorder *recorder);
