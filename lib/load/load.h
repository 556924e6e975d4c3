/* From paths to a profile: any format, gzipped or not, several files or a folder as one run, and the filters.
 * Nothing here prints. What the user should be told comes back as warnings, also when loading fails. */
#pragma once

#include "load/run_files.h"
#include "profile/fold.h"
#include "profile/select.h"

/* Zeroed options load everything. */
struct dfp_load_options {
    struct dfp_filter filter;
    struct dfp_folding folding;
    dfp_text_array own, not_own;          /* patterns that correct the guess at the user's own code */
    const char *weight;                   /* names the profile's default series */
    const char *ranks;                    /* such as "0,2-5" */
    dfp_text_array binaries, symbol_dirs; /* name raw addresses while loading */
};

void dfp_load_options_deinit(struct dfp_load_options *options);

/* Sentences about an incomplete file, a missing rank or an import. The array owns them. */
typedef DFP_ARRAY(char *) dfp_warning_array;
void dfp_warnings_free(dfp_warning_array *warnings);

/* Reads the files and folders as one run, finished and filtered. *profile is initialised whatever the
 * result. */
int dfp_load(const struct dfp_load_options *options, const char *const *paths, size_t count,
             struct dfp_profile *profile, dfp_warning_array *warnings, struct dfp_error *err);
/* The same, for a run whose files have been found already. */
int dfp_load_run(const struct dfp_load_options *options, const struct dfp_run_files *run,
                 struct dfp_profile *profile, dfp_warning_array *warnings, struct dfp_error *err);
