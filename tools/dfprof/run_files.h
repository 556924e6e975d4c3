/* Which files make a run: the ranks of one job, the pieces of one rotated capture, or a single file. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct cli_run {
    char *name;           /* the folder or file, as it was given */
    dfp_text_array paths; /* owned; by rank, then piece */
    dfp_u32_array ranks;  /* sorted; empty when the run has none */
    char *missing;        /* "rank 2", "ranks 2, 5-7"; NULL when none is missing */
};

typedef DFP_ARRAY(struct cli_run) cli_run_array;

/* Takes all the operands as one run. A folder stands for its .dfprofile files, and is refused when they are
 * not one run; ranks of different jobs are always refused. `ranks` is a list such as "0,2-5", or NULL for
 * all. *run is initialised whatever the result. */
int cli_run_find(const char *const *operands, size_t count, const char *ranks, struct cli_run *run,
                 struct dfp_error *err);
void cli_run_deinit(struct cli_run *run);

/* Appends a run for each job, rotated capture and other file among the operands, in the order given. */
int cli_runs_find(const char *const *operands, size_t count, const char *ranks, cli_run_array *runs,
                  struct dfp_error *err);
void cli_runs_free(cli_run_array *runs);
