/* Figures in results, and their wording in sentences.
 *
 * What was not measured is never 0. It is DFP_UNMEASURED in an int64_t that cannot be negative, DFP_NO_AMOUNT
 * in one that can (a weight, a counter), NAN in a double, 0 in an id, and NULL in a text or a nested struct.
 * Renderers show all of these as null or "-". */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "profile/profile.h"

#include <math.h>

#define DFP_NO_AMOUNT INT64_MIN

static inline int64_t dfp_measured_if(bool known, int64_t figure)
{
    return known ? figure : DFP_UNMEASURED;
}

static inline int64_t dfp_amount_if(bool known, int64_t amount)
{
    return known ? amount : DFP_NO_AMOUNT;
}

/* NULL for text 0. */
static inline const char *dfp_text_or_null(const struct dfp_profile *profile, uint32_t text)
{
    return text ? dfp_text(profile, text) : NULL;
}

/* A share or ratio for a result: rounded to six places, so that every renderer shows one figure. It is NAN
 * unless the whole is positive. */
static inline double dfp_ratio(double part, double whole)
{
    return whole > 0 ? round(part / whole * 1e6) / 1e6 : NAN;
}

/* A share to compute with: not rounded, and 0 of nothing. */
static inline double dfp_share(int64_t part, int64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

/* The nearest whole number, kept inside the range of an int64_t. */
static inline int64_t dfp_whole(double figure)
{
    return (int64_t)fmax(fmin(round(figure), 0x1p62), -0x1p62);
}

static inline struct dfp_short_text dfp_time_text(int64_t ns)
{
    return dfp_duration_text((double)ns);
}

/* "82 %", "0.4 %". It never rounds to all or nothing. NAN reads as 0. */
struct dfp_short_text dfp_percent_text(double share);
/* An amount in a series' unit: "1,204", "3.20 ms", "12.3 KB". */
struct dfp_short_text dfp_amount_text(double amount, const char *unit);

/* "1 call", "1,204 calls". */
struct dfp_counted {
    char text[64];
} dfp_counted(int64_t count, const char *noun);

struct dfp_named_amount {
    const char *name;
    int64_t amount;
};

typedef DFP_ARRAY(struct dfp_named_amount) dfp_named_amounts;

/* DFP_NO_AMOUNT when the list has none of that name. */
int64_t dfp_amount_named(const dfp_named_amounts *amounts, const char *name);
