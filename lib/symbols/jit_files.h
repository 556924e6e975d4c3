/* The two files in which a runtime may name the code that it generates, and when they grew. A perf map has no
 * times of its own, so those that are noted here tell which of two names for one address a sample gets.
 * The thread that unwinds and the one that names may both call these. Times are CLOCK_MONOTONIC. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <sys/types.h>

enum dfp_jit_format { DFP_JITDUMP, DFP_PERF_MAP, DFP_JIT_FORMATS };

/* Something happened at some time between these two. */
struct dfp_interval {
    uint64_t after_ns, by_ns;
};

struct dfp_jit_growth {
    enum dfp_jit_format format;
    uint64_t size; /* that the file reached */
    struct dfp_interval when;
};

typedef DFP_ARRAY(struct dfp_jit_growth) dfp_jit_growths;

struct dfp_jit_files;

/* The files need not exist yet. */
struct dfp_jit_files *dfp_jit_files_open(pid_t pid);
void dfp_jit_files_close(struct dfp_jit_files *files);

/* A runtime tells where its jitdump is by mapping it. False when the path is not that of one. */
bool dfp_is_jitdump(const char *path);
void dfp_jit_files_set_dump(struct dfp_jit_files *files, const char *path);

/* Looks at the files, unless that has been done since `time_ns`. */
void dfp_jit_files_watch(struct dfp_jit_files *files, uint64_t time_ns);
/* Looks for the last time: the program has ended, and its pid may go to another. */
void dfp_jit_files_end(struct dfp_jit_files *files);

/* Replaces *growths with those since the last call, in order. Once the program has ended and they have all
 * been taken, the files can no longer be opened. */
void dfp_jit_files_take(struct dfp_jit_files *files, dfp_jit_growths *growths);
/* A descriptor, or -errno. Anyone can write to /tmp, so the file must be the process's own, ours or root's.
 */
int dfp_jit_file_open(struct dfp_jit_files *files, enum dfp_jit_format format);
/* As the process sees it; NULL while there is none. Once there is one, it never changes. */
const char *dfp_jit_file_path(struct dfp_jit_files *files, enum dfp_jit_format format);
