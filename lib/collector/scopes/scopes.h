/* The table of live scopes: their times, the files that they are in, and their rows.
 *
 * A scope's row is written when it ends. One that is open at a flush gets a provisional row, since the rows
 * of its samples and children must be able to name it. */
#pragma once

#include "collector/scopes/summaries.h"

struct dfp_scopes {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;

    DFP_ARRAY(struct dfp_live_scope *) all, unused; /* that were ever allocated; with no references */
    uint64_t last_serial;
    struct dfp_summaries *summaries; /* with --keep-slower-than */
};

void dfp_scopes_deinit(struct dfp_scopes *scopes);

/* Begins a scope at the thread's clock. The caller names it. */
struct dfp_live_scope *dfp_scope_begin(struct dfp_scopes *scopes, struct dfp_live_thread *thread,
                                       struct dfp_live_scope *parent, uint64_t handle);
/* Writes its last row. It must be on no thread by now. */
void dfp_scope_end(struct dfp_scopes *scopes, struct dfp_live_scope *scope, uint64_t time_ns);
/* Moves the start of a scope that has just begun. */
void dfp_scope_start_at(struct dfp_live_scope *scope, uint64_t start_ns);
/* Makes a summary of finished calls, with the times, name, result, site and flags of `row`, and writes it.
 * The caller holds one reference. */
struct dfp_live_scope *dfp_scope_summary(struct dfp_scopes *scopes, struct dfp_live_thread *thread,
                                         struct dfp_live_scope *parent, const struct dfp_scope *row);
/* Gives up one reference. NULL is allowed. */
void dfp_scope_release(struct dfp_scopes *scopes, struct dfp_live_scope *scope);
/* Puts a scope, with its ancestors, in more files. */
void dfp_scope_include(struct dfp_scopes *scopes, struct dfp_live_scope *scope, dfp_outputs outputs);

/* Call it on each job that belongs to a scope, once the job is filled. */
static inline void dfp_file_under(struct dfp_scopes *scopes, struct dfp_live_scope *scope,
                                  struct dfp_job *job)
{
    if (scope->operation->holding)
        dfp_hold_job(scopes->summaries, scope->operation, job);
}

/* Flags every open scope as one that may have lost a marker. */
void dfp_scopes_doubt(struct dfp_scopes *scopes);
/* Writes the rows that these files lack, of scopes that are still kept. */
void dfp_scopes_flush(struct dfp_scopes *scopes, dfp_outputs outputs, enum dfp_flush kind);
/* For files that go on in a new piece, and for files that have ended. */
void dfp_scopes_start_piece(struct dfp_scopes *scopes, dfp_outputs outputs);
void dfp_scopes_forget(struct dfp_scopes *scopes, dfp_outputs outputs);
/* Adds the ids of the threads, living or not, that rows of the kept scopes may yet name. */
void dfp_scopes_list_threads(const struct dfp_scopes *scopes, dfp_u32_array *ids);
