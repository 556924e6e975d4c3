/* One refresh of the live view as lines of text, which go to a screen or are printed as they are. */
#pragma once

#include "analysis/scopes/live.h"
#include "render/text/screen.h"

/* Lays it out in at most `size`. A height of 0 is no limit, and marks no selection. */
void dfp_lay_out_live(struct dfp_lines *lines, const struct dfp_header *header, const struct dfp_live *live,
                      struct dfp_screen_size size);
