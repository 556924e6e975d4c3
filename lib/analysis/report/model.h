/* Everything that a report says about one profile. Its size is bounded, whatever the profile's. */
#pragma once

#include "analysis/calls/lines.h"
#include "analysis/calls/modules.h"
#include "analysis/calls/threads.h"
#include "analysis/findings/overview.h"
#include "analysis/scopes/scopes.h"

/* The most that a report lists of each. */
enum {
    DFP_MODEL_SCOPES = 2000,
    DFP_MODEL_DETAILED_SCOPES = 150,
    DFP_MODEL_THREADS = 1000,
    DFP_MODEL_MODULES = 300,
    DFP_MODEL_FUNCTIONS = 100,
};

struct dfp_listed_row {
    uint32_t row, parent;
    bool detailed; /* with its histogram, slowest calls and so on */
    struct dfp_row_figures figures;
};

struct dfp_model {
    struct dfp_arena arena; /* holds the results below */
    struct dfp_rollup rollup;
    const struct dfp_header *header;
    struct dfp_overview overview;
    DFP_ARRAY(struct dfp_listed_row) scopes; /* parents first, and siblings in their rank */
    uint32_t scope_count;                    /* listed or not */
    uint32_t *row_of_path;                   /* see dfp_model_row */
    const struct dfp_threads *threads;
    const struct dfp_modules *modules;
    dfp_function_rows functions;
    dfp_listings listings;
    uint32_t listable_count; /* of the functions that could have a listing */
};

/* The profile's default series is the weight. The profile must outlive the model, which must not move. With
 * no reader, listings have no text. */
void dfp_model_init(struct dfp_model *model, const struct dfp_profile *profile,
                    dfp_source_reader *read_source);
/* The same of the profile once this has redacted it. Listings keep the text of the files that it named
 * before. */
void dfp_model_init_redacted(struct dfp_model *model, struct dfp_profile *profile,
                             dfp_source_reader *read_source);
void dfp_model_deinit(struct dfp_model *model);

static inline bool dfp_model_lists(const struct dfp_model *model, uint32_t path)
{
    return model->row_of_path[path] == path;
}

/* The row that a sample counts under. Paths that are not listed share a row under their nearest listed
 * ancestor, whose id is the ancestor's plus the number of the rollup's rows. */
static inline uint32_t dfp_model_row(const struct dfp_model *model, const struct dfp_sample *sample)
{
    const struct dfp_rollup *rollup = &model->rollup;

    if (sample->scope || rollup->profile->paths.len == 1)
        return model->row_of_path[rollup->profile->scopes.items[sample->scope].path];
    return sample->flags & DFP_SAMPLE_AMBIGUOUS ? rollup->ambiguous : rollup->unattributed;
}
