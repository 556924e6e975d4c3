/* What the readers of foreign formats share. Failure sticks: the first cause is kept, the helpers stay safe
 * to call, and a reader's loops stop at `in->failed`. */
#pragma once

#include "base/error.h"
#include "formats/read/slice.h"
#include "profile/series.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

enum { DFP_IMPORT_MAX_SERIES = 256 };

struct dfp_reader {
    struct dfp_profile *profile;
    struct dfp_error *err;
    const char *title; /* of the format, for messages */
    bool failed;
    bool has_times;       /* dfp_reader_cover was called */
    int64_t zero_unix_ns; /* the wall clock when the file's own clock read 0, or DFP_UNMEASURED */
    dfp_u32_array stack_depths, scope_depths;
    uint32_t weight_scales[DFP_IMPORT_MAX_SERIES]; /* units of the series in one unit of the file */
    struct dfp_map processes, threads;
    uint64_t bad_references, dropped_samples;
    char first_bad_reference[120];
};

void dfp_reader_deinit(struct dfp_reader *in);

/* The cause reads "TITLE: ...". */
void dfp_reader_fail(struct dfp_reader *in, int code, const char *remedy, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define dfp_reader_damaged(in, ...)                                                                          \
    dfp_reader_fail(in, -EBADMSG, "copy the file again, or make it again with the tool that wrote it",       \
                    __VA_ARGS__)
void dfp_reader_notice(struct dfp_reader *in, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* ---- Bad references ----
 *
 * A reference to something that the file does not hold costs only the samples that depend on it. What depends
 * on it gets the id DFP_BROKEN, which must never reach the profile. A file that keeps no sample is refused.
 */

#define DFP_BROKEN UINT32_MAX

/* Counts one, described as in "location 9", and gives DFP_BROKEN. */
uint32_t dfp_reader_bad_reference(struct dfp_reader *in, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* ---- Rows ---- */

static inline uint32_t dfp_reader_text(struct dfp_reader *in, struct dfp_slice slice)
{
    return slice.len ? dfp_profile_text_n(in->profile, slice.text, slice.len) : 0;
}

/* 0, for unknown, when it is out of range. */
static inline uint32_t dfp_line_number(int64_t line)
{
    return line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}

/* Adds the flags that a name such as "0x1a40" or "[truncated]" implies. */
uint32_t dfp_reader_function(struct dfp_reader *in, struct dfp_function function);
/* The frame of a function of which only the name (text) is known. */
uint32_t dfp_reader_named_frame(struct dfp_reader *in, uint32_t name);
/* The frame of an address with no name. With DFP_FRAME_FILE_OFFSET in `flags`, --binary can name it. */
uint32_t dfp_reader_raw_frame(struct dfp_reader *in, uint32_t module, uint64_t address, uint32_t flags);
/* DFP_BROKEN when the parent or the frame is. */
uint32_t dfp_reader_stack(struct dfp_reader *in, uint32_t parent, uint32_t frame);
/* DFP_IMPORT_NO_STACK. */
uint32_t dfp_reader_no_stack(struct dfp_reader *in);
uint32_t dfp_reader_scope(struct dfp_reader *in, struct dfp_scope scope);

/* `key` tells processes apart, and (process, key) threads; the ids are only shown. */
uint32_t dfp_reader_process(struct dfp_reader *in, uint64_t key, uint64_t pid);
uint32_t dfp_reader_thread(struct dfp_reader *in, uint32_t process, uint64_t key, uint64_t tid);

/* Finds or adds a series. One whose unit is a unit of time gets its period. */
uint32_t dfp_reader_series(struct dfp_reader *in, const char *name, const char *unit, uint32_t flags);
/* Adds a sample whose weight is `amount`, in the unit that the series began with. Weights are whole numbers,
 * so the first fraction moves the series to a finer unit. A sample whose stack is DFP_BROKEN is dropped. */
void dfp_reader_sample(struct dfp_reader *in, uint32_t series, struct dfp_sample sample, long double amount);

/* ---- Time ---- */

/* A file's clock may start anywhere, and be negative. Until dfp_reader_finish moves the earliest time to 0,
 * rows hold its nanoseconds plus this. */
#define DFP_IMPORT_TIME_BIAS (UINT64_C(1) << 62)

uint64_t dfp_reader_time(struct dfp_reader *in, long double ns);
/* Widens the capture, and the thread unless it is 0. Timed samples and scopes do so by themselves. */
void dfp_reader_cover(struct dfp_reader *in, uint32_t thread, uint64_t time_ns);

void dfp_reader_finish(struct dfp_reader *in);

/* ---- The formats ---- */

/* Whether so much of the text is in the format that a name in it cannot pass for another format's start. */
bool dfp_is_surely_perf_script(struct dfp_slice file);
bool dfp_is_surely_folded(struct dfp_slice file);

bool dfp_is_gperftools_cpu(struct dfp_slice file);
bool dfp_is_gperftools_heap(struct dfp_slice file);
bool dfp_is_pprof(struct dfp_slice file);
bool dfp_is_perf_script(struct dfp_slice file);
bool dfp_is_perf_data(struct dfp_slice file);
bool dfp_is_folded(struct dfp_slice file);
bool dfp_is_callgrind(struct dfp_slice file);
bool dfp_is_go_trace(struct dfp_slice file);
bool dfp_is_delta_funnel(struct dfp_slice file);

void dfp_read_gperftools_cpu(struct dfp_reader *in, struct dfp_slice file);
void dfp_read_gperftools_heap(struct dfp_reader *in, struct dfp_slice file);
void dfp_read_pprof(struct dfp_reader *in, struct dfp_slice file);
void dfp_read_perf_script(struct dfp_reader *in, struct dfp_slice file);
void dfp_read_perf_data(struct dfp_reader *in, struct dfp_slice file);
void dfp_read_folded(struct dfp_reader *in, struct dfp_slice file);
void dfp_read_callgrind(struct dfp_reader *in, struct dfp_slice file);
void dfp_read_go_trace(struct dfp_reader *in, struct dfp_slice file);
void dfp_read_delta_funnel(struct dfp_reader *in, struct dfp_slice file);
