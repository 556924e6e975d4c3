/* From paths to a profile: any format, gzipped or not, several files or a folder as one run, and the filters.
 * Nothing here prints. What the user should be told comes back as warnings, also when loading fails. */
#pragma once

#include "load/run_files.h"
#include "load/window.h"
#include "profile/fold.h"
#include "profile/profile.h"
#include "profile/select.h"

/* Zeroed options load everything. */
struct dfp_load_options {
    struct dfp_folding folding;
    dfp_text_array own, not_own; /* patterns that correct the guess at the user's own code */
    struct dfp_filter filter;    /* its from_ns and to_ns are worked out from `window` */
    struct dfp_window_options window;
    const char *weight;                   /* names the profile's default series */
    const char *ranks;                    /* such as "0,2-5" */
    dfp_text_array binaries, symbol_dirs; /* name raw addresses while loading */
    bool ignores_times; /* the caller looks at no sample's time, so a large run's samples may be summed */
};

void dfp_load_options_deinit(struct dfp_load_options *options);

/* Splits the files and folders into runs, as dfp_run_files_split does. With a time by the clock, the rotated
 * captures in a folder are one run. */
int dfp_find_runs(const struct dfp_load_options *options, const char *const *paths, size_t count,
                  dfp_run_files_array *runs, struct dfp_error *err);

/* Reads the files and folders as one run, finished and filtered. *profile is initialised whatever the
 * result. */
int dfp_load(const struct dfp_load_options *options, const char *const *paths, size_t count,
             struct dfp_profile *profile, dfp_warning_array *warnings, struct dfp_error *err);
/* The same, for a run whose files have been found already. */
int dfp_load_run(const struct dfp_load_options *options, const struct dfp_run_files *run,
                 struct dfp_profile *profile, dfp_warning_array *warnings, struct dfp_error *err);
