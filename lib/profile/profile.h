/* The in-memory tables that every reader fills and every view reads.
 *
 * Rows refer to each other by index. In a table marked "from 1", row 0 is a zeroed row that means "none", and
 * a parent always comes before its children. Fields commented `text` are ids for dfp_text(); all text is
 * valid UTF-8, but may hold control characters. Times are nanoseconds since the capture began. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/intern.h"
#include "base/sort.h"

/* A figure that was not measured. It is shown as null or "-", never as 0. */
#define DFP_UNMEASURED INT64_C(-1)

/* ---- Code ---- */

enum dfp_symbol_status {
    DFP_SYMBOLS_UNKNOWN,  /* a foreign file does not say */
    DFP_SYMBOLS_DEBUG,    /* names, inlined frames and lines */
    DFP_SYMBOLS_TABLE,    /* a full symbol table or a JIT map: names only */
    DFP_SYMBOLS_EXPORTED, /* stripped: exported names only */
    DFP_SYMBOLS_MISSING,  /* the file was gone or unreadable, or the code is anonymous */
    DFP_SYMBOLS_MISMATCH, /* the file at that path has another build id */
};

struct dfp_module {
    uint32_t path, build_id; /* text; the build id in hex */
    uint32_t symbols;        /* enum dfp_symbol_status */
    uint32_t note;           /* text: where the names came from, or why there are none */
};

enum {
    DFP_FUNCTION_UNRESOLVED = 1, /* no symbol: named "libx.so+0x1a40" */
    DFP_FUNCTION_SYNTHETIC = 2,  /* a label such as [truncated] or [kernel], not code */
    DFP_FUNCTION_KERNEL = 4,
    DFP_FUNCTION_UNOPTIMISED = 8,  /* its compiler switches say so */
    DFP_FUNCTION_JIT = 16,         /* made while the program ran; its addresses are run-time ones */
    DFP_FUNCTION_INTERPRETED = 32, /* an interpreter ran it; it has no addresses */
};

struct dfp_function {
    uint32_t name, symbol; /* text: demangled; and as linked, when that differs */
    uint32_t module;
    uint32_t file, line; /* text, number: where it is declared; 0 when unknown */
    uint32_t flags;
    uint32_t aliases; /* text: other functions folded onto the same code, one a line */
};

enum {
    DFP_FRAME_INLINED = 1, /* inlined into its caller, the next frame towards the root */
    /* An import's unnamed frame cannot give an ELF address without the binary, so it gives one of these. */
    DFP_FRAME_FILE_OFFSET = 2,  /* `address` is an offset in the module's file */
    DFP_FRAME_IMAGE_OFFSET = 4, /* `address` counts from the address of the module's first loaded segment */
    DFP_FRAME_RESTORED = 8,     /* not in the sample, but proved from the binary, as a tail call's frame is */
};

struct dfp_frame {
    uint64_t address; /* in the module's own (ELF) addresses; a caller's is its return address less one */
    uint32_t function;
    uint32_t file, line; /* text, number: the line being run; 0 when unknown */
    uint32_t flags;
};

/* A frame whose name became known only after it had been written, as generated code's may. Only a capture in
 * progress has these: the reader of a .dfprofile applies them. */
struct dfp_late_name {
    uint32_t frame, replacement;
};

/* A stack is its leaf node. A cut one has a DFP_TRUNCATED_NAME frame as its root. */
struct dfp_stack {
    uint32_t parent, frame;
};

#define DFP_TRUNCATED_NAME "[truncated]"
#define DFP_KERNEL_NAME "[kernel]"
#define DFP_NO_STACK_NAME "[no stack caught]" /* the only frame of a wait whose stack was not read */
#define DFP_IMPORT_NO_STACK "[no stack]" /* the same for a foreign sample that has a weight but no frames */

