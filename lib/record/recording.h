/* What `dfprof record` does: it starts a collector, as the library does, and then only looks after the
 * command, or waits for the end of an attached capture. It prints nothing, and tells its listener instead. */
#pragma once

#include "base/array.h"
#include "record/probing.h"
#include "wire/request.h"

#include <stdbool.h>

enum { DFP_RECORD_FAILED = 125 }; /* as env(1) */

struct dfp_recording_plan {
    dfp_text_array command;           /* ends with NULL */
    dfp_text_array settings;          /* "DFPROF_NAME=value"; ends with NULL */
    pid_t pid;                        /* the first process to attach to, or 0 for the command */
    const char *name;                 /* of what is attached to, when that is not one process's program */
    uint64_t duration_ns, iterations; /* 0 for no limit, and for one plain run */
    bool stdout_is_taken;             /* by the profile */
    bool rotates;                     /* so there may be warnings about pieces at any time */
    struct dfp_probe_needs probe_needs;
    bool ranks_record; /* each MPI rank that the command starts is to start its own capture */
    bool preloads;     /* for Python frames */
};

/* The end of a capture that has been written. */
struct dfp_recorded {
    const struct dfp_reply *reply;
    const char *directory; /* that the paths may be given from */
    int32_t rank;          /* or -1 */
    bool command_runs_on;
};

struct dfp_recording_listener {
    void (*warn)(void *context, const char *line);
    /* A few times a second, and with NULL when the capture ends. May be NULL. */
    void (*progress)(void *context, const struct dfp_progress *progress);
    void (*recorded)(void *context, const struct dfp_recorded *recorded);
    void *context;
};

/* Takes over the calling process's signals and children. Gives the exit status. */
int dfp_record(const struct dfp_recording_plan *plan, const struct dfp_recording_listener *listener);
