/* The SQL tables, for other commands. */
#pragma once

#include "input.h"

struct cli_parquet_options {
    const char *folder;
    bool redact, no_clobber;
};

/* Reads the files side by side, each under a profile_id of its own, and writes folder/TABLE.parquet for every
 * table, through an installed duckdb. */
int cli_export_parquet(const struct cli_input *input, const dfp_text_array *paths,
                       struct cli_parquet_options options, struct dfp_error *err);
