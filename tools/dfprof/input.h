/* The options that every reading command shares, and loading that prints its warnings on stderr. */
#pragma once

#include "cli.h"
#include "load/files.h"
#include "load/load.h"

struct cli_input {
    struct dfp_load_options load;
    struct cli_option options[32];
};

/* Zeroes *input and gives its table of options, for cli_syntax. */
const struct cli_option *cli_input_init(struct cli_input *input);
void cli_input_deinit(struct cli_input *input);

/* As dfp_load and dfp_load_run. */
int cli_input_load(const struct cli_input *input, const char *const *paths, size_t count,
                   struct dfp_profile *profile, struct dfp_error *err);
int cli_input_load_run(const struct cli_input *input, const struct dfp_run_files *run,
                       struct dfp_profile *profile, struct dfp_error *err);

/* As dfp_find_runs. */
int cli_input_find_runs(const struct cli_input *input, const char *const *paths, size_t count,
                        dfp_run_files_array *runs, struct dfp_error *err);

/* Warns of each line, and spoils the text. */
void cli_warn_lines(struct dfp_buffer *lines);
