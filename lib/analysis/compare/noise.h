/* Whether a change is more than noise. man 1 dfprof-diff states the method. */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DFP_BASE, DFP_NEXT, DFP_SIDES };
enum { DFP_STRETCHES = 10 };

#define DFP_SMALLEST_CHANGE 0.02
/* What a single run a side cannot show: the drift between runs, and one interruption. */
#define DFP_ASSUMED_DRIFT 0.05
#define DFP_ASSUMED_PAUSE_NS 500e3
#define DFP_ASSUMED_PAUSE_SHARE 0.01 /* of the run, when that is less */
/* Uneven calls excuse no more than the larger of these, or a regression in a few calls could never show. */
#define DFP_CALLS_LIMIT_SHARE 0.5
#define DFP_CALLS_LIMIT_NS 50e6

#define DFP_SAMPLE_ERRORS 3 /* standard errors */
#define DFP_TRIM 0.2        /* of the runs or stretches, at each end */
#define DFP_CHANCE 0.01     /* of calling noise a change */

/* A scope's calls in order of start, cut into equal parts: the share of its time that each part took. */
struct dfp_stretches {
    uint32_t share[DFP_STRETCHES]; /* in millionths */
    uint32_t count; /* of independent parts: fewer calls than parts are spread over them; 0 when unknown */
};

enum dfp_noise_source { DFP_NOISE_ASSUMED, DFP_NOISE_RUNS, DFP_NOISE_CALLS, DFP_NOISE_SAMPLES };
enum dfp_verdict { DFP_SAME, DFP_SLOWER, DFP_FASTER, DFP_NEW, DFP_GONE };

extern const char *const dfp_noise_source_names[], *const dfp_verdict_names[];

struct dfp_change {
    double before, after; /* medians over the runs */
    double noise;         /* the largest change that is not evidence of one */
    enum dfp_noise_source source;
    enum dfp_verdict verdict;
};

/* One figure in each of a side's runs. */
struct dfp_side {
    double *values; /* the functions below sort them */
    uint32_t runs;
    double variance;                       /* of a sampled figure, summed over the runs */
    const struct dfp_stretches *stretches; /* of the first run; may be NULL */
};

/* Student's t values for one chance, worked out when first needed. Start from {.chance = ...}. */
struct dfp_t_table {
    double chance; /* two-sided */
    double values[128];
};

double dfp_t_value(struct dfp_t_table *table, uint32_t degrees);

struct dfp_judge {
    struct dfp_t_table many;  /* for scopes over repeated runs: the chance is shared out among the scopes */
    struct dfp_t_table alone; /* for all else */
    double pause_ns;
};

void dfp_judge_init(struct dfp_judge *judge, uint32_t scopes, double base_wall_ns);
struct dfp_change dfp_judge_time(struct dfp_judge *judge, struct dfp_side *base, struct dfp_side *next);
struct dfp_change dfp_judge_samples(struct dfp_judge *judge, struct dfp_side *base, struct dfp_side *next);

/* Sorts the values. */
double dfp_median(double *values, uint32_t count);

static inline double dfp_change_size(const struct dfp_change *change)
{
    return change->after - change->before;
}

/* "+20.1 %"; "-" when there was nothing before. */
struct dfp_short_text dfp_change_percent_text(const struct dfp_change *change);
/* "±2.4 %". */
struct dfp_short_text dfp_noise_percent_text(const struct dfp_change *change);
