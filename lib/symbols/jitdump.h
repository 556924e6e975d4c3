/* jit-PID.dump, the binary format that Linux's tools/perf/Documentation/jitdump-specification.txt defines.
 * Unlike a perf map, it has times and lines, and tells when code moves. */
#pragma once

#include "base/cursor.h"
#include "symbols/jit_code.h"

/* How far a file has been understood. Zero it to read one from its start. */
struct dfp_jitdump {
    bool header_read, refused, has_times, from_v8;
    uint64_t lines_start; /* the code that the table's last lines are for, until it is loaded; else 0 */
    uint32_t first_line;
};

/* Adds the whole records, which were written within `when`. Gives the bytes that it used. */
size_t dfp_jitdump_read(struct dfp_jitdump *dump, struct dfp_cursor bytes, struct dfp_interval when,
                        struct dfp_jit_code *code);
