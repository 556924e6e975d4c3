/* How every reading command gets its profile: any format, gzipped or not, several files or a folder as one
 * run, and the same filters. */
#pragma once

#include "cli.h"
#include "profile/profile.h"
#include "profile/select.h"
#include "run_files.h"

struct cli_input {
    struct dfp_filter filter;
    const char *sample_type;              /* --sample-type, --weight: sets the profile's default_series */
    const char *ranks;                    /* --ranks 0,2-5 */
    dfp_text_array binaries, symbol_dirs; /* --binary, --symbol-dir: name raw addresses while loading */
    struct cli_option options[24];
};

/* Zeroes *input and gives its table of options, for cli_syntax. */
const struct cli_option *cli_input_init(struct cli_input *input);
void cli_input_deinit(struct cli_input *input);

/* Reads the files and folders as one run, finished and filtered. It warns on stderr about an incomplete file
 * or a missing rank. *profile is initialised whatever the result. */
int cli_input_load(const struct cli_input *input, const char *const *paths, size_t count,
                   struct dfp_profile *profile, struct dfp_error *err);
/* The same, for a run whose files have been found already. */
int cli_input_load_run(const struct cli_input *input, const struct cli_run *run, struct dfp_profile *profile,
                       struct dfp_error *err);

/* Fails when `output` is one of these files, or a profile in one of these folders. */
int cli_refuse_overwrite(const char *output, const char *const *paths, size_t count, struct dfp_error *err);

/* Warns of each line, and spoils the text. */
void cli_warn_lines(struct dfp_buffer *lines);

struct cli_file {
    struct dfp_buffer bytes; /* the caller frees them, whatever the result */
    bool being_written;
};

/* Reads a file, or stdin for "-", and takes off any gzip. It gives a collector a few seconds to finish. */
int cli_file_read(struct cli_file *file, const char *path, struct dfp_error *err);
