/* The command line of `dfprof record`. */
#pragma once

#include "record/recording.h"

struct cli_record_options {
    struct dfp_recording_plan plan; /* it owns the settings */
    const char *output;
    bool quiet;
};

/* False after it has said what is wrong. The options are to be freed either way. */
bool cli_record_parse(int argc, char **argv, struct cli_record_options *options);
void cli_record_options_free(struct cli_record_options *options);
