/* The parts of a collector. Each has its own state, and points only at the parts that it calls, all of which
 * come before it here. An event enters at events.c, moves towards the emitter, and leaves as jobs for the
 * encoder's thread.
 *
 * Only the files of this folder itself see the whole. To add a part, give it a struct here, join it in
 * start.c, hand it its events in events.c, and, if it keeps something for each thread or process, tell it
 * from follow/lifecycle.c. */
#pragma once

#include "collector/follow/attach.h"
#include "collector/follow/introductions.h"
#include "collector/follow/newcomers.h"
#include "collector/hosts/socket.h"
#include "collector/outputs/outputs.h"

struct dfp_collector {
    struct dfp_encoder *encoder; /* write/ */
    struct dfp_emitter emitter;
    struct dfp_live_capture capture; /* capture/ */
    struct dfp_tasks tasks;
    struct dfp_scopes scopes; /* scopes/ */
    struct dfp_stacks stacks; /* samples/ */
    struct dfp_samples samples;
    struct dfp_counters counters;
    struct dfp_python python;       /* python/ */
    struct dfp_waits *waits;        /* waits/; NULL without them */
    struct dfp_hosts hosts;         /* hosts/ */
    struct dfp_heap heap;           /* heap/ */
    struct dfp_markers markers;     /* follow/ */
    struct dfp_probes *probes;      /* probes/; NULL without them */
    struct dfp_lifecycle lifecycle; /* follow/ */
    struct dfp_sweeper sweeper;
    struct dfp_newcomers newcomers;
    struct dfp_attacher attacher;
    struct dfp_introductions introductions;
    struct dfp_meter meter; /* outputs/ */
    struct dfp_files files;
    struct dfp_output_table outputs;
    DFP_ARRAY(struct dfp_call *) calls; /* requests.c: those that wait for files */

    struct dfp_order order;
    struct dfp_socket socket;
    int epoll;
};
