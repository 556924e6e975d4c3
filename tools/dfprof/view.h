/* The course of every command that shows one profile: options, load, analyse, render. */
#pragma once

#include "analysis/findings/header.h"
#include "input.h"
#include "render/json/values.h"

struct cli_view {
    const char *usage, *about;            /* as in cli_syntax */
    const struct cli_option *options;     /* besides --json and the filters */
    const char **subject;                 /* if set, takes the last of two or more operands */
    const struct dfp_load_options **load; /* if set, gets the options of loading before `analyse` runs */
    bool needs_samples;
    bool prints_warnings; /* otherwise the capture's warnings go to stderr */
    const void *settings; /* what the options fill */
    /* Gives a result that lives in the arena, or NULL once it has filled *err. */
    const void *(*analyse)(struct dfp_arena *arena, const struct dfp_header *header, const void *settings,
                           struct dfp_error *err);
    void (*print)(FILE *out, const struct dfp_header *header, const void *result);
    /* Adds to the answer that dfp_json_header has begun. */
    void (*set_json)(json_t *answer, const struct dfp_header *header, const void *result);
};

/* Gives the exit status. */
int cli_show(const struct cli_view *view, int argc, char **argv);
