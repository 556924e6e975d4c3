/* --keep-slower-than. An operation's jobs are held until it proves slow, and are then written as they are.
 * Those of a fast one are added into summaries, one for each path and result, which are written at every
 * flush. */
#pragma once

#include "collector/capture/capture.h"
#include "collector/capture/live.h"

struct dfp_summaries;

/* Summaries take their serials from the same count as scopes. */
struct dfp_summaries *dfp_summaries_open(const struct dfp_live_capture *capture, struct dfp_emitter *emitter,
                                         uint64_t *last_serial);
void dfp_summaries_close(struct dfp_summaries *summaries);
/* Takes the job that was emitted last out of the first output, and keeps it with the operation. */
void dfp_hold_job(struct dfp_summaries *summaries, struct dfp_live_scope *operation, struct dfp_job *job);
/* Keeps an operation's detail. */
void dfp_release_held(struct dfp_summaries *summaries, struct dfp_live_scope *operation);
/* For an operation that nothing more can be added to. */
void dfp_judge_held(struct dfp_summaries *summaries, struct dfp_live_scope *operation);
/* Writes the summaries so far, and starts new ones. */
void dfp_summaries_flush(struct dfp_summaries *summaries);
