/* The command line of `dfprof record`. */
#pragma once

#include "base/array.h"

#include <stdbool.h>

enum { CLI_RECORD_FAILED = 125 }; /* as env(1) */

struct cli_record_options {
    dfp_text_array command;  /* ends with NULL */
    dfp_text_array settings; /* "DFPROF_NAME=value", owned; ends with NULL */
    const char *output;
    uint64_t pid, duration_ns, iterations; /* 0 when not given */
    bool quiet, rotates;
};

/* False after it has said what is wrong. The options are to be freed either way. */
bool cli_record_parse(int argc, char **argv, struct cli_record_options *options);
void cli_record_options_free(struct cli_record_options *options);
