/* dfprof: exact times for operations and phases, with sampled native stacks under each.
 * Valid C11 and C++11. See man 3 dfprof for the calls, and man 7 dfprof for the rules and limits. */
#ifndef DFPROF_H
#define DFPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Start from DF_OPTIONS_INIT. Zero is every field's default. In a path, %p is the pid, %e the program, %h the
 * host, %r the MPI rank and %% a percent sign. */
struct df_options {
    size_t size;               /* sizeof(struct df_options), so that the struct can grow */
    const char *artifact_path; /* .dfprofile; may be NULL when report_path is set */
    const char *report_path;   /* self-contained HTML; may be NULL */
    unsigned sample_hz;        /* 0 means 1000; 1 to 10000; 100 and 1000 are the presets */
    unsigned flags;            /* DF_MARKERS_ONLY, DF_WAITS */
};

/* clang-format off */
#define DF_OPTIONS_INIT {sizeof(struct df_options), NULL, NULL, 0, 0}
/* clang-format on */

#define DF_MARKERS_ONLY 1u /* exact times with no sampler, and no need for perf permission */
#define DF_WAITS 2u        /* also split time into running, runnable and blocked */

#define DF_SCOPE_DETACHED 1u    /* not current on the calling thread; its duration is a lifecycle */
#define DF_SCOPE_ALL_THREADS 2u /* also claims the threads that have no scope */

/* 0 means none, and every call accepts it. A handle is never reused. */
typedef uint64_t df_scope;

#ifndef DFPROF_DISABLE

#if defined(__GNUC__) && !defined(__clang__)
#define DF_API __attribute__((visibility("default"), nothrow, noplt))
#else
#define DF_API __attribute__((visibility("default"), nothrow))
#endif

/* Captures. Any thread may call these, but no signal handler. They wait for the collector, and give 0 or
 * -errno. A forked child stays in its parent's capture, and cannot end it. */

/* Profiles the whole process, with the children that it starts from now on. */
DF_API int df_start(const struct df_options *options);
/* The files are complete on return. */
DF_API int df_stop(void);
/* Profiles one operation into files of its own. *operation is 0 after a failure. */
DF_API int df_profile_begin(const char *name, const struct df_options *options, df_scope *operation);
DF_API int df_profile_end(df_scope operation);
/* The cause and remedy of this thread's last failure, or "". The text lasts until its next failure. */
DF_API const char *df_last_error(void);

/* Markers. They are thread-safe, copy their strings, keep errno and never block, except that a thread's first
 * may wait briefly for a ring. With no capture running they do nothing and give 0. A signal handler may call
 * them once its thread has made a marker in this capture. */

/* Always a root. */
DF_API df_scope df_operation_begin(const char *name);
DF_API void df_operation_end(df_scope operation);
/* A child of this thread's current scope, else a root. */
DF_API df_scope df_phase_begin(const char *name);
DF_API void df_phase_end(df_scope phase);

/* With parent 0 it is an operation. */
DF_API df_scope df_scope_begin(df_scope parent, const char *name, unsigned flags);
/* From any thread. */
DF_API void df_scope_end(df_scope scope);
DF_API df_scope df_scope_current(void);
/* This thread works for the scope until it leaves it: for pools, async code and fibers. */
DF_API void df_scope_enter(df_scope scope);
DF_API void df_scope_leave(df_scope scope);
/* The last value for a key stands. */
DF_API void df_scope_tag(df_scope scope, const char *key, const char *value);
/* Rows, bytes; amounts add up over calls and threads. */
DF_API void df_scope_add(df_scope scope, const char *counter, int64_t amount);
/* "ok", "error", ... */
DF_API void df_scope_result(df_scope scope, const char *result);

/* For a host's own pools, in a capture of the heap (man 7 dfprof-heap). Call the first once a block has been
 * handed out, and the second before it is taken back. Neither reads the block. They are as safe as markers.
 */
DF_API void df_heap_alloc(const void *block, size_t bytes);
DF_API void df_heap_free(const void *block);

/* For the macros below, so that they make no call while nothing is captured: it then points to a zero. */
extern __attribute__((visibility("default"))) const uint64_t *const df_gate_;

static inline void df_end_with_block_(const df_scope *scope)
{
    if (*scope)
        df_scope_end(*scope);
}

#define DF_JOIN_(a, b) a##b
#define DF_BLOCK_(number, begin, name)                                                                       \
    const df_scope DF_JOIN_(df_block_, number) __attribute__((cleanup(df_end_with_block_), unused)) =        \
        __atomic_load_n(df_gate_, __ATOMIC_RELAXED) ? begin(name) : ((void)(name), 0u)

/* Scopes that end with their block, also when a C++ exception leaves it. */
#define DF_OPERATION(name) DF_BLOCK_(__COUNTER__, df_operation_begin, name)
#define DF_PHASE(name) DF_BLOCK_(__COUNTER__, df_phase_begin, name)

#else /* Nothing is left to link. Arguments are evaluated as before, so that the program behaves the same.   \
       */

/* clang-format off */
#define DF_API static inline __attribute__((always_inline, unused))
DF_API int df_start(const struct df_options *options) { (void)options; return 0; }
DF_API int df_stop(void) { return 0; }
DF_API int df_profile_begin(const char *name, const struct df_options *options, df_scope *operation)
{ (void)name; (void)options; if (operation) *operation = 0; return 0; }
DF_API int df_profile_end(df_scope operation) { (void)operation; return 0; }
DF_API const char *df_last_error(void) { return ""; }
DF_API df_scope df_operation_begin(const char *name) { (void)name; return 0; }
DF_API void df_operation_end(df_scope operation) { (void)operation; }
DF_API df_scope df_phase_begin(const char *name) { (void)name; return 0; }
DF_API void df_phase_end(df_scope phase) { (void)phase; }
DF_API df_scope df_scope_begin(df_scope parent, const char *name, unsigned flags)
{ (void)parent; (void)name; (void)flags; return 0; }
DF_API void df_scope_end(df_scope scope) { (void)scope; }
DF_API df_scope df_scope_current(void) { return 0; }
DF_API void df_scope_enter(df_scope scope) { (void)scope; }
DF_API void df_scope_leave(df_scope scope) { (void)scope; }
DF_API void df_scope_tag(df_scope scope, const char *key, const char *value)
{ (void)scope; (void)key; (void)value; }
DF_API void df_scope_add(df_scope scope, const char *counter, int64_t amount)
{ (void)scope; (void)counter; (void)amount; }
DF_API void df_scope_result(df_scope scope, const char *result) { (void)scope; (void)result; }
DF_API void df_heap_alloc(const void *block, size_t bytes) { (void)block; (void)bytes; }
DF_API void df_heap_free(const void *block) { (void)block; }
/* clang-format on */

#define DF_OPERATION(name) ((void)(name))
#define DF_PHASE(name) ((void)(name))

#endif

#undef DF_API

#ifdef __cplusplus
}
#endif

#endif
