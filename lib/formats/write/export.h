/* Writing a finished profile for other tools; dfprof-export(1) says what each format keeps. Formats that hold
 * one kind of sample write the profile's default series. The caller checks the stream for write errors. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#include <stdio.h>

/* How a profile is labelled for a fleet's store. */
struct dfp_store_options {
    const char *service;   /* or NULL, for the program's name */
    dfp_text_array labels; /* KEY=VALUE */
    dfp_text_array tags;   /* the keys of the tags that become labels */
};

struct dfp_export_options {
    struct dfp_store_options store; /* otlp */
    const char *title;              /* or NULL */
    bool scopes;              /* put each sample's scopes above its stack, as frames called "scope:NAME" */
    uint32_t node_limit;      /* dot: the most functions to draw; 0 means 80 */
    struct dfp_buffer *notes; /* gets a line for each thing that the format could not hold; or NULL */
};

typedef int dfp_export_fn(FILE *out, const struct dfp_profile *profile,
                          const struct dfp_export_options *options, struct dfp_error *err);

dfp_export_fn dfp_folded_write, dfp_semantic_write, dfp_firefox_write, dfp_speedscope_write, dfp_chrome_write,
    dfp_pftrace_write, dfp_callgrind_write, dfp_pstats_write, dfp_svg_write, dfp_otlp_write;
/* The caller adds the gzip. */
dfp_export_fn dfp_pprof_write;
/* A function's node is called f<its id in the profile>. */
dfp_export_fn dfp_dot_write;

struct dfp_export_format {
    const char *name;
    const char *output_names; /* a pattern for fnmatch; the first format that matches is taken */
    dfp_export_fn *write;     /* NULL for Parquet, which keeps profiles apart and fills a folder */
    unsigned flags;
};

/* The format of this name, or with NULL the one that the output's name implies. NULL when there is none. */
const struct dfp_export_format *dfp_export_format_for(const char *name, const char *output,
                                                      struct dfp_error *err);
/* Writes a file, or stdout for "-". It is gzipped when the format or the path says so. */
int dfp_export(const char *path, bool no_clobber, const struct dfp_export_format *format,
               const struct dfp_profile *profile, const struct dfp_export_options *options,
               struct dfp_error *err);