/* A source file as it was during the capture, to tell later whether it has changed. */
struct dfp_source {
    uint32_t file;  /* text */
    uint32_t crc32; /* zlib's, of the contents */
    uint64_t size;
};

/* ---- Who ran ---- */

enum { DFP_PROCESS_FORKED = 1 /* still runs its parent's program */ };

/* One program in one process: an exec starts a new row with the same pid. */
struct dfp_process {
    uint64_t start_ns, end_ns;
    uint32_t pid, parent;
    uint32_t name, command; /* text */
    uint32_t flags;
    int32_t rank; /* MPI rank, or -1 */
};

struct dfp_thread {
    uint64_t start_ns, end_ns, tid;
    uint32_t process;
    uint32_t name; /* text */
};

/* ---- Scopes ---- */

enum {
    DFP_SCOPE_DETACHED = 1, /* its duration is a lifecycle, not wall-clock time on one thread */
    DFP_SCOPE_ALL_THREADS = 2,
    DFP_SCOPE_UNCLOSED = 4, /* closed for it; stays out of percentiles and comparisons */
    DFP_SCOPE_CROSSED = 8,
    DFP_SCOPE_IMPLICIT = 16,    /* stands for a program that has no markers */
    DFP_SCOPE_SUMMARY = 32,     /* stands for `calls` instances whose detail was not kept */
    DFP_SCOPE_LOST_EVENTS = 64, /* a tag, counter, result or enter of it was lost */
    DFP_SCOPE_OPEN = 128,       /* still running where the file ends; dfp_profile_finish adds UNCLOSED */
    DFP_SCOPE_UNTIMED = 256,    /* imported with no duration: show null */
    DFP_SCOPE_PARTIAL = 512,    /* some of its waits are not here, so its running time is unknown */
};

struct dfp_scope {
    uint64_t start_ns, end_ns;           /* a summary's first start and last end */
    uint64_t self_active_ns;             /* as the innermost current scope, summed over threads */
    uint64_t calls, duration_ns, own_ns; /* given for a summary, otherwise derived */
    uint64_t active_ns;                  /* derived: self_active_ns with its descendants' */
    uint32_t parent, thread;             /* the thread that began it */
    uint32_t name, result;               /* text */
    uint32_t site;                       /* the frame that began it */
    uint32_t flags;
    uint32_t path, operation; /* derived: its row in paths, and its root scope (itself, for an operation) */
};

/* Same-named siblings merged: the nodes of the ranked tree. */
struct dfp_path {
    uint32_t parent;
    uint32_t name; /* text */
};

struct dfp_tag {
    uint32_t scope;
    uint32_t key, value; /* text */
};

struct dfp_counter {
    int64_t amount;
    uint32_t scope;
    uint32_t name; /* text */
};

/* A thread's time in a scope, from df_scope_enter to df_scope_leave. */
struct dfp_visit {
    uint64_t start_ns, end_ns;
    uint32_t scope, thread;
};

/* A bar of a summary's histogram: `count` calls took from min_ns to max_ns, which are within about 3 %. */
struct dfp_bucket {
    uint64_t min_ns, max_ns, count;
    uint32_t scope;
};

/* ---- Samples ---- */

/* A label set is its last node. Waits carry "syscall" and "kind" (lock, sleep, file, network, child, pipe,
 * poll, other), and with privilege "waker" or "preempted_by"; profile/waits.h has more. pprof labels arrive
 * here too. */
struct dfp_label {
    int64_t number;
    uint32_t parent;
    uint32_t key, text, unit; /* text; the label is numeric when `text` is 0 */
};

/* A sample with a scope is attributed. One without is ambiguous when flagged so, else unattributed. */
enum {
    DFP_SAMPLE_AMBIGUOUS = 1,
    DFP_SAMPLE_INHERITED = 2, /* its thread had no scope, so it is outside the scope's active time */
    DFP_SAMPLE_KERNEL = 4,
    DFP_SAMPLE_TRUNCATED = 8,   /* derived from the stack */
    DFP_SAMPLE_UNRESOLVED = 16, /* derived: the deepest user frame has no name */
    DFP_SAMPLE_CATEGORY = 32,   /* derived: the lowest of the three bits that profile/waits.h reads */
};

