/* Weights: the one table that says what each kind of measurement is called, what its unit is, and how its
 * samples add up to it. A series is one profile's samples of a weight. A series whose name is not in the
 * table, such as a counter or a foreign file's, is an amount in its own unit, and every view still shows it.
 */
#pragma once

#include "base/error.h"
#include "profile/waits.h"

#define DFP_UNIT_SAMPLES "samples"
#define DFP_UNIT_COUNT "count"
#define DFP_UNIT_BYTES "bytes"
#define DFP_UNIT_NANOSECONDS "nanoseconds"

enum dfp_weight_id {
    DFP_WEIGHT_CPU,
    DFP_WEIGHT_SAMPLES, /* the counts, where "cpu" is time, as in merged captures of different rates */
    DFP_WEIGHT_RUNNABLE,
    DFP_WEIGHT_BLOCKED,
    DFP_WEIGHT_WALL,
    DFP_WEIGHT_IDLE,
    DFP_WEIGHT_HOLDING,
    DFP_WEIGHT_ALLOCATED,
    DFP_WEIGHT_LIVE,
    DFP_WEIGHT_PEAK,
    DFP_WEIGHT_COUNT
};

/* How samples scale to the quantity. */
enum dfp_scaling {
    DFP_SCALING_AMOUNT,   /* a sample's weight is its amount; whoever sampled has scaled it already */
    DFP_SCALING_PERIODIC, /* a unit of weight stands for the series' period */
    DFP_SCALING_INTERVAL, /* a sample is a stretch of time, and weighs its length */
    DFP_SCALING_SUM,      /* it is never stored: it is the time in its `parts`, added up on request */
};

struct dfp_weight {
    const char *name;  /* in files, and after --weight */
    const char *unit;  /* as dfprof records it; a foreign or merged file may have another */
    const char *label; /* for a heading or a menu */
    enum dfp_scaling scaling;
    uint32_t flags;         /* the DFP_SERIES_* flags that it always has */
    uint32_t parts;         /* of a sum: a bit for each dfp_weight_id. It needs those that are intervals */
    bool off_cpu;           /* it holds waits, whose stacks all end in the kernel's scheduler */
    const char *pprof_name; /* what an import calls it; or NULL */
    const char *remedy;     /* for a capture that lacks it; or NULL */
};

extern const struct dfp_weight dfp_weights[DFP_WEIGHT_COUNT];

/* By its name or its pprof name; NULL when the table has none. */
const struct dfp_weight *dfp_weight_named(const char *name);

/* The profile's series of a weight, or NULL. A foreign series that only shares the name of an interval is not
 * one. */
struct dfp_series *dfp_series_of(const struct dfp_profile *profile, enum dfp_weight_id weight);
/* Appends an empty series of a weight, and gives its index. */
uint32_t dfp_add_series_of(struct dfp_profile *profile, enum dfp_weight_id weight, uint64_t period_ns);

/* The series that views and exports show; NULL for a capture of markers only. */
static inline const struct dfp_series *dfp_weight_series(const struct dfp_profile *profile)
{
    return profile->series.len ? &profile->series.items[profile->default_series] : NULL;
}

/* Makes that the series of this name; NULL changes nothing. Call it after dfp_profile_select. */
int dfp_profile_select_weight(struct dfp_profile *profile, const char *name, struct dfp_error *err);

/* The table's label, or else the series' own name. */
const char *dfp_series_label(const struct dfp_profile *profile, const struct dfp_series *series);
/* Whether a series, which may be NULL, holds time off the CPU. */
bool dfp_counts_waits(const struct dfp_profile *profile, const struct dfp_series *series);
bool dfp_has_unit(const struct dfp_profile *profile, const struct dfp_series *series, const char *unit);
/* The nanoseconds in a unit such as "milliseconds" or "ms"; 0 when it is not a unit of time. */
uint64_t dfp_unit_ns(const char *unit);

static inline uint64_t dfp_series_unit_ns(const struct dfp_profile *profile, const struct dfp_series *series)
{
    return dfp_unit_ns(dfp_text(profile, series->unit));
}

/* ---- Weights that are made from waits ---- */

/* The blocked time of a profile in each category. */
void dfp_sum_categories(const struct dfp_profile *profile, int64_t ns[DFP_CATEGORIES]);
/* Whether the profile's weight has this one's name. */
bool dfp_weighs(const struct dfp_profile *profile, enum dfp_weight_id weight);
/* Appends the series of DFP_WEIGHT_IDLE or DFP_WEIGHT_HOLDING to a profile that has waits. */
void dfp_add_wait_weight(struct dfp_profile *profile, enum dfp_weight_id weight);
/* Appends a copy of a series without its idle waits, and gives its index; or, if it has none, the same index.
 * The copy has the same name, so dfp_series_of still finds the whole. */
uint32_t dfp_add_series_without_idle(struct dfp_profile *profile, uint32_t series);
/* For a view that ranks: makes that copy the weight, unless the weight is "idle" itself. */
void dfp_rank_without_idle(struct dfp_profile *profile);
