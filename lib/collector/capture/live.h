/* The scopes, threads and processes whose rows can still change. They point at each other, so they are
 * declared together; each group of fields names the file that changes it. */
#pragma once

#include "collector/write/jobs.h"

struct dfp_live_thread;
typedef DFP_ARRAY(struct dfp_live_thread *) dfp_thread_array;

/* `references` counts one while the scope is open, and one for each child and each thread's origin. So all
 * the ancestors of a scope that is kept are kept too, open or not. `outputs` of a parent include its
 * children's. */
struct dfp_live_scope {
    /* scopes.c */
    uint64_t handle,
        serial; /* the host's name for it; the files', where a parent's is below its children's */
    uint64_t start_ns, end_ns, self_active_ns;
    uint64_t covered_ns, covered_since_ns; /* by its children */
    dfp_outputs outputs, written;          /* the files that it belongs in; those with its row as it stands */
    struct dfp_live_scope *parent, *operation;
    uint32_t thread, name, result, site, flags;
    uint32_t references, open_children, depth;
    bool open;
    uint64_t summed_calls, summed_ns; /* of a summary that has no handle; one with a handle is one call */

    /* summaries.c */
    bool holding; /* an operation whose jobs wait in `held` until it proves slow or fast */
    struct dfp_buffer held;

    /* markers.c */
    struct dfp_live_process *process; /* while open; NULL for a run */
    struct dfp_live_thread *home;     /* the thread that began it, while it is among that thread's entries */
    uint32_t index_place;             /* in `indexed`, plus one; 0 when it is not there */
    dfp_thread_array visitors;        /* a thread for each entered entry that points at it */
};

/* One level of a thread's stack of scopes: a scope that it began, or one that it entered. */
struct dfp_scope_entry {
    struct dfp_live_scope *scope; /* open, or NULL for an entered one that is not */
    uint64_t handle, since_ns;
    bool entered;
};

/* A host sends each name once, and then refers to it by a slot. */
struct dfp_slot_name {
    uint32_t text, site;
};

struct dfp_live_thread {
    /* markers.c. The thread is settled before `current` changes, so all its time since `clock_ns` is that
     * scope's. */
    struct dfp_live_scope *current;            /* of the innermost entry that has one */
    uint64_t clock_ns;                         /* its time has been given to scopes and waits up to here */
    DFP_ARRAY(struct dfp_scope_entry) entries; /* outermost first */
    struct dfp_slot_name *names;               /* by slot */
    bool had_scope;
    struct dfp_stretch *stretch; /* while it sums its scopes */

    struct dfp_waiter *waiter;        /* waits.c; NULL without waits */
    struct dfp_python_thread *python; /* python.c; NULL until it is needed */
    struct dfp_probed_thread *probed; /* probes.c; NULL until it has a hit */
    int cpu_plus_one;                 /* counters.c: at its latest switch; 0 before the first */
    bool ran;                         /* samples.c: it was sampled since its name was last read */
    uint64_t gone_ns;                 /* sweep.c: not 0 once a sweep has missed it */

    /* tasks.c and lifecycle.c */
    struct dfp_live_process *process;
    struct dfp_live_scope *origin; /* what was current where it was made */
    pid_t tid;
    uint32_t id, name;
    uint32_t place, place_in_process;
    uint64_t start_ns;
    dfp_outputs outputs; /* that know of it */

    /* introductions.c */
    bool forked;                                       /* its phases are children of its origin */
    struct dfp_consumer *consumers[DFP_RING_HEAP + 1]; /* by kind */
};

/* It has at least one thread. An exec keeps this struct, and gives it a new id and a new row. */
struct dfp_live_process {
    /* tasks.c and lifecycle.c */
    pid_t pid;
    uint32_t id, parent_id, name, flags;
    uint32_t place;
    uint64_t start_ns, maps_read_ns;
    struct dfp_space *space;
    dfp_thread_array threads;
    dfp_outputs outputs; /* that take all of it */
    bool launched;       /* a child of the launcher */
    bool awaits_exec;    /* and not yet running the command */
    bool awaits_code;    /* no mapping has followed its exec */
    bool top;            /* no process in the capture will wait for it */
    bool leaving;        /* it has said that it is exiting */
    struct dfp_usage usage;

    struct dfp_python_process *python; /* python.c; NULL until it is needed */
    struct dfp_heap_process *heap;     /* heap/; likewise */

    /* markers.c */
    uint32_t open_scopes, open_operations;
    DFP_ARRAY(struct dfp_live_scope *) claims; /* its open DF_SCOPE_ALL_THREADS scopes */

    struct dfp_probed_process *probed; /* arming.c; NULL until its probes have been chosen */

    /* sweep.c and introductions.c, for where the kernel tells nothing */
    uint64_t image, stack_start, cpu_ns, execed_ns, gone_ns;
    struct dfp_consumer *orders;
    pid_t helper_tid;
    uint32_t titles; /* how often its command line has been read since its fork */

    /* absentees.c. An exec changes the process's id, and so outdates these two: */
    uint32_t checked_id;      /* its id, once it needs no more looks */
    uint32_t loads_client_id; /* its id, once it has mapped libdfprof */
    uint32_t checks;
    uint64_t looked_cpu_ns;
    bool has_moved; /* to another IPC namespace */
};