/* Samples are most of a profile's memory, so they have no padding. */
struct __attribute__((packed)) dfp_sample {
    uint64_t time_ns;
    int64_t weight; /* in its series' unit; 1 for a native CPU sample */
    uint32_t thread, stack, scope, labels;
    uint8_t flags;
};

enum {
    DFP_SERIES_TIMED = 1,    /* samples have real times, and are in time order */
    DFP_SERIES_INTERVAL = 2, /* a sample lasts from time_ns for `weight` nanoseconds */
    DFP_SERIES_COUNTER = 4,  /* an event counter; figures for a scope or thread are sums of its samples */
    DFP_SERIES_ESTIMATE = 8, /* such sums, or the stacks, are estimates and are labelled so */
    DFP_SERIES_MISSING = 16, /* asked for, but this machine cannot count it */
    DFP_SERIES_HEAP = 32,    /* derived from the blocks, and never stored */
};

/* The samples of one weight; profile/series.h describes the weights. Running time is active time less
 * "blocked" and "runnable". Counters go by their perf names, such as "page-faults". A foreign file has its
 * own. */
struct dfp_series {
    uint32_t name, unit; /* text */
    uint32_t flags;
    uint64_t period_ns; /* the time that one unit of weight stands for; 0 when it is not time */
    int64_t total;      /* a counter's exact count over the capture, else DFP_UNMEASURED */
    DFP_ARRAY(struct dfp_sample) samples;
};

/* ---- Locks; profile/holders.c derives both tables, and no file has them ---- */

enum dfp_holder_state { DFP_HOLDER_RUNNING, DFP_HOLDER_RUNNABLE, DFP_HOLDER_BLOCKED, DFP_HOLDER_STATES };

/* A thread that held a lock, and what it was doing. It is compared as bytes, and has no padding. */
struct dfp_holder {
    uint32_t thread; /* 0 when the profile has no row for it; its state is then not known */
    uint32_t path, stack, state;
    uint32_t lock, next; /* the lock that it was itself waiting for (text), and the holder of that */
};

enum {
    DFP_LOCK_INHERITED = 1,    /* as DFP_SAMPLE_INHERITED */
    DFP_LOCK_CYCLE = 2,        /* the chain of holders ends with the waiting thread */
    DFP_LOCK_HIDES_HOLDER = 4, /* a filter leaves out the holder's stack */
};

/* A part of a wait for a lock, in which its holder did one thing. */
struct dfp_lock_wait {
    uint64_t time_ns;
    int64_t duration_ns;
    uint32_t thread, scope, path, stack,
        labels;                    /* the waiter's; no scope where a filter kept only the holder */
    uint32_t lock;                 /* text, or 0 */
    uint32_t holder, holder_scope; /* 0: unknown */
    uint32_t flags;
};

/* ---- The heap; profile/heap.h derives its weights ---- */

enum dfp_fate {
    DFP_FATE_LIVE,    /* still held where the profile ends */
    DFP_FATE_FREED,   /* or replaced by realloc */
    DFP_FATE_UNKNOWN, /* its free may have been lost; it ends when it was last known to be held */
    DFP_FATE_EXECED,  /* gone with the program that an exec replaced */
    DFP_FATE_EXITED,  /* still held when its process exited */
};

/* A sampled allocation. The sample's weight is the bytes that it stands for: its size, divided by the chance
 * that a block of that size is sampled. In a file, a carried block whose scope has no row there ends its
 * labels with one DFP_SCOPE_LABEL for each name on that scope's path, root first. */
