/* The course that every exploring command takes: load, ask lib/analysis, then print its JSON or draw it. */
#pragma once

#include "input.h"

#include <jansson.h>

struct cli_question {
    const char *usage, *about;        /* as in cli_syntax */
    const struct cli_option *options; /* besides --json and the filters */
    const char **subject;             /* if set, takes the last of two or more operands */
    bool needs_samples;
    bool draws_quality; /* otherwise the capture's warnings go to stderr */
    /* Adds to an answer that dfp_answer_json has begun. */
    int (*ask)(json_t *answer, const struct dfp_profile *profile, const void *settings,
               struct dfp_error *err);
    void (*draw)(const json_t *answer, const void *settings);
    const void *settings;
};

/* Gives the exit status. */
int cli_answer(const struct cli_question *question, int argc, char **argv);
