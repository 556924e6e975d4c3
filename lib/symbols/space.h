/* What is mapped where. The collector applies mapping events in time order, so a space is always the one that
 * the sample in hand saw. Everything here belongs to one thread, except as namer.h says. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <sys/types.h>

/* Where to look for names, beyond the mapped files and the system's debug folders. */
struct dfp_symbol_options {
    dfp_text_array symbol_dirs;
    bool debuginfod;
};

struct dfp_binaries; /* every file, vDSO and anonymous code area of a capture, each opened once */
struct dfp_binary;
struct dfp_space; /* the executable mappings of one process */

/* An executable mapping, as PERF_RECORD_MMAP2 or /proc/PID/maps tells it. */
struct dfp_mapping {
    pid_t pid;
    uint64_t start, len, file_offset;
    const char *path; /* as the process sees it; also "[vdso]", "//anon", "" and "... (deleted)" */
    uint8_t build_id[20];
    uint8_t build_id_len; /* when 0, device and inode identify the file */
    dev_t device;
    ino_t inode;
};

/* An instruction, in its binary's own addresses. */
struct dfp_location {
    struct dfp_binary *binary; /* NULL when nothing was mapped there */
    uint64_t address;
};

/* `options` must outlive the set, and the set its spaces, unwinders and namers. */
struct dfp_binaries *dfp_binaries_open(const struct dfp_symbol_options *options);
void dfp_binaries_close(struct dfp_binaries *binaries);
/* Gets hold of the mapped file while it is still there. It is quick and reads no debug data, so the collector
 * calls it as soon as it sees a mapping, ahead of time order. Never NULL: a file that cannot be had is a
 * binary that says why. */
struct dfp_binary *dfp_binaries_find(struct dfp_binaries *binaries, const struct dfp_mapping *mapping);
/* The binary for kernel addresses. */
struct dfp_binary *dfp_binaries_kernel(struct dfp_binaries *binaries);

struct dfp_space *dfp_space_open(struct dfp_binaries *binaries);
struct dfp_space *dfp_space_fork(const struct dfp_space *parent);
void dfp_space_close(struct dfp_space *space);
/* Replaces whatever the range covered. */
void dfp_space_map(struct dfp_space *space, uint64_t start, uint64_t len, uint64_t file_offset,
                   struct dfp_binary *binary);
/* Maps all that /proc/PID/maps lists now; 0 or -errno. */
int dfp_space_load(struct dfp_space *space, pid_t pid);
struct dfp_location dfp_space_locate(const struct dfp_space *space, uint64_t runtime_addr);
/* Never 0. Two spaces with the same layout number locate every address alike, so it can key a cache. */
uint64_t dfp_space_layout(const struct dfp_space *space);
/* Never 0. Only a space and its forks have the same program number. */
uint64_t dfp_space_program(const struct dfp_space *space);
