/* Which files make a run: the ranks of one job, the pieces of one rotated capture, or a single file. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct dfp_run_files {
    char *name;           /* the folder or file, as it was given */
    dfp_text_array paths; /* owned; by rank, then piece */
    dfp_u32_array ranks;  /* sorted; empty when the run has none */
    char *missing;        /* "rank 2", "ranks 2, 5-7"; NULL when none is missing */
};

typedef DFP_ARRAY(struct dfp_run_files) dfp_run_files_array;

/* Takes all the operands as one run. A folder stands for its .dfprofile files, and is refused when they are
 * not one run; ranks of different jobs are always refused. `ranks` is a list such as "0,2-5", or NULL for
 * all. *run is initialised whatever the result. */
int dfp_run_files_find(const char *const *operands, size_t count, const char *ranks,
                       struct dfp_run_files *run, struct dfp_error *err);
void dfp_run_files_deinit(struct dfp_run_files *run);

/* Appends a run for each job, rotated capture and other file among the operands, in the order given. */
int dfp_run_files_split(const char *const *operands, size_t count, const char *ranks,
                        dfp_run_files_array *runs, struct dfp_error *err);
void dfp_run_files_free_all(dfp_run_files_array *runs);
