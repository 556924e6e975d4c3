/* Reads a .dfprofile, and trusts nothing in it. */
#pragma once

#include "base/error.h"
#include "profile/merge.h"

/* How a file's bytes were laid out. */
struct dfp_artifact_extent {
    uint64_t chunks;
    uint64_t whole_bytes; /* up to the end of the last whole chunk */
};

/* Whether the bytes start as a .dfprofile does, even one that is cut inside its magic. */
bool dfp_artifact_detect(const void *data, size_t len);

/* Fills a part that dfp_part_init has prepared, and leaves its profile unfinished. A cut file is read up to
 * its last whole chunk, and is not `complete`. A damaged one is -EBADMSG, a newer one -ENOTSUP. `name` is for
 * messages, and `extent` may be NULL. */
int dfp_artifact_read(const void *data, size_t len, const char *name, struct dfp_part *part,
                      struct dfp_artifact_extent *extent, struct dfp_error *err);

/* Reads only the capture and the metadata of the first chunk, into an initialised profile. It never waits. */
int dfp_artifact_peek(const char *path, struct dfp_profile *profile, struct dfp_error *err);

/* Waits while a collector is writing the open file and has not finished it, until dfp_now_ns() passes the
 * deadline. Says whether the collector is still at work. */
bool dfp_artifact_await_writer(int fd, uint64_t deadline_ns);