struct dfp_block {
    struct dfp_sample sample;
    uint64_t serial; /* names it within its capture, in every piece */
    uint64_t size;
    uint64_t end_ns; /* a collector leaves this and `fate` 0, and writes a dfp_block_end later */
    uint32_t fate;   /* enum dfp_fate */
    bool carried;    /* allocated before the profile begins, or the rest of a block that was partly freed */
};

#define DFP_SCOPE_LABEL "scope"

/* Only a file has these: its reader applies them. */
struct dfp_block_end {
    uint64_t serial, time_ns;
    uint32_t fate;
};

/* A process's resident size, from this time until its next row or its end. */
struct dfp_resident {
    uint64_t time_ns, bytes;
    uint64_t file_bytes; /* the part that files and shared memory back */
    uint32_t process;
};

/* ---- Go runtime traces; an absent goroutine, processor or machine is -1 ---- */

struct dfp_go_origin {
    int64_t goroutine, processor, machine;
    uint32_t stack;
};

struct dfp_go_transition {
    uint64_t end_ns, duration_ns;
    int64_t id;
    struct dfp_go_origin origin;
    uint32_t from, to, reason; /* text */
    uint32_t stack;
};

struct dfp_go_metric {
    uint64_t time_ns, value;
    struct dfp_go_origin origin;
    uint32_t name; /* text */
};

/* ---- The capture ---- */

/* What the collector counts, as X(enumerator, name). Files store the name. Pieces and ranks add up. */
#define DFP_STATS(X)                                                                                         \
    X(USER_NS, "user_ns")                                                                                    \
    X(SYSTEM_NS, "system_ns")                                                                                \
    X(UNSAMPLED_NS, "unsampled_ns")     /* CPU time that got no samples */                                   \
    X(SAMPLED_CPU_NS, "sampled_cpu_ns") /* CPU time that could be sampled, the base of the effective rate */ \
    X(LOST_SAMPLES, "lost_samples")                                                                          \
    X(THROTTLES, "throttles")            /* times the kernel paused sampling */                              \
    X(CUT_BY_COPY, "cut_by_stack_copy")  /* truncated: deeper than the copied bytes */                       \
    X(CUT_BY_CODE, "cut_by_unwind_data") /* truncated: code with no usable unwind data */                    \
    X(DROPPED_SCOPES, "dropped_scopes")                                                                      \
    X(SUMMED_SCOPES, "summed_scopes") /* by their threads, which the collector could not keep up with */     \
    X(INVALID_MARKERS, "invalid_markers")                                                                    \
    X(LOST_MARKERS, "lost_markers")                                                                          \
    X(CUT_NAMES, "cut_names") /* marker strings cut to the length limit */                                   \
    X(LOST_SWITCHES, "lost_switches")                                                                        \
    X(CGROUP_THROTTLED_NS, "cgroup_throttled_ns")                                                            \
    X(MACHINE_BUSY_NS, "machine_busy_ns")     /* over all CPUs and all programs */                           \
    X(MACHINE_STOLEN_NS, "machine_stolen_ns") /* the part of that which a hypervisor took */                 \
    X(COLLECTOR_CPU_NS, "collector_cpu_ns")                                                                  \
    X(LOST_HEAP_SAMPLES, "lost_heap_samples")                                                                \
    X(PROBE_HITS, "probe_hits")       /* of breakpoints or uprobes */                                        \
    X(PROBE_COST_NS, "probe_cost_ns") /* what those hits cost the threads */

enum dfp_stat {
#define X(enumerator, name) DFP_STAT_##enumerator,
    DFP_STATS(X)
#undef X
        DFP_STAT_COUNT
};

extern const char *const dfp_stat_names[DFP_STAT_COUNT];

enum dfp_sampler { DFP_SAMPLER_NONE, DFP_SAMPLER_PERF, DFP_SAMPLER_TIMER, DFP_SAMPLER_IMPORTED };

