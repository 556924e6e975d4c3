/* A source file's lines, if it is still as it was during the capture. */
#pragma once

#include "base/arena.h"
#include "profile/profile.h"

/* Appends a source file's contents; false when it cannot be read. */
typedef bool dfp_source_reader(const char *path, struct dfp_buffer *contents);

/* Only the last two have text. */
enum dfp_source_status {
    DFP_SOURCE_NOT_REQUESTED,
    DFP_SOURCE_MISSING,
    DFP_SOURCE_CHANGED,
    DFP_SOURCE_UNVERIFIED, /* the profile has no checksum of it */
    DFP_SOURCE_SHOWN,
};

struct dfp_source_text {
    struct dfp_buffer contents;
    dfp_u32_array starts; /* of each line, from 0, and then one past the end */
    enum dfp_source_status status;
};

/* A file with fewer lines than `last_line` has changed. `read_source` may be NULL. */
struct dfp_source_text dfp_source_text_of(const struct dfp_profile *profile, const char *path,
                                          uint32_t last_line, dfp_source_reader *read_source);
void dfp_source_text_free(struct dfp_source_text *source);

static inline bool dfp_source_has_text(const struct dfp_source_text *source)
{
    return source->status >= DFP_SOURCE_UNVERIFIED;
}

/* Valid UTF-8, cut if it is very long; NULL when there is no such line. */
const char *dfp_source_line(struct dfp_arena *arena, const struct dfp_source_text *source, uint32_t number);
