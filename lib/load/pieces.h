/* Which pieces of rotated captures a window of time needs. It goes by the head of each file, and reads only
 * the pieces at the window's edges and the last piece of each capture. */
#pragma once

#include "load/run_files.h"
#include "load/window.h"

/* Whether the run is made of pieces that say when they were recorded. */
bool dfp_run_is_rotated(const struct dfp_run_files *run);

/* For such a run: resolves the window, and appends the paths that it needs, which stay the run's. */
int dfp_choose_pieces(const struct dfp_run_files *run, const struct dfp_window_request *request,
                      struct dfp_window *window, dfp_text_array *paths, dfp_warning_array *warnings,
                      struct dfp_error *err);
