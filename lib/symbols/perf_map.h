/* /tmp/perf-PID.map, to which a runtime appends a line "START SIZE name", in hex, for each piece of code. */
#pragma once

#include "base/cursor.h"
#include "symbols/jit_code.h"

/* Adds the whole lines, which were written within `when`, and skips those that make no sense. Gives the bytes
 * that it used: a last line with no end is still being written. */
size_t dfp_perf_map_read(struct dfp_cursor text, struct dfp_interval when, struct dfp_jit_code *code);
