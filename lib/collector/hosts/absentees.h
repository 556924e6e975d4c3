/* A program that cannot join the capture cannot say so either. This finds such programs from outside, so that
 * the profile tells of the markers that it lacks. */
#pragma once

#include "collector/capture/tasks.h"
#include "collector/hosts/hosts.h"

/* At a sweep. It is all that can be done without perf events, and misses a program that ends between two. */
void dfp_look_for_absentees(struct dfp_hosts *hosts, const struct dfp_tasks *tasks);

/* With perf events: a program has mapped a file; its process has ended. */
void dfp_note_library(struct dfp_live_process *process, const char *path);
void dfp_check_attendance(struct dfp_hosts *hosts, const struct dfp_live_process *process);
