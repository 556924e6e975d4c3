/* Which files make a run: the ranks of one job, the pieces of one rotated capture, or a single file. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>

/* What the first chunk of a file says about its place in a run. */
struct dfp_file_head {
    bool readable;
    int64_t rank;                      /* or -1 */
    uint64_t piece;                    /* 0 when it does not say */
    uint32_t capture;                  /* equal for the pieces of one rotated capture; else 0 */
    int64_t origin_ns, from_ns, to_ns; /* steady times of its time 0 and of that chunk, or DFP_UNMEASURED */
    char *clock_steps;                 /* owned; or NULL */
};

/* Which of the files count, and what makes a run. */
struct dfp_run_choice {
    const char *ranks;   /* a list such as "0,2-5", or NULL for all */
    bool joins_restarts; /* the rotated captures in a folder are one run, as when a service has been restarted
                          */
};

struct dfp_run_files {
    char *name;                            /* the folder or file, as it was given */
    dfp_text_array paths;                  /* owned; by rank, then piece */
    DFP_ARRAY(struct dfp_file_head) heads; /* by path */
    dfp_u32_array ranks;                   /* sorted; empty when the run has none */
    char *missing;                         /* "rank 2", "ranks 2, 5-7"; NULL when none is missing */
};

typedef DFP_ARRAY(struct dfp_run_files) dfp_run_files_array;

/* Takes all the operands as one run. A folder stands for its .dfprofile files, and is refused when they are
 * not one run; ranks of different jobs are always refused. *run is initialised whatever the result. */
int dfp_run_files_find(const char *const *operands, size_t count, struct dfp_run_choice choice,
                       struct dfp_run_files *run, struct dfp_error *err);
void dfp_run_files_deinit(struct dfp_run_files *run);

/* Appends a run for each job, rotated capture and other file among the operands, in the order given. */
int dfp_run_files_split(const char *const *operands, size_t count, struct dfp_run_choice choice,
                        dfp_run_files_array *runs, struct dfp_error *err);
void dfp_run_files_free_all(dfp_run_files_array *runs);