struct dfp_capture {
    bool complete;
    uint32_t sampler;              /* enum dfp_sampler */
    uint32_t sample_hz;            /* as asked for; 0 with no sampler */
    int64_t start_unix_ns;         /* the wall clock at time 0, or DFP_UNMEASURED */
    uint64_t from_ns, to_ns;       /* the time covered; a later piece of a rotated capture starts after 0 */
    uint64_t heap_sample_bytes;    /* the mean distance between heap samples; 0 when none were taken */
    int64_t stats[DFP_STAT_COUNT]; /* DFP_UNMEASURED until set */
};

/* The collector's keys: name, command, cwd, host, user, cpu_model, cpus, kernel, load, version, exit_status,
 * rings, ring_bytes, stack_bytes, kernel_samples (yes, no), waits (switches, polled, privileged), wakeups
 * (yes, no), keep_slower_than_ns, capture_id and piece (rotation), job, rank and ranks (MPI). An import sets
 * "format".
 */
struct dfp_meta {
    uint32_t key, value; /* text */
    bool custom;         /* given by the user, with --meta */
};

/* Something the reader must be told, such as a fallback, or a gap in which samples were lost. */
struct dfp_notice {
    uint64_t start_ns, end_ns; /* equal when it is about no stretch of time */
    uint32_t text;
};

/* What a filter has narrowed. The capture's stats still describe all of it. */
enum { DFP_NARROWED_THREADS = 1, DFP_NARROWED_TIME = 2, DFP_NARROWED_SCOPES = 4, DFP_NARROWED_STACKS = 8 };

struct dfp_profile {
    struct dfp_capture capture;
    uint32_t narrowed;
    struct dfp_interner strings;
    DFP_ARRAY(struct dfp_meta) meta;
    DFP_ARRAY(struct dfp_notice) notices;

    DFP_ARRAY(struct dfp_module) modules;     /* from 1 */
    DFP_ARRAY(struct dfp_function) functions; /* from 1 */
    DFP_ARRAY(struct dfp_frame) frames;       /* from 1 */
    DFP_ARRAY(struct dfp_stack) stacks;       /* from 1 */
    DFP_ARRAY(struct dfp_source) sources;
    DFP_ARRAY(struct dfp_late_name) late_names;

    DFP_ARRAY(struct dfp_process) processes; /* from 1 */
    DFP_ARRAY(struct dfp_thread) threads;    /* from 1 */

    DFP_ARRAY(struct dfp_scope) scopes;     /* from 1 */
    DFP_ARRAY(struct dfp_path) paths;       /* from 1; derived */
    DFP_ARRAY(struct dfp_tag) tags;         /* finished: by scope, the last value for each key */
    DFP_ARRAY(struct dfp_counter) counters; /* finished: by scope, one sum for each name */
    DFP_ARRAY(struct dfp_visit) visits;
    DFP_ARRAY(struct dfp_bucket) buckets; /* finished: by scope, then duration */

    DFP_ARRAY(struct dfp_label) labels; /* from 1 */
    DFP_ARRAY(struct dfp_series) series;
    uint32_t default_series;

    DFP_ARRAY(struct dfp_lock_wait) lock_waits; /* derived: by scope, then time */
    DFP_ARRAY(struct dfp_holder) holders;       /* derived; from 1, or empty without waits */

    DFP_ARRAY(struct dfp_block) blocks; /* finished: in time order */
    DFP_ARRAY(struct dfp_block_end) block_ends;
    DFP_ARRAY(struct dfp_resident) resident; /* each process's are in time order */
    uint64_t peak_ns;                        /* derived: when the blocks weighed most */
    /* Derived: a step for every block's coming and for its going, in time order; at one time, those that go
     * are first. A step's id is its block's index, and profile/heap.h reads its key. */
    dfp_keyed_array heap_history;

    DFP_ARRAY(struct dfp_go_transition) goroutine_transitions, processor_transitions;
    DFP_ARRAY(struct dfp_go_metric) go_metrics;

