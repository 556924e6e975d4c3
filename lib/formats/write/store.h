/* A profile as a fleet's store takes it: for each weight, sums by stack and by a small set of labels. Every
 * distinct label costs a store a series, so threads and tags are left out unless a tag is asked for. */
#pragma once

#include "base/arena.h"
#include "formats/write/export.h"

struct dfp_store_label {
    const char *key, *value; /* the value is never empty */
};

typedef DFP_ARRAY(struct dfp_store_label) dfp_store_labels;

/* What samples are labelled with. */
struct dfp_store_context {
    dfp_store_labels labels;        /* "operation", "phase" and the chosen tags */
    const char *trace_id, *span_id; /* 32 and 16 hex digits; or NULL */
};

/* A sample type, under the names that stores know. */
struct dfp_store_weight {
    const struct dfp_series *series;
    const char *type, *unit;
    const char *period_type, *period_unit;
    int64_t period;
    bool counts_cpu_samples; /* so that a weight times the period is CPU time */
};

struct dfp_store_row {
    int64_t value;
    const struct dfp_sample *sample; /* the first that went into it, for its stack */
    uint32_t weight, context;
};

struct dfp_store_profile {
    const struct dfp_profile *profile;
    const char *service, *host; /* the host is NULL when unknown or redacted */
    dfp_store_labels labels;    /* the user's, and the rank */
    int64_t unix_ns;            /* of its start; 0 when unknown */
    uint64_t duration_ns;
    DFP_ARRAY(struct dfp_store_weight) weights; /* the default first */
    DFP_ARRAY(struct dfp_store_context) contexts;
    DFP_ARRAY(struct dfp_store_row) rows; /* by weight */
};

/* A run of its rows, which makes one message. */
struct dfp_store_part {
    const struct dfp_store_profile *whole;
    uint32_t first, end;
    uint32_t number; /* among the parts that start in the same weight */
};

/* Refuses a label that is not KEY=VALUE, or whose key repeats. */
int dfp_store_check_labels(const struct dfp_store_options *options, struct dfp_error *err);
/* The same profile and options always give the same rows, in the same order. */
struct dfp_store_profile *dfp_store_profile_of(struct dfp_arena *arena, const struct dfp_profile *profile,
                                               const struct dfp_export_options *options);
/* A key or a sample type as Prometheus spells one: letters, digits and '_', and no digit first. */
const char *dfp_store_word(struct dfp_arena *arena, const char *text);

/* An ExportProfilesServiceRequest. */
void dfp_otlp_write_part(FILE *out, const struct dfp_store_part *part);
/* A pprof profile, not gzipped. The part's rows must be of one weight. */
void dfp_pprof_write_part(FILE *out, const struct dfp_store_part *part);
