/* --operation and --phase: scopes for a program that has no markers. This joins the parts beside it:
 *
 *   sites.c    where in each file a hit means something      arming.c   the triggers of each process
 *   choice.c   which sites get the few debug registers       pairing.c  hits to scopes
 *
 * and itself keeps the gate (probes/gate.h), and the limit on what the hits may cost. */
#pragma once

#include "collector/follow/markers.h"

struct dfp_probes;

/* Sets *probes to NULL when the settings ask for none. */
int dfp_probes_open(struct dfp_markers *markers, struct dfp_probes **probes, struct dfp_error *err);
/* Once perf events are open. A launched program's gate is named after `token`. */
int dfp_probes_start(struct dfp_probes *probes, uint64_t token, int epoll, struct dfp_error *err);
void dfp_probes_close(struct dfp_probes *probes);

/* A hit or a gap in the rings of hits. `thread` is NULL for one that is not known. */
void dfp_probes_take(struct dfp_probes *probes, struct dfp_live_thread *thread,
                     const struct dfp_event *event);
/* A sample that was taken while the kernel handled a uprobe points one byte past the probed instruction,
 * which after a return may be in the next function. Gives its registers as they were at the probe, in
 * *corrected if they differ. */
const struct dfp_snapshot *dfp_probes_undo_trap(const struct dfp_probes *probes,
                                                const struct dfp_live_process *process,
                                                const struct dfp_event *sample,
                                                struct dfp_snapshot *corrected);
/* Before a sample of a thread that has had a hit is attributed. */
void dfp_probes_see_sample(struct dfp_probes *probes, struct dfp_live_thread *thread,
                           const struct dfp_event *sample);

/* A process has new code; NULL when any may have. */
void dfp_probes_note_code(struct dfp_probes *probes, struct dfp_live_process *process);
void dfp_probes_note_fork(struct dfp_probes *probes, const struct dfp_live_process *parent,
                          struct dfp_live_process *child);
void dfp_probes_forget_thread(struct dfp_live_thread *thread);
void dfp_probes_forget_program(struct dfp_probes *probes, struct dfp_live_process *process);

/* Around each round of the loop: the first notes who waits at the gate, whose mappings the round then brings
 * in, and the second sets their triggers and lets them go on. */
void dfp_probes_before_round(struct dfp_probes *probes);
void dfp_probes_after_round(struct dfp_probes *probes);
/* When the loop is to come round again. */
uint64_t dfp_probes_due_ns(const struct dfp_probes *probes);

/* Before a flush: brings the capture's figures up to date. Before the capture's last, it also says what was
 * never found or never hit, and leaves every process as it was. */
void dfp_probes_flush(struct dfp_probes *probes, bool is_last);
void dfp_probes_describe(const struct dfp_probes *probes, dfp_outputs outputs);
