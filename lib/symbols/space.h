/* What is mapped where. The collector applies mapping events in time order, so a space is always the one that
 * the sample in hand saw. Spaces belong to the thread that unwinds. */
#pragma once

#include "symbols/binary.h"

struct dfp_space; /* the executable mappings of one program in one process */

struct dfp_space *dfp_space_open(struct dfp_binaries *binaries);
/* The space of the child `pid`. */
struct dfp_space *dfp_space_fork(const struct dfp_space *parent, pid_t pid);
void dfp_space_close(struct dfp_space *space);

/* Replaces whatever the range covered. Generated code that is a copy of the file that was mapped there, as
 * when a program moves its text onto huge pages, still counts as that file. */
void dfp_space_map(struct dfp_space *space, uint64_t start, uint64_t len, uint64_t file_offset,
                   struct dfp_binary *binary);
/* Maps all that /proc/PID/maps lists now; 0 or -errno. */
int dfp_space_load(struct dfp_space *space, pid_t pid);
/* Call it for each sample, with its time on CLOCK_MONOTONIC, so that generated code is named as it was then.
 */
void dfp_space_note_sample(const struct dfp_space *space, uint64_t time_ns);

struct dfp_location dfp_space_locate(const struct dfp_space *space, uint64_t runtime_addr);
/* The same for a variable: in the file whose writable segment holds it. */
struct dfp_location dfp_space_locate_data(const struct dfp_space *space, uint64_t runtime_addr);
/* What to add to a binary's own addresses to get this process's. False when it is not mapped. */
bool dfp_space_bias(const struct dfp_space *space, const struct dfp_binary *binary, uint64_t *bias);
/* Never 0. Two spaces with the same layout number locate every address alike, so it can key a cache. */
uint64_t dfp_space_layout(const struct dfp_space *space);
