/* The encoder's rows of processes and threads. A service can start them without end, so at each new piece
 * those that nothing refers to any more are dropped, with their command lines. */
#pragma once

#include "collector/write/jobs.h"

/* From the main thread's ids, which are never used again, to rows. */
struct dfp_row_numbers {
    dfp_u32_array kept; /* the ids of the first rows, rising */
    uint32_t last_old;  /* the ids above this have the rows after those, in turn */
};

struct dfp_task_rows {
    struct dfp_profile *tables;
    struct dfp_row_numbers processes, threads;
    struct dfp_interner commands;
    dfp_u32_array command_texts; /* the tables' text that shows each command, by its id less one */
};

void dfp_task_rows_deinit(struct dfp_task_rows *rows);

/* 0 for id 0. */
uint32_t dfp_row_number(const struct dfp_row_numbers *numbers, uint32_t id);

/* These add a row or replace it. `name` is a text of the tables. */
void dfp_set_process_row(struct dfp_task_rows *rows, const struct dfp_process_job *job, uint32_t name);
uint32_t dfp_set_thread_row(struct dfp_task_rows *rows, const struct dfp_thread_job *job, uint32_t name);

/* Keeps only these threads, their processes and the ancestors of those. All rows get new numbers, so no
 * writer may have used one. */
void dfp_keep_task_rows(struct dfp_task_rows *rows, const struct dfp_kept_threads_job *job);
