/* What one output is to be, and the means by which its thread is watched. Everything in this folder may block
 * for as long as a file system likes, and so runs only on that thread: see spool.h. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define DFP_OTHER_PATH "choose another output path"

struct dfp_output_plan {
    const char *artifact, *report; /* patterns; either may be NULL */
    const char *directory, *program;
    const char *command;   /* quoted as for a shell; "" when it is to be read from `pid` */
    const char *on_rotate; /* a shell command that outlives the output, or NULL */
    pid_t pid;
    int32_t rank;
    bool guards_inputs;      /* the program did not choose the path itself */
    bool displaces_launcher; /* an MPI launcher that has no rank may be holding this rank's path */
    uint64_t rotate_ns;      /* 0 for one file */
    uint64_t keep_pieces;    /* 0 for all */
    uid_t user;              /* the files are made as this user */
    gid_t group;
};

/* The output's thread keeps no deadline of its own. It moves `progress` when it has got something done, never
 * merely because it is awake, and it stops waiting once the main thread has set `cancelled`. */
struct dfp_watch {
    _Atomic uint64_t progress;
    _Atomic bool cancelled;
};

/* How often a thread that waits looks whether it is cancelled. */
enum { DFP_WATCH_EVERY_MS = 20 };
