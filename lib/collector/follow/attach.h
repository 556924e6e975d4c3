/* Attaching to running processes. What they make later inherits their events, so after the start only a
 * process that comes into a cgroup from outside, or has lost its events to a setuid program, needs attaching
 * to. */
#pragma once

#include "collector/follow/sweep.h"
#include "collector/hosts/hosts.h"

struct dfp_attacher {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_hosts *hosts;
    struct dfp_lifecycle *lifecycle;
    struct dfp_sweeper *sweeper;

    dfp_u32_array listed;   /* the targets, as last listed */
    struct dfp_map refused; /* by pid; each is told of once */
    uint64_t next_listing_ns;
};

void dfp_attacher_deinit(struct dfp_attacher *attacher);

/* Lists the targets, for the layout of the rings. */
int dfp_attach_list(struct dfp_attacher *attacher, struct dfp_error *err);
/* Attaches to them, and names those that refuse. It fails only when all do. */
int dfp_attach_start(struct dfp_attacher *attacher, struct dfp_error *err);
/* Once the first output is open: puts them in it, and asks those that link the library for their markers. */
void dfp_attach_begin(struct dfp_attacher *attacher);

/* The first lists the targets again, if that is due, and the second attaches to those that are not in the
 * capture. A round must come between them, which brings in all that were born with events. */
void dfp_attach_list_newcomers(struct dfp_attacher *attacher);
void dfp_attach_newcomers(struct dfp_attacher *attacher);