    /* Derived, by function; profile/code.h reads it. A function that was added since has no entry. */
    struct {
        struct dfp_arena arena;
        const char **labels;
        uint32_t label_count;
        DFP_ARRAY(bool) own;
    } code;

    /* For the functions below that find or add a row. Rows appended directly are indexed on the next call. */
    struct dfp_row_index {
        struct dfp_index ids;
        uint32_t rows;
    } module_index, function_index, frame_index, stack_index, label_index, path_index;
};

/* Call it when rows of its table have changed or gone. */
void dfp_row_index_free(struct dfp_row_index *index);

static inline int64_t dfp_add_saturating(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}

/* Walks a "from 1" table, without row 0. */
#define dfp_each_row(row, table)                                                                             \
    for (__typeof__((table)->items[0]) *row = (table)->items + 1; row < (table)->items + (table)->len; row++)

void dfp_profile_init(struct dfp_profile *profile);
void dfp_profile_deinit(struct dfp_profile *profile);

/* The pointer lasts as long as the profile. */
static inline const char *dfp_text(const struct dfp_profile *profile, uint32_t id)
{
    return dfp_interned(&profile->strings, id).text;
}

/* These find an equal row or add one, and give its index. Text is repaired to valid UTF-8; NULL is "". */
uint32_t dfp_profile_text(struct dfp_profile *profile, const char *text);
uint32_t dfp_profile_text_n(struct dfp_profile *profile, const char *text, size_t len);
uint32_t dfp_profile_module(struct dfp_profile *profile, struct dfp_module module); /* by path and build id */
uint32_t dfp_profile_function(struct dfp_profile *profile,
                              struct dfp_function function); /* by name, module, file */
uint32_t dfp_profile_frame(struct dfp_profile *profile, struct dfp_frame frame);
uint32_t dfp_profile_stack(struct dfp_profile *profile, uint32_t parent, uint32_t frame);
uint32_t dfp_profile_label(struct dfp_profile *profile, struct dfp_label label);
uint32_t dfp_profile_path(struct dfp_profile *profile, uint32_t parent, uint32_t name);
/* The frame of a label such as DFP_TRUNCATED_NAME. */
uint32_t dfp_profile_synthetic_frame(struct dfp_profile *profile, const char *name);

/* Appends a series and gives its index. */
uint32_t dfp_profile_add_series(struct dfp_profile *profile, const char *name, const char *unit,
                                uint64_t period_ns, uint32_t flags);
/* NULL when there is none of that name. */
struct dfp_series *dfp_profile_series(const struct dfp_profile *profile, const char *name);

void dfp_profile_set_meta(struct dfp_profile *profile, const char *key, const char *value, bool custom);
/* NULL when unset. */
const char *dfp_profile_meta(const struct dfp_profile *profile, const char *key, bool custom);

/* The label with this key in a set; NULL when there is none. */
const struct dfp_label *dfp_profile_find_label(const struct dfp_profile *profile, uint32_t labels,
                                               const char *key);

static inline const struct dfp_function *dfp_stack_function(const struct dfp_profile *profile, uint32_t stack)
{
    return &profile->functions.items[profile->frames.items[profile->stacks.items[stack].frame].function];
}

/* Replaces *frames with a stack's frames, root first. */
void dfp_stack_frames(const struct dfp_profile *profile, uint32_t stack, dfp_u32_array *frames);
/* Replaces *names with a path's names (text), root first. */
void dfp_path_names(const struct dfp_profile *profile, uint32_t path, dfp_u32_array *names);

/* Derives what needs hindsight, once the tables are filled and their references are sound: implicit
 * operations (for a native capture with no markers), paths, durations, own and active time, ambiguity in
 * crossed operations, sample flags and order, the heap's weights, short names, and which code is the user's
 * own. Running it again changes nothing. */
void dfp_profile_finish(struct dfp_profile *profile);
