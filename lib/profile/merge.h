/* Makes one run of several files: the pieces of a rotated capture, the ranks of a job, or unrelated profiles.
 * Each is folded in and freed as it comes, so memory follows the result and not the number of files. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* What one file holds. */
struct dfp_part {
    struct dfp_profile profile; /* not finished */
    dfp_u64_array serials;      /* by scope; empty for a foreign file */
    bool sums;                  /* set before reading: samples that differ only in time may be summed */
};

void dfp_part_init(struct dfp_part *part);
void dfp_part_deinit(struct dfp_part *part);

struct dfp_merge;

struct dfp_merge *dfp_merge_open(void);
/* Empties the part. The pieces of a capture must come one after another, in order. `name` is for messages. */
int dfp_merge_add(struct dfp_merge *merge, struct dfp_part *part, const char *name, struct dfp_error *err);
/* Replaces *run, an initialised profile, with the finished whole. Whatever was lost or converted on the way
 * is told in its notices, and in `warnings`, one a line. */
int dfp_merge_finish(struct dfp_merge *merge, struct dfp_profile *run, struct dfp_buffer *warnings,
                     struct dfp_error *err);
void dfp_merge_close(struct dfp_merge *merge);
