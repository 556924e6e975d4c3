/* What the parts of `dfprof report` share. */
#pragma once

#include "input.h"

#include <jansson.h>

struct report_options {
    const char *output, *metadata_keys;
    dfp_text_array new_side; /* the operands after --vs */
    bool no_clobber, source, redact, json;
};

/* Applies --redact to a run that has just been loaded. */
void report_apply_privacy(const struct report_options *options, struct dfp_profile *profile);

/* Whether --metadata-keys lets this key be listed. */
bool report_lists_key(const struct report_options *options, const char *key);

/* Writes the page that hands `data` to main() in `entry`, a module under tools/report; with --json, the data
 * alone. */
int report_write(const struct report_options *options, const char *entry, const json_t *data,
                 struct dfp_error *err);

/* The page for several runs. The first `base_count` are one side, unless that is 0. */
int report_runs(const struct report_options *options, const struct cli_input *input,
                const dfp_run_files_array *runs, uint32_t base_count, struct dfp_error *err);
/* The same for the runs in `base` against those after --vs. */
int report_sides(const struct report_options *options, const struct cli_input *input,
                 const dfp_text_array *base, struct dfp_error *err);
