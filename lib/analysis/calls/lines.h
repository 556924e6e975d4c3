/* Line profiles: a function's source, with the weight on each line. */
#pragma once

#include "analysis/calls/functions.h"
#include "analysis/calls/source_text.h"
#include "analysis/ranks/ranks.h"

struct dfp_listed_line {
    int64_t self, total;
    uint32_t number;
    const char *text; /* or NULL */
    int64_t total_margin;
};

struct dfp_listing {
    struct dfp_function_row row;
    const char *file; /* the one with its heaviest line; NULL when it has no lines */
    enum dfp_source_status source;
    uint32_t hottest; /* a line's number */
    DFP_ARRAY(struct dfp_listed_line) lines;
    int64_t unlisted;                        /* self weight on lines that are unknown or left out */
    const struct dfp_lines_by_rank *by_rank; /* only in an annotation of a job with ranks */
};

typedef DFP_ARRAY(struct dfp_listing) dfp_listings;

/* One for each of the functions, which must have been sampled. `read_source` may be NULL. */
dfp_listings dfp_listings_of(struct dfp_arena *arena, const struct dfp_profile *profile,
                             const dfp_u32_array *functions, dfp_source_reader *read_source);

struct dfp_annotation {
    dfp_listings listings;
    int64_t count; /* of the functions that match */
};

/* For up to `limit` functions that match the name; a NULL name stands for the heaviest that has lines. Gives
 * NULL, with *err set, when there is none. */
const struct dfp_annotation *dfp_annotation_of(struct dfp_arena *arena, const struct dfp_profile *profile,
                                               const char *name, uint64_t limit,
                                               dfp_source_reader *read_source, struct dfp_error *err);
/* For each function, whether any of its frames has a line. */
bool *dfp_functions_with_lines(const struct dfp_profile *profile);
