/* A program that the collector runs for an output: the report, or the command of --on-rotate. It runs as the
 * output's user, in a process group of its own, and without dfprof's variables. */
#pragma once

#include "collector/files/plan.h"

struct dfp_subprocess {
    pid_t pid;
    int messages;   /* its standard error, or -1 once that has ended */
    int status;     /* as waitpid gives it */
    char said[400]; /* the end of what it has written there */
};

/* `words` ends with NULL. `out` is its standard output, or -1 for none. Gives 0 or -errno. */
int dfp_subprocess_start(struct dfp_subprocess *child, const struct dfp_output_plan *plan,
                         const char *const *words, int out);
/* Waits that long at most. Once it has given true, the child is gone and holds nothing. */
bool dfp_subprocess_has_ended(struct dfp_subprocess *child, int patience_ms);
/* Kills its whole group. It must still be waited for. */
void dfp_subprocess_kill(const struct dfp_subprocess *child);
/* For one that has failed, in a new string: how it ended, and its last line. */
char *dfp_subprocess_complaint(const struct dfp_subprocess *child);
